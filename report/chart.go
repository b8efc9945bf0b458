package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"scrubber/finding"
	"scrubber/internal/display"
)

const (
	minBars    = 12
	maxBars    = 132
	axisLabels = 8
	// chartColors is the number of .cN rules in page.html.
	chartColors = 12
)

// chart is the size of the findings by the month of their last change, stacked by class.
type chart struct {
	Peak   int64
	Legend []slab
	Bars   []bar
}

type bar struct {
	// Label is set on the few bars that have room for one.
	Label string
	Slabs []slab
}

// slab is one class's share of a bar.
type slab struct {
	Title   string
	Color   int
	Percent string
}

// chartOf returns nil if no finding has both a time and a size.
func chartOf(d *digest) *chart {
	months := map[int]map[finding.Class]int64{}
	present := map[finding.Class]bool{}
	for _, row := range rowsOf(d.sections) {
		if row.Modified.IsZero() || row.Bytes <= 0 {
			continue
		}
		year, month, _ := row.Modified.UTC().Date()
		at := year*12 + int(month) - 1
		if months[at] == nil {
			months[at] = map[finding.Class]int64{}
		}
		months[at][row.Class] += row.Bytes
		present[row.Class] = true
	}
	if len(months) == 0 {
		return nil
	}
	classes := slices.Sorted(maps.Keys(present))
	periods := periodsOf(months)
	c := &chart{}
	for _, p := range periods {
		c.Peak = max(c.Peak, p.total)
	}
	for i, class := range classes {
		c.Legend = append(c.Legend, slab{Title: string(class), Color: i % chartColors})
	}
	for i, p := range periods {
		var b bar
		// A label too near the right edge would stick out of the page.
		if i%((len(periods)+axisLabels-1)/axisLabels) == 0 && (len(periods)-i)*minBars >= len(periods) {
			b.Label = p.name
		}
		for j, class := range classes {
			if bytes := p.bytes[class]; bytes > 0 {
				b.Slabs = append(b.Slabs, slab{
					Title: fmt.Sprintf("%s, %s: %s", p.name, class, display.Size(bytes)), Color: j % chartColors,
					Percent: strconv.FormatFloat(100*float64(bytes)/float64(c.Peak), 'f', 1, 64),
				})
			}
		}
		c.Bars = append(c.Bars, b)
	}
	return c
}

type period struct {
	name  string
	bytes map[finding.Class]int64
	total int64
}

// periodsOf lays the months out side by side, gaps included. The first period takes in all that is too old to fit.
func periodsOf(months map[int]map[finding.Class]int64) []period {
	known := slices.Sorted(maps.Keys(months))
	oldest, last := known[0], known[len(known)-1]
	first := max(min(oldest, last-minBars+1), last-maxBars+1)
	periods := make([]period, last-first+1)
	for i := range periods {
		start := time.Date(0, time.Month(first+i+1), 1, 0, 0, 0, 0, time.UTC)
		periods[i] = period{name: start.Format("Jan 2006"), bytes: map[finding.Class]int64{}}
	}
	if oldest < first {
		periods[0].name = "to " + periods[0].name
	}
	for month, byClass := range months {
		p := &periods[max(0, month-first)]
		for class, bytes := range byClass {
			p.bytes[class] += bytes
			p.total += bytes
		}
	}
	return periods
}
