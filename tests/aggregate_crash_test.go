package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
	"scrubber/internal/testenv"
	"scrubber/internal/testenv/tables"
)

// mergeFixture is a state's table and a county's table to merge into it. The county's rows sort first,
// so the merge renumbers all other rows.
type mergeFixture struct {
	*rollUpShell
	state, county string
	// old and merged are the state's rows before and after the merge. added are the county's rows.
	old, merged, added []string
}

func newMergeFixture(r *rollUpShell, rows int) *mergeFixture {
	m := &mergeFixture{rollUpShell: r, state: tables.Unit("US-VT"), county: tables.Unit("US-VT-AD")}
	for i := 1; i <= rows; i++ {
		m.added = append(m.added, fmt.Sprintf("US-VT-AD,a%06d,%d", i, i))
		m.old = append(m.old, fmt.Sprintf("US-VT-ES,e%06d,%d", i, rows+i))
	}
	m.merged = slices.Concat(m.added, m.old)
	m.reset()
	return m
}

func (m *mergeFixture) reset() {
	for key, rows := range map[string][]string{m.state: m.old, m.county: m.added} {
		tables.Table{Columns: "admin3_id,id,geometry:square", Rows: rows, Index: "id"}.PutSplit(m.t, m.store, key)
	}
}

func (m *mergeFixture) command() []string {
	return m.with("aggregate", "files", tables.Parcels, "--auto-purge")
}

// read returns a table's rows, with the columns in one order whether it is combined or split.
func (m *mergeFixture) read(key string) []string {
	lines := tables.Read(m.t, m.store, key)
	if lines[0] == "admin3_id,geometry,id" {
		for i, line := range lines {
			cells := strings.Split(line, ",")
			lines[i] = cells[0] + "," + cells[2] + "," + cells[1]
		}
	}
	return lines[1:]
}

// check requires that every row is still there with its own geometry, and that the next run finishes the job.
func (m *mergeFixture) check() (wasMerged bool) {
	state := m.read(m.state)
	wasMerged = slices.Equal(state, m.merged)
	require.True(m.t, wasMerged || slices.Equal(state, m.old), "the table is neither the old one nor the new")
	if !wasMerged || slices.Contains(m.keys(), m.county) {
		require.True(m.t, slices.Equal(m.read(m.county), m.added), "the original is damaged")
	}

	m.store.Delete(m.t.Context(), []string{".openplaces.US-VT.lock"})
	m.Expect(0, m.command()...)
	require.True(m.t, slices.Equal(m.read(m.state), m.merged))
	require.NotContains(m.t, tables.ReadFile(m.t, m.store, m.state).Columns, "geometry")
	// The county's sidecar may be left over. That is harmless, since it is never read without its table.
	require.Equal(m.t, []string{m.state, tables.Sidecar(m.state)},
		slices.DeleteFunc(m.keys(), func(key string) bool { return key == tables.Sidecar(m.county) }))
	return wasMerged
}

func TestAggregate_KilledBeforeEachWriteOnS3(t *testing.T) {
	bucket := testenv.NewBucket(t)
	m := newMergeFixture(newRollUpShell(t, bucket.URL(), bucket.Endpoint), 5)
	var merged []bool
	for writes := range int32(5) {
		m.reset()
		var changes atomic.Int32
		killer := newKillSwitch()
		proxy := testenv.NewProxy(t, bucket.Endpoint, func(call *testenv.Call) {
			writesData := call.Operation() == "PutObject" && strings.HasPrefix(call.Key(), "data/")
			if (writesData || call.Operation() == "DeleteObjects") && changes.Add(1) > writes {
				killer.kill()
			}
			killer.forward(call)
		})
		require.Equal(t, -1, killer.run(m.shell, append(m.command(), "--s3-endpoint", proxy.URL)...).Code)
		merged = append(merged, m.check())
	}
	assert.Equal(t, []bool{false, true, true, true, true}, merged)
}

func TestAggregate_KilledAtRandomOnDisk(t *testing.T) {
	m := newMergeFixture(newRollUpShell(t, t.TempDir(), ""), 5000)
	random := rand.New(rand.NewPCG(7, 7))
	folder := filepath.Dir(filepath.Join(m.store.URL(), m.state))
	for round := range 10 {
		m.reset()
		before, err := m.store.Stat(t.Context(), m.state)
		require.NoError(t, err)
		// Starting up takes most of the time, so the random delay begins at the first temporary file or change to the table.
		// The test passes for any delay.
		begun := func() bool {
			now, _ := m.store.Stat(t.Context(), m.state)
			entries, _ := os.ReadDir(folder)
			return now != before || round%2 == 0 && len(entries) > 2
		}
		p := m.Start(m.command()...)
		require.Eventually(t, begun, waitLimit, 100*time.Microsecond)
		time.Sleep(time.Duration(random.IntN(1+round*round*300)) * time.Microsecond)
		p.Signal(os.Kill)
		p.Wait()
		m.check()
	}
}

func TestAggregate_FullDiskLeavesTheOldState(t *testing.T) {
	m := newMergeFixture(newRollUpShell(t, t.TempDir(), ""), 20_000)
	before, err := store.All(t.Context(), m.store, "data/")
	require.NoError(t, err)
	// Without an index nothing is sorted, so that the limit hits the output and not a temporary file.
	for _, sorted := range []bool{true, false} {
		if !sorted {
			tables.Table{Columns: "admin3_id,id,geometry:square", Rows: m.old}.PutSplit(t, m.store, m.state)
			tables.Table{Columns: "admin3_id,id,geometry:square", Rows: m.added}.PutSplit(t, m.store, m.county)
			before, err = store.All(t.Context(), m.store, "data/")
			require.NoError(t, err)
		}
		limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f 200 && exec "$@"`, "sh", m.program}, m.command()...)...)
		limited.Dir = m.Dir
		limited.Env = testenv.Environ(m.Home)
		output, _ := limited.CombinedOutput()

		assert.Equal(t, 1, limited.ProcessState.ExitCode())
		assert.Contains(t, string(output), "file too large")
		assert.Equal(t, sorted, strings.Contains(string(output), "TMPDIR"), "%s", output)
		after, err := store.All(t.Context(), m.store, "data/")
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
}
