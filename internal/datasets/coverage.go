package datasets

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strings"

	"scrubber/finding"
)

const (
	// A few orphans are normal. More than this in a day or month looks like lost documents.
	fewOrphans     = 5
	fewOrphanShare = 0.05
	// holeSize is the number of unindexed datasets, with no backed one among them, that looks like lost documents.
	holeSize = 3
	// leastGap is the shortest time between two backed uploads that can be a hole.
	leastGap = 2 * secondsPerHour
	// longestLead is how much newer than every backed dataset an orphan may be.
	longestLead = secondsPerHour
)

// span is a time in which backed uploads follow each other by less than leastGap.
type span struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// join widens s to hold other, unless a gap lies between them.
func (s *span) join(other span) bool {
	if other.First-s.Last >= leastGap || s.First-other.Last >= leastGap {
		return false
	}
	s.First, s.Last = min(s.First, other.First), max(s.Last, other.Last)
	return true
}

// coverage says where GRQ's silence can be believed. An expired or lost index looks just like orphans,
// so an unindexed dataset is compared with the others of its cohort.
type coverage map[cohort]*timeline

// timeline is one cohort's uploads.
type timeline struct {
	name string
	// backed and unbacked are in order of time. A hole of last night lies partly among the datasets that are still in flight.
	backed   []span
	unbacked []int64
	// periods are named by an upload day or month, and pathMonths by the month in a path.
	periods, pathMonths map[string]contest
}

type contest struct{ backed, unindexed int64 }

func (c contest) plus(row dayCount) contest {
	return contest{c.backed + row.Backed, c.unindexed + int64(len(row.Unindexed))}
}

func newCoverage(c census) coverage {
	cover := coverage{}
	for _, row := range c.Days {
		if cover[row.Cohort] == nil {
			cover[row.Cohort] = newTimeline(row.Cohort)
		}
		cover[row.Cohort].add(row)
	}
	for _, t := range cover {
		slices.Sort(t.unbacked)
		t.backed = joinSpans(t.backed)
	}
	return cover
}

func newTimeline(of cohort) *timeline {
	return &timeline{name: strings.TrimSpace(of.Type + " " + of.Version), periods: map[string]contest{}, pathMonths: map[string]contest{}}
}

func (t *timeline) add(row dayCount) {
	t.backed = append(t.backed, row.BackedSpans...)
	t.unbacked = append(t.unbacked, row.InFlight...)
	for _, d := range row.Unindexed {
		t.unbacked = append(t.unbacked, d.Uploaded)
	}
	for _, period := range []string{row.Day.String(), row.Day.month()} {
		t.periods[period] = t.periods[period].plus(row)
	}
	if row.PathMonth != "" {
		t.pathMonths[row.PathMonth] = t.pathMonths[row.PathMonth].plus(row)
	}
}

func joinSpans(spans []span) (joined []span) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.First, b.First) })
	for _, next := range spans {
		if len(joined) == 0 || !joined[len(joined)-1].join(next) {
			joined = append(joined, next)
		}
	}
	return joined
}

// uncovered returns why an unindexed dataset must stay even after a review, or "".
func (o Options) uncovered(cover coverage, of cohort, uploaded int64, pathMonth string) string {
	if o.trusts(of.Type, dayOf(uploaded)) {
		return ""
	}
	doubt := cover.doubt(of, uploaded, pathMonth)
	if doubt == "" {
		return ""
	}
	return fmt.Sprintf("%s, so their documents may be lost rather than never written. Restore the index, or if GRQ is right pass --unsafe-trust-grq %s:%s",
		doubt, of.Type, dayOf(uploaded).month())
}

// reviewable sums the unindexed datasets of a row that go if a person applies the report.
func (o Options) reviewable(cover coverage, row dayCount) (sum finding.Volume) {
	for _, d := range row.Unindexed {
		if d.Candidate.Datasets > 0 && o.uncovered(cover, row.Cohort, d.Uploaded, row.PathMonth) == "" {
			sum = sum.Plus(d.Candidate)
		}
	}
	return sum
}

// doubt returns why GRQ does not cover an unindexed dataset, or "" if it does.
func (c coverage) doubt(of cohort, uploaded int64, pathMonth string) string {
	t := c[of]
	if t == nil || len(t.backed) == 0 {
		return fmt.Sprintf("GRQ backs no %s dataset", newTimeline(of).name)
	}
	return cmp.Or(t.outnumbered(dayOf(uploaded)), t.hole(uploaded, pathMonth))
}

func (t *timeline) outnumbered(uploaded day) string {
	first, month, sameDay := dayOf(t.backed[0].First), t.periods[uploaded.month()], t.periods[uploaded.String()]
	switch {
	case first > uploaded:
		return fmt.Sprintf("GRQ backs no %s dataset uploaded before %s", t.name, first)
	case sameDay.unindexed == 0:
		return fmt.Sprintf("the %s datasets changed while they were counted", t.name)
	case month.backed <= month.unindexed,
		month.unindexed > fewOrphans && float64(month.unindexed) > fewOrphanShare*float64(month.backed+month.unindexed):
		return month.describe(t.name, "uploaded in "+uploaded.month())
	case sameDay.unindexed > fewOrphans && sameDay.unindexed >= sameDay.backed:
		return sameDay.describe(t.name, "uploaded on "+uploaded.String())
	}
	return ""
}

// hole finds what a restore from a snapshot, a stalled indexer or an expired index leaves, however few datasets it holds.
func (t *timeline) hole(uploaded int64, pathMonth string) string {
	if last := t.backed[len(t.backed)-1].Last; uploaded > last+longestLead {
		return fmt.Sprintf("GRQ backs no %s dataset uploaded after %s", t.name, stamp(last))
	}
	next := sort.Search(len(t.backed), func(i int) bool { return t.backed[i].Last >= uploaded })
	if next > 0 && next < len(t.backed) && uploaded < t.backed[next].First {
		after, before := t.backed[next-1].Last, t.backed[next].First
		start, _ := slices.BinarySearch(t.unbacked, after+1)
		end, _ := slices.BinarySearch(t.unbacked, before)
		if inGap := (contest{unindexed: int64(end - start)}); inGap.unindexed >= holeSize {
			return inGap.describe(t.name, "uploaded between "+stamp(after)+" and "+stamp(before))
		}
	}
	if month := t.pathMonths[pathMonth]; month.backed == 0 && month.unindexed >= holeSize {
		return month.describe(t.name, "with "+pathMonth+" in their path")
	}
	return ""
}

func (c contest) describe(name, which string) string {
	return fmt.Sprintf("GRQ lacks %d of the %d %s datasets %s", c.unindexed, c.backed+c.unindexed, name, which)
}

// dateInPath goes by the folders and not by the layout, whose variables may have any name.
var dateInPath = regexp.MustCompile(`(?:^|/)(?:\w+=)?((?:19|20)\d\d)[/_.-]?(?:\w+=)?(0[1-9]|1[0-2])(?:[_.-]?\d\d)?/`)

// pathMonth returns the year and month in the folders above a dataset, as YYYY-MM, or "".
func (d *dataset) pathMonth() string {
	date := dateInPath.FindStringSubmatch(strings.TrimPrefix(dirOf(d.folder), d.cohort.Prefix))
	if date == nil {
		return ""
	}
	return date[1] + "-" + date[2]
}
