package tests

import (
	"encoding/json"
	"fmt"
	"html"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/report"
)

// printedCommands returns the lines of a summary that are a scrubber command of one name.
func printedCommands(outcome result, name string) (commands []string) {
	for line := range strings.Lines(outcome.Stdout) {
		if strings.HasPrefix(line, "  scrubber "+name+" ") {
			commands = append(commands, strings.TrimSpace(line))
		}
	}
	return commands
}

// paste runs a printed command, split into words by a real shell, and demands that it succeeds.
func (s *shell) paste(command string) result {
	s.t.Helper()
	words, err := exec.CommandContext(s.t.Context(), "sh", "-c", `printf '%s\0' `+command).Output()
	require.NoError(s.t, err)
	return s.Expect(0, strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")[1:]...)
}

// pasteLosing also demands that exactly the victims are gone afterwards.
func (a *archive) pasteLosing(victims []string, command string) result {
	a.t.Helper()
	survivors := without(a.dataKeys(), victims)
	outcome := a.paste(command)
	require.Equal(a.t, survivors, a.dataKeys(), "the keys left by %s\n%s", command, outcome)
	return outcome
}

func reportsIn(t *testing.T, outcome result) []report.Report {
	t.Helper()
	var output struct{ Reports []report.Report }
	require.NoError(t, json.Unmarshal([]byte(outcome.Stdout), &output), outcome)
	return output.Reports
}

const ifgFolder = "datasets/ifg/v1/2015/06/05/"

func TestPrintedCommands_ForReviewAndForBlockedRows(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, slcFolder+"KILLED")
	review := a.upload(longAgo, slcFolder+"UNINDEXED")
	blocked := a.upload(ageOn(time.March, 1), "datasets/slc/v1/2014/03/01/BEFORE_ANY_BACKED")

	purge := a.Expect(0, a.command("run", "--auto-purge", "--out", "it's my reports", "--max-delete", "1", "--trash-for", "3d")...)

	assert.Contains(t, purge.Stdout, "Left for review, which only scrubber apply deletes: 1 finding")
	commands := printedCommands(purge, "apply")
	require.Len(t, commands, 2, purge)
	assert.NotContains(t, commands[0], "unsafe")
	assert.Contains(t, commands[0], " --trash-for=3d --max-delete=2 ")
	assert.Contains(t, commands[1], " --unsafe-trust-grq=slc:")
	pages, err := filepath.Glob(filepath.Join(a.Dir, "it's my reports", "*", "*.html"))
	require.NoError(t, err)
	page := html.UnescapeString(a.Read(strings.TrimPrefix(pages[0], a.Dir)))
	assert.Contains(t, page, "For review")
	_, flags, _ := strings.Cut(commands[1], " --")
	assert.Contains(t, page, flags)
	assert.Contains(t, a.Expect(0, a.command("explain", a.bucket.URL()+"/"+review[0])...).Stdout, "--prefix="+slcFolder+"UNINDEXED")

	again := printedCommands(a.pasteLosing(review, commands[0]), "apply")
	require.Len(t, again, 1, "apply offers what it had to leave")
	a.pasteLosing(blocked, commands[1])
	a.pasteLosing(nil, again[0])
}

func TestPrintedCommands_RemoveAFreshFolderThatGRQNeverHeardOf(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--auto-purge=false", "--auto-purge"} {
		a := newArchive(t)
		victims := a.upload(time.Minute, slcFolder+"TRIAL")
		commands := printedCommands(a.Run(a.command("run", "--min-age", "0s", "--unsafe-allow-recent", mode)...), "apply")
		require.Len(t, commands, 1)
		a.pasteLosing(victims, commands[0])
	}
}

func TestPrintedCommands_HoldWhateverTheFileSays(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := a.upload(longAgo, slcFolder+"UNINDEXED")
	everything := a.dataKeys()
	other := a.bucket.Sibling()
	config := a.Write("site's.yaml", fmt.Sprintf("bucket: %s\ngrq-index: another-venue\ndatasets: layout.json\n", other.Name))
	a.Write("layout.json", nestedLayout)
	layout := a.Write("typed.json", `{"datasets": [{"ipath": "hysds::data/slc", "level": "l1", "type": "slc", "match_pattern": "/(?P<id>[^/]+)$",
		"publish": {"location": "s3://s3.amazonaws.com:80/`+a.bucket.Name+`/datasets/{type}/v1/2015/06/05/{id}"}}]}`)
	a.Env = []string{"SCRUBBER_BUCKET=" + other.Name, "SCRUBBER_GRQ_PASSWORD=hunter2"}

	commands := printedCommands(a.Expect(0, a.command("run", "--config", config, "--datasets", layout, "--grq-username", "ops")...), "apply")

	require.Len(t, commands, 1)
	assert.Contains(t, commands[0], "--grq-username=ops")
	assert.NotContains(t, commands[0], "hunter2")
	a.paste(printedCommands(a.pasteLosing(victims, commands[0]), "restore")[0])
	assert.Equal(t, everything, a.dataKeys())
}

func TestApply_InheritsNoUnsafeOption(t *testing.T) {
	t.Parallel()
	a := newArchive(t)
	victims := a.upload(longAgo, numbered(slcFolder+"LOST", 15)...)
	reviewed := reportsIn(t, a.Expect(0, a.command("run", "--unsafe-trust-grq", "slc", "--json")...))[0]
	assert.Contains(t, a.expectLosing(3, nil, "apply", reviewed.Dir, "--auto-purge").refusals(), "--unsafe-trust-grq=slc")
	a.pasteLosing(victims, reviewed.Commands.Apply)

	l := newLakeShell(t)
	l.NewTable("shop.orders", "t", 2, 1)
	l.Put("t/data/young.parquet", "x", time.Hour)
	keys := l.Keys()
	reviewed = reportsIn(t, l.iceberg(0, "orphans", "shop.orders", "--min-age", "1m", "--unsafe-allow-recent", "--unsafe-trust-location",
		"--unsafe-ignore-metadata", "00000-abcdef", "--json"))[0]
	refused := l.Expect(3, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-location").Stdout
	assert.Contains(t, refused, "had --unsafe-allow-recent --unsafe-ignore-metadata=00000-abcdef, and")
	require.Empty(t, l.Gone(keys))
	l.paste(reviewed.Commands.Apply)
	assert.Equal(t, []string{"t/data/young.parquet"}, l.Gone(keys))

	p := newRecipeProject(t, false)
	files := p.files()
	reviewed = reportsIn(t, p.do(0, "compact --delete heap --unsafe-heap-min-age 1m --json"))[0]
	assert.Contains(t, p.Expect(3, "apply", reviewed.Dir, "--auto-purge").Stdout, "--unsafe-heap-min-age=1m")
	require.Equal(t, files, p.files())
	p.paste(reviewed.Commands.Apply)
	assert.Len(t, without(files, p.files()), 2)
}

func TestApply_LeavesABlockedRowWithoutItsFlagEvenIfTheGuardHasGone(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := a.upload(ageOn(time.March, 2), slcFolder+"BEFORE_ANY_BACKED")
	reviewed := reportsIn(t, a.Expect(0, a.command("run", "--json")...))[0]
	require.Empty(t, reviewed.Commands.Apply)
	a.publish(ageOn(time.March, 2), numbered(slcFolder+"FOUND", 8)...)
	require.Equal(t, "unindexed review", a.scan(0, nil).verdicts()["BEFORE_ANY_BACKED"])

	assert.Equal(t, "unindexed blocked", a.expectLosing(0, nil, "apply", reviewed.Dir, "--auto-purge").verdicts()["BEFORE_ANY_BACKED"])
	a.expectLosing(0, nil, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-grq", "ifg")
	a.expectLosing(0, victims, "apply", reviewed.Dir, "--auto-purge", "--unsafe-trust-grq", "slc")
}

func TestLimits_RefuseOneTypeAlone(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.publish(longAgo, numbered(ifgFolder+"TEST", 28)...)
	tests := a.abandon(longAgo, numbered(ifgFolder+"KILLED", 21)...)
	victims := a.abandon(longAgo, slcFolder+"KILLED")
	assert.Regexp(t, `would refuse to delete 21 findings .* Another 1 finding`, a.Expect(0, a.command("run")...).Stdout)

	survivors := without(a.dataKeys(), victims)
	reports := reportsIn(t, a.Expect(3, a.command("run", "--auto-purge", "--max-delete", "5", "--json")...))

	require.Equal(t, survivors, a.dataKeys())
	require.Len(t, reports, 2)
	assert.Equal(t, []report.State{report.StateRefused, report.StatePurged}, []report.State{reports[0].State, reports[1].State})
	assert.Contains(t, a.Read(filepath.Join(reports[1].Dir, reports[1].ID+".met.json")), `"refusals": []`)
	a.expectLosing(3, nil, "apply", reports[0].Dir, "--auto-purge")
	assert.Contains(t, reports[0].Commands.Apply, "--max-delete-share=43% --max-delete=22")
	a.pasteLosing(tests, reports[0].Commands.Apply)
}

func TestLimits_CountReviewRowsForApplyOnly(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	review := a.upload(longAgo, numbered(slcFolder+"UNINDEXED", 2)...)
	victims := a.abandon(longAgo, slcFolder+"KILLED")

	dryRun := a.Expect(0, a.command("run", "--max-delete", "1")...)
	assert.Contains(t, dryRun.Stdout, "Dry run: 1 finding")
	assert.Contains(t, dryRun.Stdout, "review rows together, would be refused: 3 datasets would go")
	a.expectLosing(3, nil, "apply", strings.Fields(printedCommands(dryRun, "apply")[0])[2], "--auto-purge")
	a.scan(0, victims, "--max-delete", "1", "--auto-purge")
	a.pasteLosing(review, printedCommands(dryRun, "apply")[0])
}

func TestSeveralBuckets(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	b := &archive{shell: a.shell, t: t, bucket: a.bucket.Sibling(), grq: a.grq}
	b.publish(longAgo, numbered(slcFolder+"OTHER", 8)...)
	var review, everything [][]string
	for _, each := range []*archive{a, b} {
		review = append(review, each.upload(longAgo, slcFolder+"UNINDEXED"))
		everything = append(everything, each.dataKeys())
		each.abandon(longAgo, slcFolder+"KILLED")
	}
	both := func(name string, more ...string) []string {
		return a.command(name, append(more, "--bucket", b.bucket.URL())...)
	}

	assert.Contains(t, a.Expect(3, both("run", "--auto-purge", "--max-delete", "1")...).Stdout, "2 datasets would go")
	reports := reportsIn(t, a.Expect(0, both("run", "--auto-purge", "--max-delete", "2", "--json")...))

	require.Len(t, reports, 2)
	for i, each := range []*archive{a, b} {
		require.Equal(t, everything[i], each.dataKeys())
		assert.Equal(t, each.bucket.Name, reports[i].Bucket)
		assert.Contains(t, reports[i].Commands.Apply, "--max-delete=4")
	}
	b.pasteLosing(review[1], reports[1].Commands.Apply)
	b.paste(reports[1].Commands.Restore)
	assert.Contains(t, b.dataKeys(), slcFolder+"KILLED/data.h5")
	assert.Equal(t, everything[0], a.dataKeys())

	config := a.Write("two.yaml", fmt.Sprintf("bucket: [%s, %s]\ns3-endpoint: %s\ngrq-url: %s\ngrq-index: '%s'\n",
		a.bucket.Name, b.bucket.Name, a.s3URL, a.grqURL, a.grq.Indices))
	checks := a.Expect(0, "doctor", "--config", config).Stdout
	assert.Contains(t, checks, "back datasets in "+a.bucket.URL())
	assert.Contains(t, checks, "back datasets in "+b.bucket.URL())
	a.Expect(0, "explain", "--config", config, b.bucket.URL()+"/"+slcFolder+"KILLED")
	for _, published := range reportsIn(t, a.Expect(0, "run", "--config", config, "--publish", "--json")) {
		assert.True(t, slices.ContainsFunc(a.bucket.Keys(), func(key string) bool { return strings.Contains(key, published.ID) }), published.ID)
	}

	for _, args := range [][]string{
		both("run", "--inventory", "manifest.json"), both("run", "--shard", "1/1", "--shard-run", "r"), both("explain", a.bucket.URL()+"/x"),
		both("submit", "--mozart-url", a.s3URL, "--job-type", "job-scrubber:v1"),
	} {
		assert.Contains(t, a.Expect(2, args...).Stderr, "takes one bucket", args)
	}
	a.Write("_context.json", "{}")
	assert.Contains(t, a.Expect(2, both("job")...).Stderr, "takes one bucket")
}

func TestJobLeavesReviewRowsWithTheirCommand(t *testing.T) {
	t.Parallel()
	site := newHysdsSite(t)
	site.bucket.PutAll(filesOf("products/slc/slc-50"), 72*time.Hour)
	sh := site.jobFolder(`"auto_purge": true, "dataset_type": "slc",`)

	sh.Expect(0, jobCommand(t)...)

	assert.Regexp(t, `\nreview: 1, \d+ B\n`, sh.Read("_alt_msg.txt"))
	commands := printedCommands(result{Stdout: sh.Read("_alt_msg_details.txt")}, "apply")
	require.Len(t, commands, 1)
	assert.NotContains(t, commands[0], "--config")
	sh.paste(commands[0])
	site.requirePurged("slc")
}

func TestApply_IsRefusedOverTheReportsMistypedGlob(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, slcFolder+"KEEP")
	dir := a.scan(0, nil, "--exclude", "KEPP").Reports[0].Dir
	assert.Contains(t, a.expectLosing(3, nil, "apply", dir, "--auto-purge").refusals(), "KEPP")
}

func TestPrintedCommands_CountARowOnceThatAGuardHasBlockedSince(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	products := a.produce(beforeDeath, "dead", numbered(slcFolder+"P", 24)...)
	torn := a.tear("dead", ifgFolder+"TORN")
	dry := a.scan(0, nil)
	require.Len(t, dry.Reports, 2)
	a.pasteLosing(torn, dry.Reports[0].Commands.Apply)
	again := printedCommands(a.pasteLosing(nil, dry.Reports[1].Commands.Apply), "apply")
	require.Len(t, again, 1)
	assert.NotContains(t, again[0], "--max-delete-share", "the share that the first apply was given is enough")
	a.pasteLosing(products, again[0])
}

func TestSeveralBuckets_EachWithItsOwnTypes(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	b := &archive{shell: a.shell, t: t, bucket: a.bucket.Sibling(), grq: a.grq}
	b.publish(longAgo, numbered(ifgFolder+"OTHER", 8)...)
	victims := b.abandon(longAgo, ifgFolder+"KILLED")
	const entry = `{"type": %q, "match_pattern": "/(?P<id>.+)$", "publish": {"location": "s3://host:80/%s/datasets/{type}/{version}/2015/06/05/{id}"}}`
	layout := a.Write("datasets.json", fmt.Sprintf(`{"datasets": [`+entry+","+entry+"]}", "slc", a.bucket.Name, "ifg", b.bucket.Name))
	run := func(code int, types string) result {
		return a.Expect(code, a.command("run", "--bucket", b.bucket.Name, "--datasets", layout, "--dataset-type", types, "--json")...)
	}

	assert.Len(t, parseScan(t, run(0, "slc")).Plans, 1)
	assert.Len(t, parseScan(t, run(0, "ifg")).Plans, 1)
	assert.Contains(t, run(2, "slc,typo").Stderr, `"typo"`)
	reports := slices.DeleteFunc(reportsIn(t, run(0, "slc,ifg")), func(r report.Report) bool { return r.Commands.Apply == "" })
	require.Len(t, reports, 1)
	b.pasteLosing(victims, reports[0].Commands.Apply)
}
