package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"scrubber/internal/iceberg"
	"scrubber/internal/textfile"
	"scrubber/internal/usage"
)

const (
	variablePrefix      = "SCRUBBER_"
	howSettingsAreNamed = "the settings are named like the flags in --help"
)

// Load fills in what the command line left open: from the SCRUBBER_ variables, then from the config file.
// Neither can turn auto-purge on: whoever types a command must see in it that it deletes.
func (c *Config) Load() error {
	c.noteCommandLine()
	asked := c.AutoPurge
	err := c.loadStored()
	c.AutoPurge, c.purgeWithheld = asked, c.AutoPurge && !asked
	return err
}

// AllowStoredPurge lets auto-purge in the file or a variable hold, as it does for a schedule. It reports whether that changed it.
func (c *Config) AllowStoredPurge() bool {
	withheld := c.purgeWithheld
	c.AutoPurge, c.purgeWithheld = c.AutoPurge || withheld, false
	return withheld
}

// IgnoreAutoPurge is for a command to which the setting means nothing.
func (c *Config) IgnoreAutoPurge() { c.AutoPurge, c.purgeWithheld = false, false }

// Warnings tell of settings that do not have the effect that their writer may expect.
func (c *Config) Warnings() []string {
	if !c.purgeWithheld {
		return nil
	}
	return []string{"nothing is deleted: auto-purge in the config file or the environment holds for scrubber schedule only. " +
		"To delete, give the flag --auto-purge, or a HySDS job its parameter auto_purge"}
}

func (c *Config) loadStored() error {
	if err := c.loadVariables(); err != nil {
		return usage.Wrap(err)
	}
	if c.File == "" {
		return nil
	}
	text, err := textfile.Read(c.File)
	if err != nil {
		return usage.Errorf("--config: %w", err)
	}
	if err := c.loadYAML(text); err != nil {
		return usage.Errorf("%s: %w", c.File, err)
	}
	return nil
}

// each visits every setting under its full name, such as min-age or iceberg.min-age.
func (c *Config) each(visit func(name string, flag *pflag.Flag)) {
	for _, s := range c.sections {
		s.flags.VisitAll(func(flag *pflag.Flag) { visit(strings.TrimPrefix(s.name+"."+flag.Name, "."), flag) })
	}
}

// Lookup returns a setting by its full name, in any letter case and with dashes or underscores, or nil.
func (c *Config) Lookup(name string) (found *pflag.Flag) {
	c.each(func(candidate string, flag *pflag.Flag) {
		if variableOf(candidate) == variableOf(name) {
			found = flag
		}
	})
	return found
}

var toVariable = strings.NewReplacer("-", "_", ".", "_")

func variableOf(name string) string {
	return variablePrefix + strings.ToUpper(toVariable.Replace(name))
}

// Fill sets a setting, unless something that goes before has. Blank values count as not given.
func (c *Config) Fill(name string, values ...string) error {
	c.noteCommandLine()
	flag := c.Lookup(name)
	if flag == nil {
		return fmt.Errorf("there is no setting %q: %s", name, howSettingsAreNamed)
	}
	if flag.Changed && !has(flag, cumulative) {
		if c.isTyped(flag) {
			c.overriding[flag] = true
		}
		return nil
	}
	if len(values) > 1 && !IsList(flag) {
		return fmt.Errorf("%s takes one value, not a list", name)
	}
	if err := c.checkForSecrets(name, flag, values...); err != nil {
		return err
	}
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			continue
		}
		if flag.Value.Type() == "bool" {
			value = strings.ToLower(strings.TrimSpace(value))
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s cannot be %q: %w", name, value, explainSetError(err, flag))
		}
		flag.Changed = true
	}
	return nil
}

func explainSetError(err error, flag *pflag.Flag) error {
	switch {
	case flag.Value.Type() == "bool":
		return errors.New("write true or false")
	case errors.As(err, new(*strconv.NumError)):
		return errors.New("write a plain number")
	}
	return err
}

func (c *Config) loadVariables() error {
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		name, isOurs := strings.CutPrefix(key, variablePrefix)
		if !isOurs {
			continue
		}
		// Not an error: Kubernetes sets SCRUBBER_PORT and the like for a service of that name.
		if c.Lookup(name) == nil {
			slog.Warn("this variable names no setting, and is ignored", "variable", key)
		} else if err := c.Fill(name, strings.Split(strings.TrimSpace(value), "\n")...); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (c *Config) loadYAML(text []byte) error {
	c.outline = Outline{text: text}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	seen := map[*pflag.Flag]bool{}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explainYAMLError(err, text)
		}
		if err := c.loadSection("", document.Content[0], seen); err != nil {
			return err
		}
	}
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// explainYAMLError quotes nothing of the file. The parser does that for an unknown anchor, which may be a password.
func explainYAMLError(err error, text []byte) error {
	if strings.Contains(err.Error(), "<document start>") && bytes.Contains(text, []byte("\n...")) {
		return errors.New(`it is not valid YAML: move the line "..." to the end of the file`)
	}
	anchor := unknownAnchor.FindStringSubmatch(err.Error())
	if anchor == nil {
		return fmt.Errorf("it is not valid YAML: %w; indent with spaces and no tabs, put a plain space after each colon, "+
			"remove any ``` lines, and quote a value that starts with a symbol", err)
	}
	before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
	return fmt.Errorf("it is not valid YAML: line %d: put quotes around a value that starts with *", bytes.Count(before, []byte("\n"))+1)
}

func (c *Config) loadSection(prefix string, node *yaml.Node, seen map[*pflag.Flag]bool) error {
	if node.Tag == "!!null" {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected lines of key: value", node.Line)
	}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], resolved(node.Content[i+1])
		if prefix == "" && c.hasSection(key.Value) {
			if err := c.loadSection(key.Value+".", value, seen); err != nil {
				return err
			}
		} else if err := c.loadKey(prefix+key.Value, value, seen); err != nil {
			return fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return nil
}

func (c *Config) hasSection(name string) bool {
	return name != "" && slices.ContainsFunc(c.sections, func(s section) bool { return strings.EqualFold(s.name, name) })
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

var plainKey = regexp.MustCompile(`^[\w. -]{1,60}$`)

func (c *Config) loadKey(name string, node *yaml.Node, seen map[*pflag.Flag]bool) error {
	flag := c.Lookup(name)
	if flag == nil {
		// A missing space or quote turns a password, or a part of it, into a key.
		if !plainKey.MatchString(name) || node.Tag == "!!null" {
			return errors.New("there is no such setting: write key: value, with a space after the colon; " + howSettingsAreNamed)
		}
		return c.Fill(name)
	}
	if seen[flag] {
		return fmt.Errorf("%s is set twice: keep one", name)
	}
	seen[flag] = true

	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	var values []string
	for _, item := range items {
		var truth bool
		switch item = resolved(item); {
		case item.Kind != yaml.ScalarNode:
			return fmt.Errorf("%s takes text or a list of text: put quotes around a value that holds a colon or braces", name)
		case !strings.HasPrefix(item.Tag, "!!"), item.Anchor != "" && item.Value == "":
			return fmt.Errorf("%s would lose its value: put quotes around one that starts with ! or &", name)
		case item.Tag == "!!null":
		case flag.Value.Type() == "bool" && item.Decode(&truth) == nil: // yes, no, on and off too
			values = append(values, strconv.FormatBool(truth))
		case has(flag, localPath) && item.Value != "":
			values = append(values, pathFrom(filepath.Dir(c.File), item.Value))
		case has(flag, catalogURI):
			values = append(values, iceberg.AnchorURI(filepath.Dir(c.File), item.Value))
		default:
			values = append(values, item.Value)
		}
	}
	c.outline.add(strings.ToLower(strings.ReplaceAll(name, "_", "-")), node, values)
	return c.Fill(name, values...)
}

// pathFrom makes a relative path mean the same wherever the scrubber is started.
func pathFrom(folder, path string) string {
	if filepath.IsAbs(path) || strings.Contains(path, "://") {
		return path
	}
	absolute, err := filepath.Abs(filepath.Join(folder, path))
	if err != nil {
		return path
	}
	return absolute
}
