package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ConfigSources says where to look for the configuration.
type ConfigSources struct {
	// Project is the project's config file. If it is empty, the nearest config file at or above Recipes is read.
	Project string
	// Recipes is the folder of the recipe tree.
	Recipes string
	// Root, if set, replaces directories.data_root.
	Root string
}

// LoadConfig reads the project's config file and then the user's. openplaces only warns about a file that it cannot read.
// Here that is an error, because the file may hold retention pins.
func LoadConfig(sources ConfigSources) (*Config, error) {
	files, err := sources.files()
	if err != nil {
		return nil, fmt.Errorf("look for the openplaces config: %w", err)
	}
	c := &Config{
		Files:           files,
		HookEnabled:     true,
		HonorReceipts:   true,
		directories:     maps.Clone(standardBuckets),
		bucketRetention: map[Bucket]Retention{},
		recipeRetention: map[string]Retention{},
	}
	for _, file := range files {
		if err := c.mergeFile(file); err != nil {
			return nil, fmt.Errorf("openplaces config %s: %w", file, err)
		}
	}
	c.Root = cmp.Or(sources.Root, c.configuredRoot)
	if c.Root != "" && !strings.Contains(c.Root, "://") {
		c.Root, err = filepath.Abs(c.Root)
		if err != nil {
			return nil, err
		}
	}
	c.resolveFolders()
	return c, nil
}

func (s ConfigSources) files() ([]string, error) {
	var err error
	project := s.Project
	if project == "" && s.Recipes != "" {
		project, err = findProjectConfig(s.Recipes)
		if err != nil {
			return nil, err
		}
	}
	user := os.Getenv("OPENPLACES_CONFIG")
	configDir, configDirErr := os.UserConfigDir()
	if user == "" && configDirErr == nil {
		user, err = firstExisting(filepath.Join(configDir, "openplaces", "config.yaml"))
		if err != nil {
			return nil, err
		}
	}
	var files []string
	for _, file := range []string{project, user} {
		if file != "" {
			files = append(files, file)
		}
	}
	return files, nil
}

// findProjectConfig returns the nearest config file in start or a folder above it, or "".
// It searches the path as given first, and then the path with its symbolic links resolved.
func findProjectConfig(start string) (string, error) {
	absolute, err := filepath.Abs(start)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}
	var candidates []string
	for _, dir := range []string{absolute, resolved} {
		for {
			candidates = append(candidates, filepath.Join(dir, "openplaces.yaml"), filepath.Join(dir, ".openplaces.yaml"))
			parent := filepath.Dir(dir)
			if parent == dir {
				break
			}
			dir = parent
		}
	}
	return firstExisting(candidates...)
}

// firstExisting returns the first of the files that exists, or "".
func firstExisting(files ...string) (string, error) {
	for _, file := range files {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return "", nil
}

// configYAML holds the keys of a config file that affect paths and retention.
type configYAML struct {
	Directories map[Bucket]string `yaml:"directories"`
	Retention   retentionYAML     `yaml:"retention"`
}

type retentionYAML struct {
	Recipes map[string]Retention `yaml:"recipes"`
	Cleanup cleanupYAML          `yaml:"cleanup"`
	Buckets map[string]Retention `yaml:",inline"`
}

type cleanupYAML struct {
	Enabled       *bool                `yaml:"enabled"`
	HonorReceipts *bool                `yaml:"honor_receipts"`
	IncludeImages *bool                `yaml:"include_images"`
	Exclude       []string             `yaml:"exclude_patterns"`
	Unknown       map[string]yaml.Node `yaml:",inline"`
}

// mergeFile reads a config file. Its settings override those of the files read before.
func (c *Config) mergeFile(file string) error {
	root, err := readYAML(file)
	if root == nil {
		return err
	}
	var fields configYAML
	directoryKeys := append(strings.Fields(bucketNames()), "data_root")
	if err := errors.Join(
		checkKeySpelling(root, "directories", "retention"),
		checkKeySpelling(child(root, "directories"), directoryKeys...),
		root.Decode(&fields),
	); err != nil {
		return err
	}
	for name, directory := range fields.Directories {
		switch {
		case directory == "":
		case name == "data_root":
			c.configuredRoot = directory
		default:
			c.directories[name] = directory
		}
	}
	if err := c.mergeRetention(fields.Retention); err != nil {
		return err
	}
	return c.mergeCleanup(fields.Retention.Cleanup)
}

func (c *Config) mergeRetention(retention retentionYAML) error {
	for id, class := range retention.Recipes {
		if class == "" {
			return fmt.Errorf("retention.recipes.%s has no class: use keep, until_consumed or transient", id)
		}
		c.recipeRetention[recipeID(id)] = class
	}
	for name, class := range retention.Buckets {
		switch bucket := Bucket(name); {
		case c.directories[bucket] == "":
			return fmt.Errorf("retention.%s is not a bucket: use recipes, cleanup or one of %s", name, bucketNames())
		case (bucket == Raw || bucket == Share) && class != Keep:
			return fmt.Errorf("retention.%s must be keep: that bucket is never deleted from", name)
		default:
			c.bucketRetention[bucket] = cmp.Or(class, c.bucketRetention[bucket])
		}
	}
	return nil
}

func (c *Config) mergeCleanup(cleanup cleanupYAML) error {
	for name := range cleanup.Unknown {
		return fmt.Errorf("retention.cleanup.%s is unknown: "+
			"use enabled, honor_receipts, include_images or exclude_patterns", name)
	}
	if cleanup.Enabled != nil {
		c.HookEnabled = *cleanup.Enabled
	}
	if cleanup.HonorReceipts != nil {
		c.HonorReceipts = *cleanup.HonorReceipts
	}
	if cleanup.IncludeImages != nil {
		c.IncludeImages = *cleanup.IncludeImages
	}
	// The user's patterns are added to the project's, so that neither file can remove a protection of the other.
	for _, text := range cleanup.Exclude {
		pattern, err := parseFnmatch(text)
		if err != nil {
			return fmt.Errorf("retention.cleanup.exclude_patterns: %q: %w", text, err)
		}
		c.excludePatterns = append(c.excludePatterns, pattern)
	}
	return nil
}
