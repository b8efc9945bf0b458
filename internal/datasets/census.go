package datasets

import (
	"slices"

	"scrubber/finding"
)

// census is all that the guards need to know of a scope. Those of disjoint scopes add up.
type census struct {
	Days []dayCount `json:"days"`
	// UploadBytes are in stale uploads that nothing keeps.
	UploadBytes int64 `json:"upload_bytes"`
}

// dayCount counts the datasets of one cohort, upload day and month in the path. Folders that hold no data are left out.
type dayCount struct {
	Cohort    cohort `json:"cohort"`
	Day       day    `json:"day"`
	PathMonth string `json:"path_month,omitempty"`

	Datasets int64 `json:"datasets"`
	// Backed have a document of their own, and BackedSpans are their upload times.
	Backed      int64  `json:"backed"`
	BackedSpans []span `json:"backed_spans,omitempty"`
	// BackedByOthers say nothing about what GRQ has lost.
	BackedByOthers int64 `json:"backed_by_others"`
	// Abandoned would go.
	Abandoned finding.Volume     `json:"abandoned"`
	Unindexed []unindexedDataset `json:"unindexed,omitempty"`
	// InFlight are the upload times of those that have no document and are too young to judge.
	InFlight []int64 `json:"in_flight,omitempty"`
}

type unindexedDataset struct {
	Uploaded int64 `json:"uploaded"`
	// Candidate is what goes after a review if GRQ covers it: nothing, if something else keeps it.
	Candidate finding.Volume `json:"candidate"`
}

func (c *dayCount) hasCandidates() bool {
	return slices.ContainsFunc(c.Unindexed, func(d unindexedDataset) bool { return d.Candidate.Datasets > 0 })
}

func (c *dayCount) addBacked(uploaded int64) {
	c.Backed++
	for i := range c.BackedSpans {
		if c.BackedSpans[i].join(span{uploaded, uploaded}) {
			return
		}
	}
	c.BackedSpans = append(c.BackedSpans, span{uploaded, uploaded})
}

func (c *census) add(other census) {
	c.Days = append(c.Days, other.Days...)
	c.UploadBytes += other.UploadBytes
}

func (c census) backsAnything() bool {
	return slices.ContainsFunc(c.Days, func(d dayCount) bool { return d.Backed+d.BackedByOthers > 0 })
}

// censusTaker builds a census one dataset at a time.
type censusTaker struct {
	census
	rows map[dayKey]int
	// Datasets come in runs with one parent folder, and so with one month in their path.
	lastParent, lastMonth string
}

func newCensusTaker() *censusTaker { return &censusTaker{rows: map[dayKey]int{}} }

type dayKey struct {
	cohort    *cohort
	day       day
	pathMonth string
}

func (t *censusTaker) count(v verdict) {
	if !v.holdsData() {
		return
	}
	if parent := dirOf(v.folder); parent != t.lastParent {
		t.lastParent, t.lastMonth = parent, v.pathMonth()
	}
	key := dayKey{v.cohort, v.uploaded(), t.lastMonth}
	row, known := t.rows[key]
	if !known {
		row, t.rows[key] = len(t.Days), len(t.Days)
		t.Days = append(t.Days, dayCount{Cohort: *v.cohort, Day: key.day, PathMonth: key.pathMonth})
	}
	counts, doomed := &t.Days[row], finding.Volume{}
	if v.keptBy == "" {
		doomed = finding.Volume{Datasets: 1, Bytes: v.bytes}
	}
	counts.Datasets++
	switch {
	case v.backing >= backedByID:
		counts.addBacked(v.oldest)
	case v.backing != unbacked:
		counts.BackedByOthers++
	case v.class == Abandoned:
		counts.Abandoned = counts.Abandoned.Plus(doomed)
	case v.class == Unindexed:
		counts.Unindexed = append(counts.Unindexed, unindexedDataset{v.oldest, doomed})
	case v.class == InFlight:
		counts.InFlight = append(counts.InFlight, v.oldest)
	}
}
