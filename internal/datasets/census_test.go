package datasets

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCoverage_Thresholds(t *testing.T) {
	slc := cohort{Type: "slc", Version: "v1"}
	const first, judged, nextMonth = day(0), day(10), day(40)
	on := func(d day, backed, unindexed int64) dayCount {
		return dayCount{Cohort: slc, Day: d, Backed: backed, Unindexed: unindexed}
	}
	for name, c := range map[string]struct {
		days []dayCount
		gap  string
	}{
		"backed on the same day":        {[]dayCount{on(judged, 2, 1)}, ""},
		"backed only later":             {[]dayCount{on(judged, 0, 1), on(judged+1, 9, 0)}, "before 1970-01-12"},
		"backed only from above":        {[]dayCount{{Cohort: slc, Day: judged, BackedFromAbove: 9, Unindexed: 1}}, "backs no slc v1 dataset"},
		"another version does not help": {[]dayCount{on(judged, 0, 1), {Cohort: cohort{Type: "slc", Version: "v2"}, Backed: 9}}, "backs no slc v1 dataset"},
		"a tie in the month":            {[]dayCount{on(first, 1, 0), on(judged, 0, 1), on(nextMonth, 99, 0)}, "1 of the 2"},
		"five in the month":             {[]dayCount{on(first, 6, 0), on(judged, 0, 5)}, ""},
		"six, just over five percent":   {[]dayCount{on(first, 113, 3), on(judged, 0, 3)}, "6 of the 119"},
		"six, five percent":             {[]dayCount{on(first, 114, 3), on(judged, 0, 3)}, ""},
		"six in a day, tied":            {[]dayCount{on(first, 200, 0), on(judged, 6, 6)}, "on 1970-01-11"},
		"six in a day, outnumbered":     {[]dayCount{on(first, 200, 0), on(judged, 7, 6)}, ""},
		"shards add up":                 {[]dayCount{on(first, 200, 0), on(judged, 0, 3), on(judged, 0, 3)}, "6 of the 6"},
	} {
		gap := newCoverage(census{Days: c.days}).gap(slc, judged)
		assert.Equal(t, c.gap == "", gap == "", "%s: %s", name, gap)
		assert.Contains(t, gap, c.gap, name)
	}
}

func TestLimits_TheShareIsPerType(t *testing.T) {
	limits := Limits{MaxShare: 0.1}
	assert.Empty(t, limits.refusals(Totals{Types: map[string]TypeTotals{"few": {20, 20}, "a tenth": {210, 21}}}))
	assert.Len(t, limits.refusals(Totals{Types: map[string]TypeTotals{"over": {209, 21}, "huge": {1e6, 0}}}), 1)
}
