package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/finding"
	"scrubber/report"
)

// noteCommandLine takes what is set before any other source has had its turn for what was typed.
func (c *Config) noteCommandLine() {
	if c.typed != nil {
		return
	}
	c.typed, c.overriding = map[*pflag.Flag][]string{}, map[*pflag.Flag]bool{}
	c.each(func(_ string, flag *pflag.Flag) {
		if flag.Changed {
			c.typed[flag] = Values(flag)
		}
	})
}

func (c *Config) isTyped(flag *pflag.Flag) bool {
	_, typed := c.typed[flag]
	return typed
}

// Overrides names the settings that a flag gave in place of a variable or the file.
func (c *Config) Overrides() (names []string) {
	c.each(func(name string, flag *pflag.Flag) {
		if c.overriding[flag] {
			names = append(names, name)
		}
	})
	return names
}

// subjects say what a report is about, so that a config file, which is meant for other runs, cannot change them.
var subjects = []string{"cleanup.recipe", "aggregate.recipe", "iceberg.tables", "iceberg.resume"}

// TakeOver fills in settings from a report, for apply and restore. Flags go before the report. So do variables and the file,
// except for the report's subject and for what the report's own flags overrode.
func (c *Config) TakeOver(stored *report.Contents) error {
	c.noteCommandLine()
	for _, setting := range stored.Run.Settings {
		flag := c.Lookup(setting.Name)
		if flag == nil || setting.Name == "bucket" {
			continue
		}
		if err := c.takeOverSetting(flag, setting, stored); err != nil {
			return err
		}
	}
	return c.takeOverBucket(stored)
}

func (c *Config) takeOverSetting(flag *pflag.Flag, setting report.Setting, stored *report.Contents) error {
	prevails := !c.isTyped(flag) && (slices.Contains(stored.Run.Overrides, setting.Name) || slices.Contains(subjects, setting.Name))
	switch {
	case setting.Name == "datasets" && prevails:
		c.Datasets.File = "" // the report has its entries
		return nil
	case setting.Name == "prefix" && namesNoFolder(strings.Join(setting.Values, "")): // Early reports may have "/" for the whole bucket.
		return nil
	case has(flag, cumulative):
		return c.Fill(setting.Name, slices.DeleteFunc(slices.Clone(setting.Values), func(value string) bool { return slices.Contains(Values(flag), value) })...)
	// A report records the datasets' default age as if it had been set. The rows that it lists were old enough in any case.
	case setting.Name == "min-age" && stored.Kind != finding.Datasets && !prevails:
		return nil
	case IsPerRun(flag), isUnsafe(flag), flag.Changed && !prevails:
		return nil
	}
	if flag.Changed {
		c.overriding[flag] = true
	}
	return replace(flag, setting.Values)
}

func replace(flag *pflag.Flag, values []string) error {
	flag.Changed = true
	// Replace, unlike Set, does not split a value at its commas.
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return list.Replace(values)
	}
	if err := flag.Value.Set(strings.Join(values, ",")); err != nil {
		return fmt.Errorf("its setting %s is invalid: %w", flag.Name, err)
	}
	return nil
}

func (c *Config) takeOverBucket(stored *report.Contents) error {
	flag := c.Lookup("bucket")
	if stored.Kind != finding.Datasets || len(stored.Run.Plans) == 0 {
		// Another kind of report needs the bucket only for --publish.
		if recorded := stored.Run.Setting("bucket"); recorded != nil && !flag.Changed {
			return replace(flag, recorded)
		}
		return nil
	}
	root := stored.Run.Plans[0].Root
	bucket := strings.TrimPrefix(root, "s3://")
	if c.isTyped(flag) && !slices.Contains(c.Datasets.BucketNames(), bucket) {
		return fmt.Errorf("it is a report on %s, but --bucket names %s: give the right report, or leave out --bucket", root, c.Datasets.BucketName())
	}
	return replace(flag, []string{bucket})
}

func isUnsafe(flag *pflag.Flag) bool { return strings.HasPrefix(flag.Name, "unsafe-") }

// weakens reports whether values turn an --unsafe- option on.
func weakens(flag *pflag.Flag, values []string) bool {
	return isUnsafe(flag) && len(values) > 0 && !slices.Equal(values, []string{flag.DefValue})
}

// OfferUnsafe adds the --unsafe- options of every section to the flags of apply, which inherits none.
func (c *Config) OfferUnsafe(flags *pflag.FlagSet) {
	c.each(func(_ string, flag *pflag.Flag) {
		if isUnsafe(flag) && flags.Lookup(flag.Name) == nil {
			flags.AddFlag(flag)
		}
	})
}

// TakeUnsafe returns, as flags, the --unsafe- options that a reviewed run had and these settings lack.
// A typed option stands for a section's option of the same name too.
func (c *Config) TakeUnsafe(reviewed []report.Setting) (lacking []string, err error) {
	for _, setting := range reviewed {
		flag := c.Lookup(setting.Name)
		if flag == nil || !weakens(flag, setting.Values) {
			continue
		}
		if namesake := c.Lookup(flag.Name); c.isTyped(namesake) && namesake != flag {
			if err := replace(flag, Values(namesake)); err != nil {
				return nil, err
			}
		}
		if !flag.Changed || !weakens(flag, Values(flag)) {
			lacking = append(lacking, spell(flag, setting.Values)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lacking))), nil
}

// Gives reports whether the settings have an option that is spelled --name=value.
func (c *Config) Gives(option string) (given bool) {
	name, wanted, _ := strings.Cut(strings.TrimPrefix(option, "--"), "=")
	// TYPE holds for every TYPE:MONTH.
	covers := func(value string) bool { return value == wanted || strings.HasPrefix(wanted, value+":") }
	c.each(func(_ string, flag *pflag.Flag) {
		if flag.Name == name && flag.Changed && (wanted == "" || slices.ContainsFunc(Trimmed(Values(flag)), covers)) {
			given = true
		}
	})
	return given
}

// FollowUp returns the flags that apply and restore need besides a report of a run with these settings. None holds a secret.
func (c *Config) FollowUp() report.CommandFlags {
	var flags report.CommandFlags
	c.each(func(name string, flag *pflag.Flag) {
		switch values := Values(flag); {
		case !flag.Changed:
		case name == "config" && c.isTyped(flag):
			flags.Connect = append(flags.Connect, spell(flag, []string{pathFrom("", c.File)})...)
		case name == "s3-profile" && c.isTyped(flag):
			flags.Connect = append(flags.Connect, spell(flag, values)...)
		case (name == "grq-username" || name == "trash-for") && c.isTyped(flag):
			flags.Apply = append(flags.Apply, spell(flag, values)...)
		case weakens(flag, values):
			flags.Unsafe = append(flags.Unsafe, spell(flag, values)...)
		}
	})
	return flags
}

// spell writes a setting as flags.
func spell(flag *pflag.Flag, values []string) []string {
	if flag.Value.Type() == "bool" {
		return []string{"--" + flag.Name}
	}
	var flags []string
	for _, value := range Trimmed(values) {
		flags = append(flags, "--"+flag.Name+"="+value)
	}
	return flags
}
