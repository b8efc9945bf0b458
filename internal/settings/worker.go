package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"scrubber/grq"
	"scrubber/internal/hysds"
	"scrubber/internal/usage"
)

// LoadWorkerFiles reads the datasets.json and celeryconfig.py that a HySDS worker puts in a job's folder.
// Call it after Load: every other source takes precedence.
func (s *Settings) LoadWorkerFiles(folder hysds.JobFolder) error {
	// The worker itself publishes the reports that it finds in the job's folder.
	s.values.Out = string(folder)
	s.values.Publish.Enabled = false
	// Jobs for types that share a folder start together, and have to purge in turn.
	if err := s.setIfUnset("lease-wait", "1h"); err != nil {
		return usage.Wrap(err)
	}
	layoutFile := folder.Path("datasets.json")
	if _, err := os.Lstat(layoutFile); !errors.Is(err, fs.ErrNotExist) {
		if err := s.setIfUnset("datasets", layoutFile); err != nil {
			return usage.Wrap(err)
		}
	}
	celery, err := hysds.ReadCeleryConfig(folder.Path("celeryconfig.py"))
	if err != nil {
		return usage.Wrap(err)
	}
	return usage.Wrap(s.loadCelery(celery))
}

func (s *Settings) loadCelery(celery hysds.CeleryConfig) error {
	cluster := &s.values.Datasets.GRQ
	usesWorkersGRQ := !s.lookup("grq-url").Changed
	err := errors.Join(
		s.setFromCelery(celery, "grq-url", "GRQ_ES_URL", slices.Clone),
		s.setFromCelery(celery, "grq-index", "DATASET_ALIAS", indicesOfAlias),
		s.setFromCelery(celery, "mozart-url", "MOZART_REST_URL", slices.Clone),
	)
	if err != nil {
		return err
	}
	if len(cluster.URLs) == 0 {
		return errors.New("GRQ's address is unknown: the job's folder has no celeryconfig.py with GRQ_ES_URL; " +
			"set grq-url in the job's scrubber.yaml")
	}
	if usesWorkersGRQ && cluster.Username == "" && cluster.APIKey == "" {
		// HySDS signs its requests if either the variable or the host's name calls for it.
		needsSigning := func(values []string) []string {
			onAmazon := strings.Contains(cluster.URLs[0], ".es.amazonaws.com")
			return []string{strconv.FormatBool(slices.Contains(values, "true") || onAmazon)}
		}
		if err := s.setFromCelery(celery, "grq-sigv4", "GRQ_AWS_ES", needsSigning); err != nil {
			return err
		}
	}
	if cluster.SigV4 {
		return s.setFromCelery(celery, "grq-region", "AWS_REGION", slices.Clone)
	}
	return nil
}

// setFromCelery reads a variable only if the setting is still unset, so that one which cannot be parsed can be overridden.
func (s *Settings) setFromCelery(
	celery hysds.CeleryConfig, setting, variable string, convert func([]string) []string,
) error {
	if s.lookup(setting).Changed {
		return nil
	}
	values, err := celery.Values(variable)
	if err != nil {
		return fmt.Errorf("%w; set %s in the job's scrubber.yaml", err, setting)
	}
	return s.setIfUnset(setting, convert(values)...)
}

func indicesOfAlias(aliases []string) []string {
	if len(aliases) == 0 {
		return nil
	}
	return grq.IndicesOfAlias(aliases[0])
}
