package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/settings"
)

type jobSpec struct {
	Command   string
	DiskUsage string `json:"disk_usage"`
	SoftLimit int    `json:"soft_time_limit"`
	HardLimit int    `json:"time_limit"`
	Params    []struct{ Name, Destination string }
}

func TestJobPackageFollowsTheRulesOfHySDS(t *testing.T) {
	var spec jobSpec
	var io struct {
		Submission string `json:"submission_type"`
		Dedup      *bool  `json:"enable_dedup"`
		Params     []struct {
			Name, From, Type string
			Default          *string
			Optional         bool
			Enumerables      []string
		}
	}
	readProjectJSON(t, "docker/job-spec.json", &spec)
	readProjectJSON(t, "docker/hysds-io.json", &io)
	for _, name := range []string{"job-spec.json", "hysds-io.json"} {
		target, err := os.Readlink(filepath.Join("../docker", name))
		require.NoError(t, err)
		assert.Equal(t, "../"+name, target)
	}

	assert.Regexp(t, `^\d+[KMG]B$`, spec.DiskUsage)
	assert.GreaterOrEqual(t, spec.HardLimit, spec.SoftLimit+300, "the orchestrator's gap")
	assert.Equal(t, "individual", io.Submission, "or Tosca starts a job for each search hit")
	assert.Equal(t, new(false), io.Dedup, "or only the first day's job runs")

	known := settings.New()
	require.Len(t, io.Params, len(spec.Params))
	for i, param := range io.Params {
		assert.Equal(t, spec.Params[i].Name, param.Name)
		assert.Equal(t, "context", spec.Params[i].Destination, param.Name)
		assert.Equal(t, "submitter", param.From, param.Name)
		assert.Contains(t, []string{"text", "textarea", "number", "boolean", "enum"}, param.Type, param.Name)
		assert.Equal(t, param.Type == "enum", len(param.Enumerables) > 0, param.Name)
		assert.Equal(t, param.Name != "bucket", param.Optional, "older submitters send only bucket, dataset_type and mode")
		assert.Nil(t, param.Default, "Mozart would send a default for %s as if it had been chosen", param.Name)
		assert.True(t, param.Name == "mode" || known.Has(param.Name), "%s is no setting", param.Name)
		assert.NotRegexp(t, "url|endpoint", param.Name, "a submitter must not point the worker's credentials elsewhere")
	}
}

func TestTheImageHoldsWhatTheJobSpecRuns(t *testing.T) {
	var spec jobSpec
	readProjectJSON(t, "job-spec.json", &spec)
	dockerfile, err := os.ReadFile("../docker/Dockerfile")
	require.NoError(t, err)
	words := strings.Fields(spec.Command)
	assert.Contains(t, string(dockerfile), "COPY --from=build /scrubber "+words[0]+"\n")
	assert.Contains(t, string(dockerfile), "COPY docker/site "+filepath.Dir(words[len(words)-1])+"\n")
	assert.NotContains(t, string(dockerfile), "\nENTRYPOINT")

	module, err := os.ReadFile("../go.mod")
	require.NoError(t, err)
	assert.Contains(t, string(dockerfile), "FROM golang:"+regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(string(module))[1])

	// The site's file is valid as it comes, and with its examples uncommented.
	settings, err := os.ReadFile("../docker/site/" + filepath.Base(words[len(words)-1]))
	require.NoError(t, err)
	for _, text := range []string{string(settings), regexp.MustCompile(`(?m)^# ([a-z ])`).ReplaceAllString(string(settings), "$1")} {
		sh := newShell(t)
		sh.Expect(0, "version", "--config", sh.Write("scrubber.yaml", text))
	}
}
