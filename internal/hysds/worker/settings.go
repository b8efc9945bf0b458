package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/grq"
	"scrubber/internal/config"
	"scrubber/internal/hysds"
	"scrubber/internal/usage"
)

// LoadParameters fills in settings from _context.json, so it comes before Config.Load.
// Any setting can be a parameter: Mozart passes on only those that the job-spec names.
func (w *Worker) LoadParameters() error {
	context, err := w.Folder.Context()
	if errors.Is(err, fs.ErrNotExist) {
		return usage.Errorf("there is no _context.json here: scrubber job is for HySDS's workers; use scrubber run, or scrubber submit")
	}
	if err != nil {
		return usage.Wrap(err)
	}
	given := map[*pflag.Flag]string{}
	for _, name := range slices.Sorted(maps.Keys(context)) {
		flag := w.Config.Lookup(name)
		if flag == nil {
			continue
		}
		if other, twice := given[flag]; twice {
			return usage.Errorf("_context.json: %s and %s are one parameter: keep one", other, name)
		}
		given[flag] = name
		if err := w.fillParameter(context, name, flag); err != nil {
			return usage.Errorf("_context.json: %w", err)
		}
	}
	if err := w.fillMode(context); err != nil {
		return usage.Errorf("_context.json: %w", err)
	}
	w.isPart = w.Config.Lookup("dataset-type").Changed || w.Config.Datasets.Shard != ""
	return nil
}

func (w *Worker) fillParameter(context hysds.JobContext, name string, flag *pflag.Flag) error {
	values, err := context.Values(name)
	if err != nil || len(values) == 0 {
		return err
	}
	if config.IsList(flag) && len(values) == 1 && flag.Name != "shard-bounds" {
		values = splitFormField(values[0])
	}
	if config.IsSecret(flag) || slices.ContainsFunc(values, config.HoldsCredentials) {
		return fmt.Errorf("%s holds a secret, and HySDS publishes a job's parameters with its report: use the worker's ~/.netrc-os and ~/.aws", name)
	}
	if strings.HasPrefix(flag.Value.Type(), "int") {
		values[0] = strings.TrimSuffix(values[0], ".0") // Tosca's number, passed on as text.
	}
	return w.Config.Fill(name, values...)
}

// splitFormField reads a list as somebody types it into Tosca: an item a line, or as JSON.
func splitFormField(text string) []string {
	var items []string
	if json.Unmarshal([]byte(text), &items) != nil {
		items = strings.Split(text, "\n")
	}
	return config.Trimmed(items)
}

// fillMode reads the Python job's parameter.
func (w *Worker) fillMode(context hysds.JobContext) error {
	values, err := context.Values("mode")
	if err != nil {
		return err
	}
	mode := strings.ToUpper(strings.TrimSpace(strings.Join(values, ",")))
	if mode == "" {
		return nil
	}
	if mode != "PRETEND" && mode != "PERMANENT" {
		return fmt.Errorf("mode cannot be %q: write PRETEND or PERMANENT", mode)
	}
	purges := mode == "PERMANENT"
	if w.Config.Lookup("auto-purge").Changed && w.Config.AutoPurge != purges {
		return fmt.Errorf("mode %s contradicts auto_purge %t: give only one of them", mode, w.Config.AutoPurge)
	}
	return w.Config.Fill("auto-purge", strconv.FormatBool(purges))
}

// loadCluster fills in, from the worker's own files, what no parameter or config file has set.
func (w *Worker) loadCluster() error {
	c := w.Config
	// The worker itself publishes what it finds in the job's folder.
	c.Out, c.Publish.Enabled = string(w.Folder), false
	// The jobs of types that share a folder start together, and purge in turn.
	if err := c.Fill("lease-wait", "1h"); err != nil {
		return err
	}
	datasets := w.Folder.Path("datasets.json")
	if _, err := os.Lstat(datasets); !errors.Is(err, fs.ErrNotExist) {
		if err := c.Fill("datasets", datasets); err != nil {
			return err
		}
	}
	return w.loadCelery()
}

func (w *Worker) loadCelery() error {
	c := w.Config
	celery, err := hysds.ReadCeleryConfig(w.Folder.Path("celeryconfig.py"))
	if err != nil {
		return err
	}
	fill := func(setting, variable string, adapt func([]string) []string) error {
		if c.Lookup(setting).Changed {
			return nil
		}
		values, err := celery.Values(variable)
		if err != nil {
			return fmt.Errorf("%w; set %s in the job's scrubber.yaml", err, setting)
		}
		if adapt != nil {
			values = adapt(values)
		}
		return c.Fill(setting, values...)
	}
	usesClusterGRQ := !c.Lookup("grq-url").Changed
	err = errors.Join(fill("grq-url", "GRQ_ES_URL", nil), fill("grq-index", "DATASET_ALIAS", indicesOfAlias), fill("mozart-url", "MOZART_REST_URL", nil))
	grq := &c.Datasets.GRQ
	if err == nil && len(grq.URLs) == 0 {
		err = errors.New("GRQ's address is unknown: the job's folder has no celeryconfig.py with GRQ_ES_URL; set grq-url in the job's scrubber.yaml")
	}
	if err == nil && usesClusterGRQ && grq.Username == "" && grq.APIKey == "" {
		err = fill("grq-sigv4", "GRQ_AWS_ES", func(values []string) []string {
			// HySDS itself goes by the host's name as well.
			return []string{strconv.FormatBool(slices.Contains(values, "true") || strings.Contains(grq.URLs[0], ".es.amazonaws.com"))}
		})
	}
	if err == nil && grq.SigV4 {
		err = fill("grq-region", "AWS_REGION", nil)
	}
	return err
}

func indicesOfAlias(aliases []string) []string {
	if len(aliases) == 0 {
		return nil
	}
	return grq.IndicesOfAlias(aliases[0])
}
