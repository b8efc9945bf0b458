package tests

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/sandbox"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/icebergenv"
	"scrubber/internal/testenv/tables"
)

// stageFixture is a stage that is ready to run, and has at least two findings to delete.
type stageFixture struct {
	*shell
	command []string
	keys    func() []string
	// rewrite changes the modification time of a key to another time that is also old.
	rewrite func(key string)
	// dropsTable is true for a drop, which --min-age refuses completely instead of keeping single files.
	dropsTable bool
}

func rewriteIn(bucket *testenv.Bucket) func(string) {
	return func(key string) { bucket.Put(key, bucket.Get(key), 45*oneDay) }
}

func recipeStage(command string) func(*testing.T) stageFixture {
	return func(t *testing.T) stageFixture {
		p := newRecipeProjectOnS3(t)
		return stageFixture{shell: p.shell, command: append(strings.Fields(command), p.flags...), keys: p.files, rewrite: rewriteIn(p.bucket)}
	}
}

func rollUpStage(inputs []string, command ...string) func(*testing.T) stageFixture {
	return func(t *testing.T) stageFixture {
		root := t.TempDir()
		r := newRollUpShell(t, root, "")
		for _, key := range inputs {
			tables.Table{Columns: "id", Rows: []string{path.Base(key)}}.Put(t, r.store, key)
		}
		return stageFixture{shell: r.shell, command: r.with(command...), keys: r.keys, rewrite: func(key string) {
			require.NoError(t, os.Chtimes(filepath.Join(root, key), time.Time{}, time.Now().Add(-oneDay)))
		}}
	}
}

func icebergStage(command string, resumed bool) func(*testing.T) stageFixture {
	return func(t *testing.T) stageFixture {
		lake := newIcebergShell(t)
		table := lake.NewTable("shop.orders", "t", 2, 2)
		args := []string{command, "shop.orders"}
		if command == "orphans" {
			lake.Put("t/data/day=1/first.parquet", "x", icebergenv.Old)
			lake.Put("t/data/day=2/second.parquet", "x", icebergenv.Old)
		}
		if resumed {
			lake.endpoint = testenv.NewProxy(t, lake.Bucket.Endpoint, func(call *testenv.Call) {
				if isDeleteOf(call, "t/") {
					call.FailS3(http.StatusForbidden, "AccessDenied")
				}
			}).URL
			lake.iceberg(1, "drop", "shop.orders", "--auto-purge", "--trash-for", "0s")
			lake.endpoint = lake.Bucket.Endpoint
			args = append(args, "--resume", table.Location)
		}
		return stageFixture{shell: lake.shell, command: lake.arguments(args), keys: lake.Keys, rewrite: rewriteIn(lake.Bucket), dropsTable: command == "drop"}
	}
}

var stageFixtures = map[string]func(*testing.T) stageFixture{
	"datasets": func(t *testing.T) stageFixture {
		a := newHealthyArchive(t)
		a.abandon(longAgo, slcFolder+"FIRST", slcFolder+"SECOND")
		rewrite := func(folder string) { rewriteIn(a.bucket)(folder + "/data.h5") }
		return stageFixture{shell: a.shell, command: a.command("run"), keys: a.dataKeys, rewrite: rewrite}
	},
	"cleanup": recipeStage("cleanup " + sandbox.AtlasRecipe),
	"compact": recipeStage("compact --delete consumed,heap,orphans"),
	"partitions": rollUpStage([]string{tables.Partition(tables.Monthly, "202101"), tables.Partition(tables.Monthly, "202102")},
		"aggregate", "partitions", tables.Monthly, "--single-file"),
	"files":           rollUpStage([]string{tables.Unit("US-VT-AD"), tables.Unit("US-VT-ES")}, "aggregate", "files", tables.Parcels),
	"iceberg orphans": icebergStage("orphans", false),
	"drop":            icebergStage("drop", false),
	"drop resumed":    icebergStage("drop", true),
}

// keptRows output which of a dry run's rows must be kept.
type keptRows int

const (
	noRow keptRows = iota
	firstRow
	everyRow
)

// protection is a setting and its effect. In flags and variable, FIRST is replaced
// by a glob that matches the first row, with a wildcard that spans folders.
type protection struct {
	flags, variable string
	kept            keptRows
	code, dropCode  int
	output          string
	rewritesFirst   bool
}

var protections = map[string]protection{
	"none":                         {},
	"exclude":                      {flags: "--exclude FIRST", kept: firstRow, output: "matches an --exclude glob"},
	"exclude in a variable":        {variable: "SCRUBBER_EXCLUDE=FIRST", kept: firstRow, output: "matches an --exclude glob"},
	"mistyped exclude":             {flags: "--exclude FIRST --exclude FIRST.typo", kept: everyRow, code: 3, dropCode: 3, output: "matches nothing"},
	"unmatched glob in a variable": {variable: "SCRUBBER_EXCLUDE=FIRST.typo", output: "matches nothing"},
	"empty exclude":                {flags: "--exclude=", kept: everyRow, code: 2, dropCode: 2},
	"min-age":                      {flags: "--min-age 9999d", kept: everyRow, dropCode: 3, output: "--min-age"},
	"min-age in a variable":        {variable: "SCRUBBER_MIN_AGE=9999d", kept: everyRow, dropCode: 3, output: "--min-age"},
	"cap":                          {flags: "--max-delete-bytes 1", kept: everyRow, code: 3, dropCode: 3, output: "more than --max-delete-bytes"},
	"cap that is not reached":      {flags: "--max-delete-bytes 1GB"},
	"changed since the review":     {rewritesFirst: true, kept: firstRow},
}

func TestEveryProtectionHoldsInEveryStage(t *testing.T) {
	t.Parallel()
	for stage, setUp := range stageFixtures {
		for name, protection := range protections {
			for _, command := range []string{"unattended", "apply"} {
				if protection.rewritesFirst && command != "apply" {
					continue
				}
				t.Run(stage+"/"+name+"/"+command, func(t *testing.T) {
					t.Parallel()
					protection.check(t, setUp(t), command == "apply")
				})
			}
		}
	}
}

func (p protection) check(t *testing.T, s stageFixture, throughApply bool) {
	dryRun := parseRun(t, s.Expect(0, append(s.command, "--json")...))
	rows := dryRun.filesToDelete()
	require.Greater(t, len(rows), 1)
	if p.rewritesFirst {
		s.rewrite(rows[0])
	}
	top, _, _ := strings.Cut(rows[0], "/")
	expand := strings.NewReplacer("FIRST", top+"/*"+path.Base(rows[0])).Replace
	args := s.command
	if throughApply {
		args = []string{"apply", dryRun.Reports[0].Dir}
	}
	s.Env = append(s.Env, strings.Fields(expand(p.variable))...)
	code := p.code
	if s.dropsTable {
		code = p.dropCode
	}
	before := s.keys()

	output := s.Expect(code, slices.Concat(args, strings.Fields(expand(p.flags)), []string{"--auto-purge"})...).Stdout

	assert.Contains(t, output, p.output)
	toDelete := map[keptRows][]string{noRow: rows, firstRow: rows[1:]}[p.kept]
	after := s.keys()
	for _, key := range before {
		assert.Equal(t, !belongsToAny(key, toDelete), slices.Contains(after, key), "whether %s is left\n%s", key, output)
	}
}

// filesToDelete returns the paths of the would_delete rows, without that of a table.
func (s runOutput) filesToDelete() (paths []string) {
	for _, row := range s.Findings {
		if row.Action == finding.WouldDelete && row.Class != "table" {
			paths = append(paths, row.Path)
		}
	}
	return paths
}

func belongsToAny(key string, rows []string) bool {
	return slices.ContainsFunc(rows, func(row string) bool {
		return key == row || strings.HasPrefix(key, row+"/") || key == tables.Sidecar(row)
	})
}

func TestProtectionsJudgeAllStagesTogether(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.abandon(longAgo, slcFolder+"ORPHAN")
	p := &recipeProject{shell: a.shell}
	_, _, err := sandbox.WriteRecipeProject(a.Dir)
	require.NoError(t, err)
	config := a.Write("scrubber.yaml", "recipes: {root: root, recipes: recipes}\ncompact: {delete: heap}\n")
	files := p.files()
	var total int64
	for _, row := range a.expectRun(0, nil, "--config", config).Findings {
		if row.Action == finding.WouldDelete {
			total += row.Bytes
		}
	}
	purge := func(code int, toDelete []string, flags ...string) {
		a.expectRun(code, toDelete, append(flags, "--config", config, "--auto-purge")...)
	}

	purge(3, nil, "--max-delete-bytes", strconv.FormatInt(total-1, 10))
	purge(3, nil, "--exclude", "*.gpgk")
	require.Equal(t, files, p.files())

	// One glob matches only healthy datasets, and the other only recipe files.
	purge(0, toDelete, "--exclude", "GOOD_*", "--exclude", "*.gpkg")
	a.abandon(longAgo, slcFolder+"ORPHAN")
	purge(0, toDelete, "--min-age", "2d", "--exclude", "*.gpkg", "--max-delete", "1")
	purge(0, nil, "--min-age", "50d")
	require.Equal(t, files, p.files())
	purge(0, nil, "--min-age", "0s", "--unsafe-allow-recent")
	assert.Equal(t, []string{oldScratch}, without(files, p.files()), "the young heap file keeps its stage's own age")
}

func TestShards_AGlobNeedsToMatchInOnlyOneShard(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	toDelete := a.abandon(longAgo, slcFolder+"A_ORPHAN")
	a.abandon(longAgo, slcFolder+"Z_KEEP")
	everything := a.dataKeys()
	bounds := []string{slcFolder + "B"}

	a.shards(3, "typo", inTurn, bounds, "--auto-purge", "--exclude", "Z_KEPE")
	require.Equal(t, everything, a.dataKeys())
	for _, shard := range a.shards(0, "right", inTurn, bounds, "--auto-purge", "--exclude", "datasets/slc/*/Z_*") {
		assert.Empty(t, shard.warnings())
	}
	assert.Equal(t, without(everything, toDelete), a.dataKeys())
}
