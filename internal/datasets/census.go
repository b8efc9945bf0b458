package datasets

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// census is all that the guards need to know of a scope. Those of disjoint scopes add up.
type census struct {
	Days []dayCount `json:"days"`
	// UploadBytes are in stale uploads that nothing keeps.
	UploadBytes int64 `json:"upload_bytes"`
}

// dayCount counts the datasets of one cohort and upload day. Folders that hold only markers are left out.
type dayCount struct {
	Cohort cohort `json:"cohort"`
	Day    day    `json:"day"`

	Datasets int64 `json:"datasets"`
	// Backed leaves out those backed from above, which say nothing about what GRQ has lost.
	Backed          int64 `json:"backed"`
	BackedFromAbove int64 `json:"backed_from_above"`
	Unindexed       int64 `json:"unindexed"`
	// Abandoned would go. Candidates are the unindexed that would go if GRQ covers them.
	Abandoned  load `json:"abandoned"`
	Candidates load `json:"candidates"`
}

type load struct {
	Datasets int64 `json:"datasets"`
	Bytes    int64 `json:"bytes"`
}

func (l *load) add(other load) {
	l.Datasets += other.Datasets
	l.Bytes += other.Bytes
}

func (c *census) add(other census) {
	c.Days = append(c.Days, other.Days...)
	c.UploadBytes += other.UploadBytes
}

func (c census) backsAnything() bool {
	return slices.ContainsFunc(c.Days, func(d dayCount) bool { return d.Backed+d.BackedFromAbove > 0 })
}

// censusTaker builds a census one dataset at a time.
type censusTaker struct {
	census
	rows map[dayKey]int
}

type dayKey struct {
	cohort *cohort
	day    day
}

func (t *censusTaker) count(v verdict) {
	if !v.holdsData() {
		return
	}
	key := dayKey{v.cohort, v.uploaded()}
	row, known := t.rows[key]
	if !known {
		row, t.rows[key] = len(t.Days), len(t.Days)
		t.Days = append(t.Days, dayCount{Cohort: *v.cohort, Day: key.day})
	}
	counts, doomed := &t.Days[row], load{}
	if v.keptBy == "" {
		doomed = load{1, v.bytes}
	}
	counts.Datasets++
	switch {
	case v.backing == backedFromAbove:
		counts.BackedFromAbove++
	case v.backing != unbacked:
		counts.Backed++
	case v.class == Abandoned:
		counts.Abandoned.add(doomed)
	case v.class == Unindexed:
		counts.Unindexed++
		counts.Candidates.add(doomed)
	}
}

// A few orphans are normal. More than this in a day or month looks like lost documents.
const (
	fewOrphans     = 5
	fewOrphanShare = 0.05
)

// coverage says where GRQ's silence can be believed. An expired or lost index looks just like orphans,
// so an unindexed dataset is compared with its neighbours in time.
type coverage struct {
	firstBacked map[cohort]day
	periods     map[period]*contest
}

type period struct {
	cohort cohort
	// name is a day or a month.
	name string
}

type contest struct{ backed, unindexed int64 }

func newCoverage(c census) coverage {
	cover := coverage{firstBacked: map[cohort]day{}, periods: map[period]*contest{}}
	for _, row := range c.Days {
		if first, known := cover.firstBacked[row.Cohort]; row.Backed > 0 && (!known || row.Day < first) {
			cover.firstBacked[row.Cohort] = row.Day
		}
		for _, name := range []string{row.Day.String(), row.Day.month()} {
			key := period{row.Cohort, name}
			if cover.periods[key] == nil {
				cover.periods[key] = &contest{}
			}
			cover.periods[key].backed += row.Backed
			cover.periods[key].unindexed += row.Unindexed
		}
	}
	return cover
}

// gap returns why GRQ does not cover a cohort's upload day, or "" if it does.
func (c coverage) gap(of cohort, uploaded day) string {
	name := strings.TrimSpace(of.Type + " " + of.Version)
	first, anyBacked := c.firstBacked[of]
	month, sameDay := c.periods[period{of, uploaded.month()}], c.periods[period{of, uploaded.String()}]
	switch {
	case !anyBacked:
		return fmt.Sprintf("GRQ backs no %s dataset", name)
	case first > uploaded:
		return fmt.Sprintf("GRQ backs no %s dataset uploaded before %s", name, first)
	case sameDay == nil:
		return fmt.Sprintf("the %s datasets changed while they were counted", name)
	case month.backed <= month.unindexed,
		month.unindexed > fewOrphans && float64(month.unindexed) > fewOrphanShare*float64(month.backed+month.unindexed):
		return month.describe(name, "in "+uploaded.month())
	case sameDay.unindexed > fewOrphans && sameDay.unindexed >= sameDay.backed:
		return sameDay.describe(name, "on "+uploaded.String())
	}
	return ""
}

func (c contest) describe(name, when string) string {
	return fmt.Sprintf("GRQ lacks %d of the %d %s datasets uploaded %s", c.unindexed, c.backed+c.unindexed, name, when)
}

// Trust is the operator's word that GRQ is complete for a dataset type, or for one upload month of it.
type Trust struct {
	Type, Month string
}

// ParseTrust reads TYPE or TYPE:YYYY-MM.
func ParseTrust(text string) (Trust, error) {
	datasetType, month, hasMonth := strings.Cut(strings.TrimSpace(text), ":")
	if _, err := time.Parse(monthLayout, month); datasetType == "" || hasMonth && err != nil {
		return Trust{}, fmt.Errorf("--unsafe-trust-grq %q: write TYPE or TYPE:YYYY-MM, such as slc:2024-06", text)
	}
	return Trust{datasetType, month}, nil
}

func (o Options) trusts(datasetType string, uploaded day) bool {
	return slices.ContainsFunc(o.Trust, func(t Trust) bool {
		return t.Type == datasetType && (t.Month == "" || t.Month == uploaded.month())
	})
}
