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

// chart is a stacked bar chart of the findings' sizes, by class and by the month of their last change.
type chart struct {
	// Peak is the size of the tallest bar.
	Peak   int64
	Legend []segment
	Bars   []bar
}

type bar struct {
	// Label is the month. Only some bars have one, so that the labels do not overlap.
	Label    string
	Segments []segment
}

// segment is the part of a bar that stands for one class.
type segment struct {
	Title   string
	Color   int
	Percent string
}

type bytesByClass = map[finding.Class]int64

// newChart returns nil if no finding has both a time and a size.
func newChart(views []*planView) *chart {
	months := map[int]bytesByClass{} // The key is the number of months since January of the year 0.
	seenClasses := map[finding.Class]bool{}
	for _, f := range findingsOf(views) {
		if f.Modified.IsZero() || f.Bytes <= 0 {
			continue
		}
		year, month, _ := f.Modified.UTC().Date()
		key := year*12 + int(month) - 1
		if months[key] == nil {
			months[key] = bytesByClass{}
		}
		months[key][f.Class] += f.Bytes
		seenClasses[f.Class] = true
	}
	if len(months) == 0 {
		return nil
	}

	classes := slices.Sorted(maps.Keys(seenClasses))
	periods := periodsOf(months)
	c := &chart{}
	for _, period := range periods {
		c.Peak = max(c.Peak, period.total)
	}
	for i, class := range classes {
		c.Legend = append(c.Legend, segment{Title: string(class), Color: i % chartColors})
	}
	labelEvery := (len(periods) + axisLabels - 1) / axisLabels
	for i, period := range periods {
		next := bar{Segments: period.segments(classes, c.Peak)}
		// A label too near the right edge would stick out of the page.
		labelFits := (len(periods)-i)*minBars >= len(periods)
		if i%labelEvery == 0 && labelFits {
			next.Label = period.name
		}
		c.Bars = append(c.Bars, next)
	}
	return c
}

// period is the data of one bar.
type period struct {
	name  string
	bytes bytesByClass
	total int64
}

func (p period) segments(classes []finding.Class, peak int64) []segment {
	var segments []segment
	for i, class := range classes {
		if bytes := p.bytes[class]; bytes > 0 {
			segments = append(segments, segment{
				Title:   fmt.Sprintf("%s, %s: %s", p.name, class, display.Size(bytes)),
				Color:   i % chartColors,
				Percent: strconv.FormatFloat(100*float64(bytes)/float64(peak), 'f', 1, 64),
			})
		}
	}
	return segments
}

// periodsOf returns one period for each month, including months without findings.
// If there are more than maxBars months, the first period also includes all earlier months.
func periodsOf(months map[int]bytesByClass) []period {
	sorted := slices.Sorted(maps.Keys(months))
	oldest := sorted[0]
	newest := sorted[len(sorted)-1]
	first := max(min(oldest, newest-minBars+1), newest-maxBars+1)
	periods := make([]period, newest-first+1)
	for i := range periods {
		start := time.Date(0, time.Month(first+i+1), 1, 0, 0, 0, 0, time.UTC)
		periods[i] = period{name: start.Format("Jan 2006"), bytes: bytesByClass{}}
	}
	if oldest < first {
		periods[0].name = "to " + periods[0].name
	}
	for month, byClass := range months {
		period := &periods[max(0, month-first)]
		for class, bytes := range byClass {
			period.bytes[class] += bytes
			period.total += bytes
		}
	}
	return periods
}
