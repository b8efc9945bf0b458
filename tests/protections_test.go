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

// stageAtWork is a stage with at least two rows to delete.
type stageAtWork struct {
	*shell
	command []string
	keys    func() []string
	// rewrite gives a key another time, and leaves it old.
	rewrite func(key string)
	// dropsTable says that its files go all together or not at all, as far as their age goes.
	dropsTable bool
}

func rewriteIn(bucket *testenv.Bucket) func(string) {
	return func(key string) { bucket.Put(key, bucket.Get(key), 45*oneDay) }
}

func recipeStage(command string) func(*testing.T) stageAtWork {
	return func(t *testing.T) stageAtWork {
		p := newRecipeProject(t, true)
		return stageAtWork{shell: p.shell, command: append(strings.Fields(command), p.where...), keys: p.files, rewrite: rewriteIn(p.bucket)}
	}
}

func rollUpStage(inputs []string, command ...string) func(*testing.T) stageAtWork {
	return func(t *testing.T) stageAtWork {
		root := t.TempDir()
		r := newRollUps(t, root, "")
		for _, key := range inputs {
			tables.Table{Columns: "id", Rows: []string{path.Base(key)}}.Put(t, r.store, key)
		}
		return stageAtWork{shell: r.shell, command: r.with(command...), keys: r.keys, rewrite: func(key string) {
			require.NoError(t, os.Chtimes(filepath.Join(root, key), time.Time{}, time.Now().Add(-oneDay)))
		}}
	}
}

func icebergStage(command string, resumed bool) func(*testing.T) stageAtWork {
	return func(t *testing.T) stageAtWork {
		l := newLakeShell(t)
		table := l.NewTable("shop.orders", "t", 2, 2)
		args := []string{command, "shop.orders"}
		if command == "orphans" {
			l.Put("t/data/day=1/first.parquet", "x", icebergenv.Old)
			l.Put("t/data/day=2/second.parquet", "x", icebergenv.Old)
		}
		if resumed {
			l.endpoint = testenv.NewProxy(t, l.Bucket.Endpoint, func(call *testenv.Call) {
				if deletes(call, "t/") {
					call.FailS3(http.StatusForbidden, "AccessDenied")
				}
			}).URL
			l.iceberg(1, "drop", "shop.orders", "--auto-purge", "--trash-for", "0s")
			l.endpoint, args = l.Bucket.Endpoint, append(args, "--resume", table.Location)
		}
		return stageAtWork{shell: l.shell, command: l.arguments(args), keys: l.Keys, rewrite: rewriteIn(l.Bucket), dropsTable: command == "drop"}
	}
}

var stagesAtWork = map[string]func(*testing.T) stageAtWork{
	"datasets": func(t *testing.T) stageAtWork {
		a := newHealthyArchive(t)
		a.abandon(longAgo, slcFolder+"FIRST", slcFolder+"SECOND")
		rewrite := func(folder string) { rewriteIn(a.bucket)(folder + "/data.h5") }
		return stageAtWork{shell: a.shell, command: a.command("run"), keys: a.dataKeys, rewrite: rewrite}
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

// survivors is which of the rows that a dry run lists must stay.
type survivors int

const (
	noRow survivors = iota
	firstRow
	everyRow
)

// protection is a setting and its effect. In a flag or a variable, FIRST stands for a glob that reaches the first row across folders.
type protection struct {
	flags, variable string
	stay            survivors
	code, dropCode  int
	says            string
	rewritesFirst   bool
}

var protections = map[string]protection{
	"none":                     {},
	"exclude":                  {flags: "--exclude FIRST", stay: firstRow, says: "matches an --exclude glob"},
	"exclude in a variable":    {variable: "SCRUBBER_EXCLUDE=FIRST", stay: firstRow, says: "matches an --exclude glob"},
	"mistyped exclude":         {flags: "--exclude FIRST --exclude FIRST.typo", stay: everyRow, code: 3, dropCode: 3, says: "matches nothing"},
	"idle glob in a variable":  {variable: "SCRUBBER_EXCLUDE=FIRST.typo", says: "matches nothing"},
	"empty exclude":            {flags: "--exclude=", stay: everyRow, code: 2, dropCode: 2},
	"min-age":                  {flags: "--min-age 9999d", stay: everyRow, dropCode: 3, says: "--min-age"},
	"min-age in a variable":    {variable: "SCRUBBER_MIN_AGE=9999d", stay: everyRow, dropCode: 3, says: "--min-age"},
	"cap":                      {flags: "--max-delete-bytes 1", stay: everyRow, code: 3, dropCode: 3, says: "more than --max-delete-bytes"},
	"cap that is not reached":  {flags: "--max-delete-bytes 1GB"},
	"changed since the review": {rewritesFirst: true, stay: firstRow},
}

func TestEveryProtectionHoldsInEveryStage(t *testing.T) {
	t.Parallel()
	for stage, setUp := range stagesAtWork {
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

func (p protection) check(t *testing.T, s stageAtWork, throughApply bool) {
	dryRun := parseScan(t, s.Expect(0, append(s.command, "--json")...))
	rows := dryRun.filesToDelete()
	require.Greater(t, len(rows), 1)
	if p.rewritesFirst {
		s.rewrite(rows[0])
	}
	top, _, _ := strings.Cut(rows[0], "/")
	spell := strings.NewReplacer("FIRST", top+"/*"+path.Base(rows[0])).Replace
	args := s.command
	if throughApply {
		args = []string{"apply", dryRun.Reports[0].Dir}
	}
	s.Env = append(s.Env, strings.Fields(spell(p.variable))...)
	code := p.code
	if s.dropsTable {
		code = p.dropCode
	}
	before := s.keys()

	output := s.Expect(code, slices.Concat(args, strings.Fields(spell(p.flags)), []string{"--auto-purge"})...).Stdout

	assert.Contains(t, output, p.says)
	victims := map[survivors][]string{noRow: rows, firstRow: rows[1:]}[p.stay]
	after := s.keys()
	for _, key := range before {
		assert.Equal(t, !belongsToAny(key, victims), slices.Contains(after, key), "whether %s is left\n%s", key, output)
	}
}

// filesToDelete returns the paths of the would_delete rows, without that of a table.
func (s scanned) filesToDelete() (paths []string) {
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
	victims := a.abandon(longAgo, slcFolder+"ORPHAN")
	p := &recipeProject{shell: a.shell}
	_, _, err := sandbox.WriteRecipeProject(a.Dir)
	require.NoError(t, err)
	config := a.Write("scrubber.yaml", "recipes: {root: root, recipes: recipes}\ncompact: {delete: heap}\n")
	files := p.files()
	var total int64
	for _, row := range a.scan(0, nil, "--config", config).Findings {
		if row.Action == finding.WouldDelete {
			total += row.Bytes
		}
	}
	purge := func(code int, victims []string, flags ...string) {
		a.scan(code, victims, append(flags, "--config", config, "--auto-purge")...)
	}

	purge(3, nil, "--max-delete-bytes", strconv.FormatInt(total-1, 10))
	purge(3, nil, "--exclude", "*.gpgk")
	require.Equal(t, files, p.files())

	// One glob matches only healthy datasets, and the other only recipe files.
	purge(0, victims, "--exclude", "GOOD_*", "--exclude", "*.gpkg")
	a.abandon(longAgo, slcFolder+"ORPHAN")
	purge(0, victims, "--min-age", "2d", "--exclude", "*.gpkg", "--max-delete", "1")
	purge(0, nil, "--min-age", "50d")
	require.Equal(t, files, p.files())
	purge(0, nil, "--min-age", "0s", "--unsafe-allow-recent")
	assert.Equal(t, []string{oldScratch}, without(files, p.files()), "the young heap file keeps its stage's own age")
}

func TestShards_PoolWhatTheGlobsMatch(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	victims := a.abandon(longAgo, slcFolder+"A_ORPHAN")
	a.abandon(longAgo, slcFolder+"Z_KEEP")
	everything, bounds := a.dataKeys(), []string{slcFolder + "B"}

	a.shards(3, "typo", false, bounds, "--auto-purge", "--exclude", "Z_KEPE")
	require.Equal(t, everything, a.dataKeys())
	for _, shard := range a.shards(0, "right", false, bounds, "--auto-purge", "--exclude", "datasets/slc/*/Z_*") {
		assert.Empty(t, shard.warnings())
	}
	assert.Equal(t, without(everything, victims), a.dataKeys())
}
