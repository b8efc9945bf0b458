package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/testenv"
)

// TestByHand follows the runbook: dry run, explain, apply, and then a change of mind.
func TestByHand(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.bucket.EnableVersioning()
	victims := append(a.upload(longAgo, slcFolder+"=ORPHAN"), slcFolder+"=ORPHAN"+osakaLock)
	a.bucket.Put(victims[2], `{"pid": "7", "hostname": "verdi-3", "osaka-lock-secret": "x", "error": "timed out\u001b[2J"}`, longAgo)
	a.abandon(longAgo, slcFolder+"INDEXED_SINCE", slcFolder+"CHANGED_SINCE", slcFolder+"SPARED", slcFolder+"NAMED_SINCE")
	reviewed := a.scan(0, nil).Reports[0].Dir

	explained := a.Expect(0, a.command("explain", a.bucket.URL()+"/"+victims[1])...).Stdout
	for _, fact := range []string{"datasets/{type}/{version}/{year}/{month}/{day}/{id}", "data.h5", "host verdi-3", `timed out\x1b`, "Documents  none", "abandoned, would_delete", "--auto-purge"} {
		assert.Contains(t, explained, fact)
	}

	a.index(slcFolder + "INDEXED_SINCE")
	a.grq.Add(slcIndex, testenv.Doc{ID: "another id", URLs: a.document(slcFolder + "NAMED_SINCE").URLs})
	a.put(longAgo, slcFolder+"CHANGED_SINCE/other.h5")
	a.abandon(longAgo, slcFolder+"NOT_REVIEWED")
	assert.Equal(t, "abandoned would_delete", a.expectLosing(0, nil, "apply", reviewed).verdicts()["=ORPHAN"])
	everything := a.dataKeys()
	applied := a.expectLosing(0, victims, "apply", reviewed, "--exclude", "SPARED", "--auto-purge")
	assert.Equal(t, map[string]string{
		"=ORPHAN": "abandoned deleted", "INDEXED_SINCE": "damaged kept", "NAMED_SINCE": "damaged kept", "CHANGED_SINCE": "abandoned kept", "SPARED": "abandoned kept",
	}, applied.verdicts())
	deleted := applied.row("=ORPHAN")
	assert.Equal(t, deleted.Bytes, deleted.HiddenBytes)
	assert.Equal(t, "abandoned kept", a.expectLosing(0, nil, "apply", reviewed, "--exclude", "SPARED", "--auto-purge").verdicts()["=ORPHAN"])

	assert.Contains(t, a.Expect(2, "restore", reviewed).Stderr, "deleted nothing")
	assert.Contains(t, a.Expect(0, "restore", applied.Reports[0].Dir).Stdout, "Restored 1 of 1 findings: 3 objects")
	assert.Equal(t, everything, a.dataKeys())
	assert.Equal(t, victims[1], a.bucket.Get(victims[1]))
	assert.Contains(t, a.Expect(0, "restore", applied.Reports[0].Dir).Stdout, "Restored 0 of 1")
	assert.Equal(t, everything, a.dataKeys())
}

func TestApply_Refuses(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := a.abandon(longAgo, slcFolder+"ORPHAN")
	a.abandon(longAgo, "datasets/ifg/v1/2015/06/05/OTHER_TYPE")
	reports := a.scan(0, nil, "--max-delete", "1").Reports
	require.Equal(t, "slc", reports[1].Type)
	dir, everything := reports[1].Dir, a.dataKeys()

	assert.Contains(t, a.expectLosing(3, nil, "apply", dir, "--auto-purge").refusals(), "2 datasets would go", "the reviewed run's totals")
	assert.Contains(t, a.Expect(2, "apply", dir, "--auto-purge", "--bucket", a.bucket.Sibling().Name).Stderr, "a report on "+a.bucket.URL())
	assert.Contains(t, a.expectLosing(3, nil, "apply", dir, "--auto-purge", "--max-delete", "9", "--exclude", "ORPHAM").refusals(), "matches nothing")
	assert.Contains(t, a.Expect(2, "apply", a.Home, "--auto-purge").Stderr, a.Home)

	planFile := filepath.Join(reports[1].ID, reports[1].ID+".plan.jsonl")
	plan := a.Read(planFile)
	for _, damaged := range []string{plan[:len(plan)/2], strings.Replace(plan, "ORPHAN", "GOOD_00001", 1), ""} {
		a.Write(planFile, damaged)
		assert.Contains(t, a.Expect(2, "apply", dir, "--auto-purge", "--max-delete", "9").Stderr, ".plan.jsonl")
	}
	assert.Equal(t, everything, a.dataKeys())
	a.Write(planFile, plan)
	a.expectLosing(0, victims, "apply", dir, "--auto-purge", "--max-delete", "9")
}

func TestApply_NeedsNeitherTheLayoutFileNorTheFolder(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	a.publish(longAgo, "products/P_GOOD")
	victims := a.abandon(longAgo, "products/P_ORPHAN")
	layout := a.Write("datasets.json", nestedLayout)
	dir, err := filepath.Abs(filepath.Join(a.Dir, a.scan(0, nil, "--datasets", layout).Reports[0].ID))
	require.NoError(t, err)
	require.NoError(t, os.Remove(layout))
	a.shell = newShell(t)
	a.expectLosing(0, victims, "apply", dir, "--auto-purge")
}

func TestExplain_AgreesWithRun(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.upload(longAgo, slcFolder+"SUPERSEDED", "datasets/slc/v0/2015/06/05/UNCOVERED")
	a.grq.Add("v2_slc", testenv.Doc{ID: "SUPERSEDED", Version: "v2"})
	a.put(longAgo, slcFolder+"LOCK_ONLY"+osakaLock, slcFolder+"GOOD_00001"+osakaLock, "datasets/slc/notes.txt")
	a.abandon(0, slcFolder+"YOUNG")
	a.index(slcFolder + "GONE")
	everything := a.bucket.Keys()

	explain := func(key string) (explanation struct {
		Verdict   finding.Finding
		Documents []struct {
			Name  string
			Backs bool
		}
	}) {
		output := a.Expect(0, a.command("explain", a.bucket.URL()+"/"+key, "--json")...).Stdout
		require.NoError(t, json.Unmarshal([]byte(output), &explanation))
		return explanation
	}
	rows := a.scan(0, nil).Findings
	require.Len(t, rows, 7)
	for _, row := range rows {
		if row.Class != "unrecognized" {
			assert.Equal(t, row, explain(row.Path).Verdict)
		}
	}
	backed := explain(slcFolder + "GOOD_00000/")
	assert.EqualValues(t, "backed", backed.Verdict.Class)
	require.Len(t, backed.Documents, 1)
	assert.Equal(t, a.grq.Index(slcIndex)+"/GOOD_00000", backed.Documents[0].Name)
	assert.False(t, explain(slcFolder + "SUPERSEDED").Documents[0].Backs)
	assert.EqualValues(t, "abandoned", explain(slcFolder+"LOCK_ONLY"+osakaLock).Verdict.Class)
	assert.EqualValues(t, "unrecognized", explain("datasets/slc/notes.txt").Verdict.Class)
	assert.Equal(t, everything, a.bucket.Keys())
	a.Expect(2, a.command("explain", "datasets/slc")...)
}
