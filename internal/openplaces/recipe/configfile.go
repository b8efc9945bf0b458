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
	// Project is the project's file. If it is empty, the nearest one above Recipes is read.
	Project string
	Recipes string
	// Root, if set, replaces directories.data_root.
	Root string
}

// LoadConfig reads the project's file and then the user's. These hold retention pins,
// so a file that cannot be read is an error, where openplaces only warns.
func LoadConfig(sources ConfigSources) (*Config, error) {
	files, err := sources.files()
	if err != nil {
		return nil, fmt.Errorf("look for the openplaces config: %w", err)
	}
	c := &Config{
		Files: files, HookEnabled: true, HonorReceipts: true,
		directories: maps.Clone(standardBuckets), byBucket: map[Bucket]Retention{}, byRecipe: map[string]Retention{},
	}
	for _, file := range files {
		if err := c.read(file); err != nil {
			return nil, fmt.Errorf("openplaces config %s: %w", file, err)
		}
	}
	c.Root = cmp.Or(sources.Root, c.dataRoot)
	if c.Root != "" && !strings.Contains(c.Root, "://") {
		if c.Root, err = filepath.Abs(c.Root); err != nil {
			return nil, err
		}
	}
	c.resolveFolders()
	return c, nil
}

func (s ConfigSources) files() ([]string, error) {
	project, user := s.Project, os.Getenv("OPENPLACES_CONFIG")
	var err error
	if project == "" && s.Recipes != "" {
		if project, err = nearestConfig(s.Recipes); err != nil {
			return nil, err
		}
	}
	if home, noHome := os.UserConfigDir(); user == "" && noHome == nil {
		if user, err = firstExisting(filepath.Join(home, "openplaces", "config.yaml")); err != nil {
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

// nearestConfig looks upwards from a folder as it is named and then, if that is a link, from where it really is.
func nearestConfig(start string) (string, error) {
	named, err := filepath.Abs(start)
	if err != nil {
		return "", err
	}
	linked, err := filepath.EvalSymlinks(named)
	if err != nil {
		return "", err
	}
	var candidates []string
	for _, dir := range []string{named, linked} {
		for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
			candidates = append(candidates, filepath.Join(dir, "openplaces.yaml"), filepath.Join(dir, ".openplaces.yaml"))
		}
	}
	return firstExisting(candidates...)
}

func firstExisting(files ...string) (string, error) {
	for _, file := range files {
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return "", nil
}

type configFile struct {
	Directories map[Bucket]string `yaml:"directories"`
	Retention   struct {
		Recipes map[string]Retention `yaml:"recipes"`
		Cleanup struct {
			Enabled       *bool                `yaml:"enabled"`
			HonorReceipts *bool                `yaml:"honor_receipts"`
			IncludeImages *bool                `yaml:"include_images"`
			Exclude       []string             `yaml:"exclude_patterns"`
			Unknown       map[string]yaml.Node `yaml:",inline"`
		} `yaml:"cleanup"`
		Buckets map[string]Retention `yaml:",inline"`
	} `yaml:"retention"`
}

// read lays one file over what was read before.
func (c *Config) read(file string) error {
	root, err := readYAML(file)
	if root == nil {
		return err
	}
	var keys configFile
	spellings := append(strings.Fields(bucketNames()), "data_root")
	if err := errors.Join(
		checkSpelling(root, "directories", "retention"), checkSpelling(child(root, "directories"), spellings...), root.Decode(&keys),
	); err != nil {
		return err
	}
	c.dataRoot = cmp.Or(keys.Directories["data_root"], c.dataRoot)
	delete(keys.Directories, "data_root")
	maps.DeleteFunc(keys.Directories, func(_ Bucket, directory string) bool { return directory == "" })
	maps.Copy(c.directories, keys.Directories)

	for id, class := range keys.Retention.Recipes {
		if class == "" {
			return fmt.Errorf("retention.recipes.%s has no class: use keep, until_consumed or transient", id)
		}
		c.byRecipe[recipeID(id)] = class
	}
	for name, class := range keys.Retention.Buckets {
		switch bucket := Bucket(name); {
		case c.directories[bucket] == "":
			return fmt.Errorf("retention.%s is not a bucket: use recipes, cleanup or one of %s", name, bucketNames())
		case (bucket == Raw || bucket == Share) && class != Keep:
			return fmt.Errorf("retention.%s must be keep: that bucket is never deleted from", name)
		default:
			c.byBucket[bucket] = cmp.Or(class, c.byBucket[bucket])
		}
	}

	cleanup := keys.Retention.Cleanup
	for name := range cleanup.Unknown {
		return fmt.Errorf("retention.cleanup.%s is unknown: use enabled, honor_receipts, include_images or exclude_patterns", name)
	}
	c.HookEnabled = *cmp.Or(cleanup.Enabled, &c.HookEnabled)
	c.HonorReceipts = *cmp.Or(cleanup.HonorReceipts, &c.HonorReceipts)
	c.IncludeImages = *cmp.Or(cleanup.IncludeImages, &c.IncludeImages)
	// The user's list adds to the project's, so that one never lifts the other's protection.
	for _, text := range cleanup.Exclude {
		parsed, err := parsePattern(text)
		if err != nil {
			return fmt.Errorf("retention.cleanup.exclude_patterns: %q: %w", text, err)
		}
		c.excluded = append(c.excluded, parsed)
	}
	return nil
}
