package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// TestPurge_NeverLosesLiveData purges random archives while publishers write, GRQ loses documents, requests fail and the process is killed.
func TestPurge_NeverLosesLiveData(t *testing.T) {
	t.Parallel()
	seeds := uint64(24)
	if more, err := strconv.ParseUint(os.Getenv("TEST_SEEDS"), 10, 64); err == nil {
		seeds = more
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newStorm(t, seed)
			before := s.dataKeys()
			outcome := s.rage()
			s.checkLiveData(outcome)
			s.checkJournal(before)
			s.checkReport(outcome)
			s.checkTrash(before)
			s.removeLeases()
			for _, folder := range s.whole {
				s.grq.Add(slcIndex, s.documentByID(folder))
			}
			// Half of the restores meet a purge as it was left, and half the work of two.
			if seed%4 >= 2 {
				s.checkConvergence()
			}
			s.checkRestore(before)
		})
	}
}

// storm is one random archive and all that befalls one purge of it.
type storm struct {
	*archive
	random  *rand.Rand
	live    []string
	orphans map[string][]string
	// whole are the live datasets with no sign of a killed upload, and indexed those of them that still have their documents.
	indexed, whole []string
	versioned      bool

	// mu makes requests take turns, so that each publisher acts between two of them.
	mu       sync.Mutex
	requests int
	killAt   int
	process  chan *process
	killed   bool
	// leased says that the purge has begun, so that a publisher may be inside the confirm window.
	leased      bool
	republished map[string]bool // by whether it was inside the window
}

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{
		archive: newArchive(t), random: rand.New(rand.NewPCG(seed, 1)),
		orphans: map[string][]string{}, republished: map[string]bool{}, process: make(chan *process, 1),
	}
	if s.versioned = seed%2 == 1; s.versioned {
		s.bucket.EnableVersioning()
	}
	// Names that extend each other, so that folders and locks interleave in a listing.
	folders := []string{slcFolder + "X"}
	for len(folders) < 30 {
		ends := []string{"-v2", ".zip", "0", "_1", " a", "%20", "é"}
		if folder := folders[s.random.IntN(len(folders))] + ends[s.random.IntN(len(ends))]; !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	s.random.Shuffle(len(folders), func(i, j int) { folders[i], folders[j] = folders[j], folders[i] })
	s.whole, s.indexed = folders[:15], slices.Clone(folders[:15])
	s.live = s.upload(longAgo, s.whole...)
	// Markers that prove nothing: one that its publisher failed to remove, and those of duplicate jobs.
	s.live = slices.Concat(s.live, s.put(longAgo, folders[0]+"/_publish.context.json", folders[1]+"/_publish.context.json"+osakaLock),
		s.put(longAgo/2, folders[2]+"/data.h5"+osakaLock))
	for _, folder := range s.whole {
		s.grq.AddUnrefreshed(slcIndex, s.documentByID(folder))
	}
	s.grq.Add(slcIndex)
	for range s.random.IntN(8) {
		s.loseDocument()
	}
	for _, folder := range folders[15:] {
		s.lay(folder)
	}
	return s
}

func (*storm) documentByID(folder string) testenv.Doc {
	return testenv.Doc{ID: folder[len(slcFolder):], Version: "v1"}
}

func (s *storm) loseDocument() {
	if len(s.indexed) > 0 {
		lost := s.random.IntN(len(s.indexed))
		s.grq.Delete(slcIndex, s.documentByID(s.indexed[lost]).ID)
		s.indexed = slices.Delete(s.indexed, lost, lost+1)
	}
}

func (s *storm) lay(folder string) {
	shapes := [][]string{
		{folder + osakaLock},
		append(filesOf(folder), folder+osakaLock),
		append(filesOf(folder), folder+"/sub/big.h5"+osakaLock, folder+"/_publish.context.json"),
		{folder + "/_publish.context.json", folder + "/data.h5"},
	}
	keys := s.put(longAgo, shapes[s.random.IntN(len(shapes))]...)
	switch s.random.IntN(5) {
	case 0:
		s.live = slices.Concat(s.live, keys, s.put(time.Hour, folder+"/fresh.h5"))
	case 1:
		s.live = append(s.live, keys...)
		s.grq.AddUnrefreshed("bulk", testenv.Doc{ID: folder[len(slcFolder):]})
	default:
		s.orphans[folder] = keys
	}
}

func (s *storm) rage() result {
	s.killAt = s.random.IntN(map[bool]int{true: 130, false: 230}[s.versioned]) // past the end of some runs
	s.onS3(func(call *testenv.Call) { s.disturb(call, true) })
	s.onGRQ(func(call *testenv.Call) { s.disturb(call, false) })
	defer s.direct()
	p := s.Start(s.command("run", "--auto-purge", "--json")...)
	s.process <- p
	outcome := p.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.killed = true // whatever is still queued in a proxy goes no further
	return outcome
}

func (s *storm) disturb(call *testenv.Call, isS3 bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; s.requests == s.killAt && !s.killed {
		if s.killed = true; s.random.IntN(2) == 0 {
			call.Forward()
		}
		(<-s.process).Signal(os.Kill)
	}
	if s.killed {
		call.Drop()
		return
	}
	s.leased = s.leased || isS3 && strings.HasPrefix(call.Key(), ".scrubber/leases/")
	if s.random.IntN(40) == 0 || deletes(call, "") && s.random.IntN(3) == 0 {
		folders := slices.Sorted(maps.Keys(s.orphans))
		s.republish(folders[s.random.IntN(len(folders))])
	}
	if s.random.IntN(12) == 0 {
		s.loseDocument()
	}
	switch dice := s.random.IntN(160); {
	case dice == 0:
		call.Forward()
		call.Drop()
	case dice == 1:
		call.Cut()
	case dice == 2:
		call.FailS3(http.StatusServiceUnavailable, "SlowDown")
	case dice == 3:
		call.FailS3(http.StatusForbidden, "AccessDenied")
	case dice < 26 && deletes(call, ""):
		failKeys(call, "AccessDenied")
	default:
		call.Forward()
	}
}

// republish does what a retried job does: it wipes the orphan, writes the dataset and indexes it.
func (s *storm) republish(folder string) {
	if _, done := s.republished[folder]; done {
		return
	}
	for _, key := range s.orphans[folder] {
		s.bucket.Delete(key)
	}
	s.upload(0, folder)
	s.grq.AddUnrefreshed("bulk", testenv.Doc{ID: folder[len(slcFolder):]})
	s.republished[folder] = s.leased
}

func (s *storm) checkLiveData(outcome result) {
	left := s.dataKeys()
	require.Subset(s.t, left, s.live, outcome)
	for folder, inWindow := range s.republished {
		if len(without(filesOf(folder), left)) == 0 {
			s.live = append(s.live, filesOf(folder)...)
			continue
		}
		require.True(s.t, inWindow, "%s was published before the purge began\n%s", folder, outcome)
		warnings := s.scan(0, nil).warnings()
		if outcome.Code != -1 {
			require.Equal(s.t, 1, outcome.Code, outcome)
			warnings = parseScan(s.t, outcome).warnings()
		}
		require.Regexp(s.t, regexp.QuoteMeta(folder)+": PUBLISHED WHILE|could not check that nobody published|has not finished|still lacks files", warnings)
		s.live = append(s.live, without(filesOf(folder), without(filesOf(folder), left))...)
	}
}

func (s *storm) checkJournal(before []string) {
	var accounted []string
	for _, key := range s.ownKeys("journals/") {
		var entry struct {
			Items []struct{ Objects []struct{ Key string } }
		}
		require.NoError(s.t, json.Unmarshal([]byte(s.bucket.Get(key)), &entry))
		for _, item := range entry.Items {
			for _, object := range item.Objects {
				accounted = append(accounted, object.Key)
			}
		}
	}
	for folder := range s.republished {
		accounted = append(accounted, s.orphans[folder]...)
	}
	require.Empty(s.t, without(without(before, s.dataKeys()), accounted), "deleted, but in no journal")
}

func (s *storm) checkReport(outcome result) {
	if outcome.Code == -1 {
		return
	}
	left := s.dataKeys()
	for _, f := range parseScan(s.t, outcome).Findings {
		keys, isOrphan := s.orphans[f.Path]
		if _, republished := s.republished[f.Path]; republished || !isOrphan {
			continue
		}
		switch gone := without(keys, left); f.Action {
		case "deleted":
			require.Equal(s.t, keys, gone, f.Path)
		case "failed":
			require.GreaterOrEqual(s.t, int64(len(gone)), f.DeletedObjects, f.Path)
		default:
			require.Empty(s.t, gone, f.Path)
		}
	}
}

// removed returns the keys that the purges took. A publisher has wiped those of the datasets that it wrote again.
func (s *storm) removed(before []string) []string {
	gone := without(before, s.dataKeys())
	for folder := range s.republished {
		gone = without(gone, s.orphans[folder])
	}
	return gone
}

func (s *storm) checkTrash(before []string) {
	if !s.versioned {
		require.Empty(s.t, without(s.removed(before), s.trashed()), "neither in their place nor in the trash")
	}
}

func (s *storm) checkRestore(before []string) {
	removed, left := s.removed(before), s.dataKeys()
	journals := map[string]bool{}
	for _, key := range s.ownKeys("journals/") {
		journals[path.Dir(key)] = true
	}
	for journal := range journals {
		s.Expect(0, "restore", s.bucket.URL()+"/"+journal, "--s3-endpoint", s.s3URL)
	}
	require.Subset(s.t, s.dataKeys(), left)
	for _, key := range removed {
		require.Equal(s.t, key, s.bucket.Get(key))
	}
	// Only what no purge had touched may go now.
	s.Expect(0, s.command("run", "--auto-purge")...)
	require.Subset(s.t, s.dataKeys(), slices.Concat(s.live, removed))
}

func (s *storm) checkConvergence() {
	s.scan(0, without(s.dataKeys(), s.live), "--auto-purge")
	// A put-back that failed waits for a person.
	for _, warning := range s.scan(0, nil, "--auto-purge").Plans[0].Warnings {
		require.Contains(s.t, warning, "was published while a purge deleted it")
		require.Contains(s.t, s.republished, strings.TrimSuffix(strings.Fields(warning)[0], ","))
	}
}
