package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// TestRunbook_DryRunExplainApplyRestore follows the runbook: a dry run, explain, apply, and then restore.
func TestRunbook_DryRunExplainApplyRestore(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.bucket.EnableVersioning()
	toDelete := append(a.upload(longAgo, slcFolder+"=ORPHAN"), slcFolder+"=ORPHAN"+osakaLock)
	a.bucket.Put(toDelete[2], `{"pid": "7", "hostname": "verdi-3", "osaka-lock-secret": "x", "error": "timed out\u001b[2J"}`, longAgo)
	a.abandon(longAgo, slcFolder+"INDEXED_SINCE", slcFolder+"CHANGED_SINCE", slcFolder+"SPARED", slcFolder+"NAMED_SINCE")
	reviewed := a.expectRun(0, nil).Reports[0].Dir

	explained := a.Expect(0, a.command("explain", a.bucket.URL()+"/"+toDelete[1])...).Stdout
	for _, fact := range []string{"datasets/{type}/{version}/{year}/{month}/{day}/{id}", "data.h5", "host verdi-3", `timed out\x1b`, "Documents  none", "abandoned, would_delete", "--auto-purge"} {
		assert.Contains(t, explained, fact)
	}

	a.index(slcFolder + "INDEXED_SINCE")
	a.grq.Add(slcIndex, testenv.Doc{ID: "another id", URLs: a.document(slcFolder + "NAMED_SINCE").URLs})
	a.put(longAgo, slcFolder+"CHANGED_SINCE/other.h5")
	a.abandon(longAgo, slcFolder+"NOT_REVIEWED")
	assert.Equal(t, "abandoned would_delete", a.expectDeleting(0, nil, "apply", reviewed).verdicts()["=ORPHAN"])
	everything := a.dataKeys()
	applied := a.expectDeleting(0, toDelete, "apply", reviewed, "--exclude", "SPARED", "--auto-purge")
	assert.Equal(t, map[string]string{
		"=ORPHAN": "abandoned deleted", "INDEXED_SINCE": "damaged kept", "NAMED_SINCE": "damaged kept", "CHANGED_SINCE": "abandoned kept", "SPARED": "abandoned kept",
	}, applied.verdicts())
	deleted := applied.find("=ORPHAN")
	assert.Equal(t, deleted.Bytes, deleted.HiddenBytes)
	assert.Equal(t, "abandoned kept", a.expectDeleting(0, nil, "apply", reviewed, "--exclude", "SPARED", "--auto-purge").verdicts()["=ORPHAN"])

	assert.Contains(t, a.Expect(2, "restore", reviewed).Stderr, "deleted nothing")
	assert.Contains(t, a.Expect(0, "restore", applied.Reports[0].Dir).Stdout, "Restored 1 of 1 findings: 3 objects")
	assert.Equal(t, everything, a.dataKeys())
	assert.Equal(t, toDelete[1], a.bucket.Get(toDelete[1]))
	assert.Contains(t, a.Expect(0, "restore", applied.Reports[0].Dir).Stdout, "Restored 0 of 1")
	assert.Equal(t, everything, a.dataKeys())
}

func TestApply_Refuses(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.abandon(longAgo, slcFolder+"ORPHAN")
	a.abandon(longAgo, "datasets/ifg/v1/2015/06/05/OTHER_TYPE")
	reports := a.expectRun(0, nil, "--max-delete", "1").Reports
	require.Equal(t, "slc", reports[1].Type)
	dir := reports[1].Dir
	everything := a.dataKeys()

	assert.Contains(t, a.expectDeleting(3, nil, "apply", dir, "--auto-purge").refusals(), "2 datasets would go", "the reviewed run's totals")
	assert.Contains(t, a.Expect(2, "apply", dir, "--auto-purge", "--bucket", a.bucket.Sibling().Name).Stderr, "a report on "+a.bucket.URL())
	assert.Contains(t, a.expectDeleting(3, nil, "apply", dir, "--auto-purge", "--max-delete", "9", "--exclude", "ORPHAM").refusals(), "matches nothing")
	assert.Contains(t, a.Expect(2, "apply", a.Home, "--auto-purge").Stderr, a.Home)

	planFile := filepath.Join(reports[1].ID, reports[1].ID+".plan.jsonl")
	plan := a.Read(planFile)
	for _, damaged := range []string{plan[:len(plan)/2], strings.Replace(plan, "ORPHAN", "GOOD_00001", 1), ""} {
		a.Write(planFile, damaged)
		assert.Contains(t, a.Expect(2, "apply", dir, "--auto-purge", "--max-delete", "9").Stderr, ".plan.jsonl")
	}
	assert.Equal(t, everything, a.dataKeys())
	a.Write(planFile, plan)
	a.expectDeleting(0, toDelete, "apply", dir, "--auto-purge", "--max-delete", "9")
}

func TestApply_NeedsNeitherTheLayoutFileNorTheFolder(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	a.publish(longAgo, "products/P_GOOD")
	toDelete := a.abandon(longAgo, "products/P_ORPHAN")
	layout := a.Write("datasets.json", nestedLayout)
	dir, err := filepath.Abs(filepath.Join(a.Dir, a.expectRun(0, nil, "--datasets", layout).Reports[0].ID))
	require.NoError(t, err)
	require.NoError(t, os.Remove(layout))
	a.shell = newShell(t)
	a.expectDeleting(0, toDelete, "apply", dir, "--auto-purge")
}

func TestApply_InheritsNoUnsafeOption(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	toDelete := a.upload(longAgo, numbered(slcFolder+"LOST", 15)...)
	reviewed := reportsIn(t, a.Expect(0, a.command("run", "--unsafe-trust-grq", "slc", "--json")...))[0]
	assert.Contains(t, a.expectDeleting(3, nil, "apply", reviewed.Dir, "--auto-purge").refusals(), "--unsafe-trust-grq=slc")
	a.pasteDeleting(toDelete, reviewed.Commands.Apply)

	lake := newIcebergShell(t)
	lake.NewTable("shop.orders", "t", 2, 1)
	lake.Put("t/data/young.parquet", "x", time.Hour)
	keys := lake.Keys()
	reviewed = reportsIn(t, lake.iceberg(0, "orphans", "shop.orders", "--min-age", "1m", "--unsafe-allow-recent", "--unsafe-trust-location",
		"--unsafe-ignore-metadata", "00000-abcdef", "--json"))[0]
	refused := lake.Expect(3, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-location").Stdout
	assert.Contains(t, refused, "had --unsafe-allow-recent --unsafe-ignore-metadata=00000-abcdef, and")
	require.Empty(t, lake.Gone(keys))
	lake.paste(reviewed.Commands.Apply)
	assert.Equal(t, []string{"t/data/young.parquet"}, lake.Gone(keys))

	p := newRecipeProject(t)
	files := p.files()
	reviewed = reportsIn(t, p.expectLine(0, "compact --delete heap --unsafe-heap-min-age 1m --json"))[0]
	assert.Contains(t, p.Expect(3, "apply", reviewed.Dir, "--auto-purge").Stdout, "--unsafe-heap-min-age=1m")
	require.Equal(t, files, p.files())
	p.paste(reviewed.Commands.Apply)
	assert.Len(t, without(files, p.files()), 2)
}

func TestApply_LeavesABlockedRowWithoutItsFlagEvenIfTheGuardHasGone(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.upload(ageOn(time.March, 2), slcFolder+"BEFORE_ANY_BACKED")
	reviewed := reportsIn(t, a.Expect(0, a.command("run", "--json")...))[0]
	require.Empty(t, reviewed.Commands.Apply)
	a.publish(ageOn(time.March, 2), numbered(slcFolder+"FOUND", 8)...)
	require.Equal(t, "unindexed review", a.expectRun(0, nil).verdicts()["BEFORE_ANY_BACKED"])

	assert.Equal(t, "unindexed blocked", a.expectDeleting(0, nil, "apply", reviewed.Dir, "--auto-purge").verdicts()["BEFORE_ANY_BACKED"])
	a.expectDeleting(0, nil, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-grq", "ifg")
	a.expectDeleting(0, toDelete, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-grq", "slc")
}

func TestApply_IsRefusedOverTheReportsMistypedGlob(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, slcFolder+"KEEP")
	dir := a.expectRun(0, nil, "--exclude", "KEPP").Reports[0].Dir
	assert.Contains(t, a.expectDeleting(3, nil, "apply", dir, "--auto-purge").refusals(), "KEPP")
}

func TestApply_InheritsTheMinAgeThatRefusedADrop(t *testing.T) {
	t.Parallel()
	s := stageFixtures["drop"](t)
	dryRun := parseRun(t, s.Expect(0, append(s.command, "--min-age", "9999d", "--json")...))
	before := s.keys()

	assert.Contains(t, s.Expect(3, "apply", dryRun.Reports[0].Dir, "--auto-purge").Stdout, "younger than --min-age")
	assert.Subset(t, s.keys(), before)

	s.Expect(0, "apply", dryRun.Reports[0].Dir, "--min-age", "0s", "--auto-purge")
	assert.NotContains(t, s.keys(), dryRun.filesToDelete()[0])
}
