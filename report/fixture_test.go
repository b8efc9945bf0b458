package report

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/finding"
)

var started = time.Date(2026, 3, 14, 2, 0, 5, 0, time.UTC)

const notCoveredReason = "GRQ does not cover slc in 2024-06, so its index may have expired: restore it, or pass --unsafe-trust-grq slc:2024-06"

func runOf(plans ...*finding.Plan) Run {
	return Run{
		Command:  "run",
		Version:  "1.0.0",
		Started:  started,
		Finished: started.Add(4200 * time.Millisecond),
		Settings: []Setting{{"bucket", []string{"archive"}}, {"exclude", []string{"keep/**", "*.pin"}}},
		Requests: []RequestCount{{"ListObjectsV2", 1012}},
		Layout:   []byte(`[]`),
		Plans:    plans,
	}
}

func datasetsPlan(rows ...finding.Finding) *finding.Plan {
	return &finding.Plan{Kind: finding.Datasets, Stage: "datasets", Root: "s3://archive", Findings: rows}
}

func orphan(path, datasetType string) finding.Finding {
	return finding.Finding{
		Path:        path,
		ID:          filepath.Base(path),
		Group:       datasetType,
		Class:       "abandoned",
		Action:      finding.WouldDelete,
		Reason:      "no GRQ document, and an Osaka lock 40 days old",
		Objects:     3,
		Bytes:       3 << 20,
		Modified:    started.AddDate(0, 0, -40),
		Fingerprint: "9f2c",
	}
}

// archivePlan is a dry run with n findings of mixed classes, over ten years.
func archivePlan(n int) *finding.Plan {
	random := rand.New(rand.NewPCG(1, 2))
	plan := datasetsPlan()
	plan.Counted = []finding.Tally{{Class: "backed", Group: "slc", Count: 98000, Objects: 980000, Bytes: 410 << 40}}
	plan.Findings = make([]finding.Finding, n)
	for i := range plan.Findings {
		at := started.AddDate(0, 0, -2-random.IntN(min(3650, 60*n)))
		row := orphan(fmt.Sprintf("datasets/slc/v1.1/%s/S1A_IW_SLC__1SDV_%s_%06d", at.Format("2006/01/02"), at.Format("20060102T150405"), i), "slc")
		row.Modified = at
		row.Bytes = random.Int64N(8 << 30)
		switch i % 5 {
		case 1:
			row.Class = "unindexed"
			row.Reason = "complete, but no GRQ document names it"
		case 2:
			row.Class = "unindexed"
			row.Reason = "complete, but no GRQ document names it"
			row.Keep(finding.Blocked, notCoveredReason)
		case 3:
			row.Class = "damaged"
			row.Reason = "in GRQ, with an Osaka lock 90 days old"
			row.Keep(finding.Kept, "GRQ backs it: publish it again, or purge it in Tosca")
		}
		plan.Findings[i] = row
	}
	return plan
}

// markPurged updates a plan as if the purge had deleted all its would_delete findings.
func markPurged(plan *finding.Plan, versioned bool) *finding.Plan {
	plan.Executed = true
	plan.Versioned = versioned
	plan.Journals = []string{".scrubber/journal/1/"}
	for _, row := range plan.With(finding.WouldDelete) {
		row.Action = finding.Deleted
		row.DeletedObjects = row.Objects
		row.DeletedBytes = row.Bytes
		if versioned {
			row.HiddenBytes = row.Bytes
		}
	}
	return plan
}

func writeOne(t testing.TB, run Run) Report {
	t.Helper()
	written, err := Write(t.TempDir(), run)
	require.NoError(t, err)
	require.Len(t, written, 1)
	return written[0]
}

func (r Report) read(t testing.TB, suffix string) string {
	t.Helper()
	data, err := os.ReadFile(r.file(suffix))
	require.NoError(t, err)
	return string(data)
}

func (r Report) records(t testing.TB) [][]string {
	t.Helper()
	file, err := os.Open(r.file(csvSuffix))
	require.NoError(t, err)
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	return records
}
