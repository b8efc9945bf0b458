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

// remerge is a state file and a county's new file, whose rows sort first and so renumber all the others.
type remerge struct {
	*rollUps
	state, county string
	// old and merged are the state's rows before and after, and added the county's.
	old, merged, added []string
}

func newRemerge(r *rollUps, rows int) *remerge {
	m := &remerge{rollUps: r, state: tables.Unit("US-VT"), county: tables.Unit("US-VT-AD")}
	for i := 1; i <= rows; i++ {
		m.added, m.old = append(m.added, fmt.Sprintf("US-VT-AD,a%06d,%d", i, i)), append(m.old, fmt.Sprintf("US-VT-ES,e%06d,%d", i, rows+i))
	}
	m.merged = slices.Concat(m.added, m.old)
	m.reset()
	return m
}

func (m *remerge) reset() {
	for key, rows := range map[string][]string{m.state: m.old, m.county: m.added} {
		tables.Table{Columns: "admin3_id,id,geometry:square", Rows: rows, Index: "id"}.PutSplit(m.t, m.store, key)
	}
}

func (m *remerge) command() []string {
	return m.with("aggregate", "files", tables.Parcels, "--auto-purge")
}

// read returns a table's rows, with the columns in one order whether it is combined or split.
func (m *remerge) read(key string) []string {
	lines := tables.Read(m.t, m.store, key)
	if lines[0] == "admin3_id,geometry,id" {
		for i, line := range lines {
			cells := strings.Split(line, ",")
			lines[i] = cells[0] + "," + cells[2] + "," + cells[1]
		}
	}
	return lines[1:]
}

// check demands that every row is there with its own geometry, and that the next run finishes the job.
func (m *remerge) check() (wasMerged bool) {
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
	// A sidecar whose table is gone is never read.
	require.Equal(m.t, []string{m.state, tables.Sidecar(m.state)},
		slices.DeleteFunc(m.keys(), func(key string) bool { return key == tables.Sidecar(m.county) }))
	return wasMerged
}

func TestAggregate_KilledBeforeEachWriteOnS3(t *testing.T) {
	bucket := testenv.NewBucket(t)
	m := newRemerge(newRollUps(t, bucket.URL(), bucket.Endpoint), 5)
	var writesLeft atomic.Int32
	running := make(chan *process, 1)
	proxy := testenv.NewProxy(t, bucket.Endpoint, func(call *testenv.Call) {
		changesData := call.Operation() == "DeleteObjects" || call.Operation() == "PutObject" && strings.HasPrefix(call.Key(), "data/")
		if changesData && writesLeft.Add(-1) == -1 {
			(<-running).Signal(os.Kill)
			call.Drop()
		}
	})
	var merged []bool
	for writes := range int32(5) {
		m.reset()
		writesLeft.Store(writes)
		p := m.Start(append(m.command(), "--s3-endpoint", proxy.URL)...)
		running <- p
		require.Equal(t, -1, p.Wait().Code)
		merged = append(merged, m.check())
	}
	assert.Equal(t, []bool{false, true, true, true, true}, merged)
}

func TestAggregate_KilledAtRandomOnDisk(t *testing.T) {
	m := newRemerge(newRollUps(t, t.TempDir(), ""), 5000)
	random := rand.New(rand.NewPCG(7, 7))
	folder := filepath.Dir(filepath.Join(m.store.URL(), m.state))
	for round := range 10 {
		m.reset()
		before, err := m.store.Stat(t.Context(), m.state)
		require.NoError(t, err)
		// Starting up takes most of the time, so count from the first draft, or from the first change to the table.
		begun := func() bool {
			now, _ := m.store.Stat(t.Context(), m.state)
			entries, _ := os.ReadDir(folder)
			return now != before || round%2 == 0 && len(entries) > 2
		}
		p := m.Start(m.command()...)
		require.Eventually(t, begun, patience, 100*time.Microsecond)
		time.Sleep(time.Duration(random.IntN(1+round*round*300)) * time.Microsecond)
		p.Signal(os.Kill)
		p.Wait()
		m.check()
	}
}

func TestAggregate_FullDiskLeavesTheOldState(t *testing.T) {
	program, err := binary()
	require.NoError(t, err)
	m := newRemerge(newRollUps(t, t.TempDir(), ""), 20_000)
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
		limited := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -f 200 && exec "$@"`, "sh", program}, m.command()...)...)
		limited.Dir, limited.Env = m.Dir, testenv.Environ(m.Home)
		output, _ := limited.CombinedOutput()

		assert.Equal(t, 1, limited.ProcessState.ExitCode())
		assert.Contains(t, string(output), "file too large")
		assert.Equal(t, sorted, strings.Contains(string(output), "TMPDIR"), "%s", output)
		after, err := store.All(t.Context(), m.store, "data/")
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
}
