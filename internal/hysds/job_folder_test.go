package hysds_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/hysds"
)

func TestParameterSpellings(t *testing.T) {
	for raw, want := range map[string][]string{
		`"false"`: {"false"}, `false`: {"false"}, `24.0`: {"24"}, `1e6`: {"1000000"}, `0.25`: {"0.25"},
		`["a", null, 1]`: {"a", "1"}, `null`: nil, `" "`: nil, `[]`: nil,
	} {
		values, err := hysds.JobContext{"p": json.RawMessage(raw)}.Values("p")
		require.NoError(t, err)
		assert.Equal(t, want, values, raw)
	}
	for _, raw := range []string{`{"a":1}`, `[["a"]]`, `1e999`} {
		_, err := hysds.JobContext{"p": json.RawMessage(raw)}.Values("p")
		assert.ErrorContains(t, err, "parameter p", raw)
	}
}

func TestDeadline(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	for name, job := range map[string]struct {
		context, job string
		age, want    time.Duration
	}{
		"from the job-spec":      {context: `{"job_specification":{"soft_time_limit":100}}`, want: 80 * time.Second},
		"set at submission":      {context: `{"job_specification":{"soft_time_limit":100}}`, job: `{"job_info":{"soft_time_limit":7200}}`, want: 110 * time.Minute},
		"the image took a while": {context: `{}`, job: `{"job_info":{"soft_time_limit":7200}}`, age: 5 * time.Minute, want: 105 * time.Minute},
		"run again by hand":      {context: `{}`, job: `{"job_info":{"soft_time_limit":7200}}`, age: 48 * time.Hour, want: 110 * time.Minute},
		"no limit":               {context: `{}`, job: `{"job_info":{"soft_time_limit":null}}`},
	} {
		folder := t.TempDir()
		context := filepath.Join(folder, "_context.json")
		require.NoError(t, os.WriteFile(context, []byte(job.context), 0o600))
		require.NoError(t, os.Chtimes(context, now, now.Add(-job.age)))
		if job.job != "" {
			require.NoError(t, os.WriteFile(filepath.Join(folder, "_job.json"), []byte(job.job), 0o600))
		}
		deadline, err := hysds.JobFolder(folder).Deadline(now)
		require.NoError(t, err)
		if job.want == 0 {
			assert.Zero(t, deadline, name)
		} else {
			assert.Equal(t, job.want, deadline.Sub(now), name)
		}
	}
}
