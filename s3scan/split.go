package s3scan

// These values come from trials on the key spaces in key_spaces_test.go.
const (
	// targetSegments is the number of segments that the remaining work is divided into.
	// It exceeds concurrency because some segments turn out to be small or empty.
	targetSegments = 270
	// minSegmentPages is the smallest segment that is worth splitting off.
	minSegmentPages = 2
	// maxSplitParts is the largest number of parts that one split makes.
	maxSplitParts = 4
	// maxEstimatedPages caps an estimate. A larger estimate usually means that the keys ahead are sparse.
	maxEstimatedPages = 2000
	// A segment has reached a dense area if its estimate exceeds denseMinPages, and is also denseFactor times
	// what was expected at the last split.
	denseFactor   = 16
	denseMinPages = 40
	// overduePages is how many pages a segment may list without a split before its estimate is distrusted.
	overduePages = 7

	// Splitting stops once it has wasted wasteAllowance requests, plus wastePerPage for each page listed.
	wasteAllowance = 150
	wastePerPage   = 0.1
	// A split that is likely to pay off may waste wasteReserve more requests,
	// and twice that while fewer than minActiveSegments segments are active.
	wasteReserve      = 150
	minActiveSegments = concurrency / 8
)

// split decides whether to split seg, which has just returned page, and queues the new segments.
// If the keys ahead seem to resemble those seen, it splits at equal distances. Otherwise it sends a probe.
func (p *planner) split(seg *segment, page []Object, idleSlots int) {
	if seg.probe != nil {
		p.followProbe(seg)
		return
	}
	firstPage := seg.stats == nil
	if firstPage {
		seg.stats = &keyStats{}
		seg.stats.addPage(page)
	}
	interpolator := newKeyInterpolator(seg.stats, page[0].Key, seg.Range)
	estimate := interpolator.pagesLeft()
	seg.pagesSinceSplit++
	seg.pagesLeft = min(estimate, maxEstimatedPages)

	dense := seg.expectedPages > 0 && estimate > max(denseFactor*seg.expectedPages, denseMinPages)
	overdue := seg.pagesSinceSplit > overduePages
	credible := estimate < maxEstimatedPages && !dense

	budget := p.wasteBudget()
	if overdue || credible {
		budget = p.withReserve(budget)
	}
	maxSplits := min(float64(idleSlots), p.affordableSplits(budget))
	if maxSplits < 1 {
		return
	}

	// A segment that keeps going although little seems to be left has keys that the interpolator cannot see.
	underestimated := overdue && estimate < seg.pagesSinceSplit
	if firstPage || dense || underestimated {
		// The segment keeps only the keys that share the page's common prefix. The probe finds what follows them.
		if p.probePast(seg, commonPrefixLength(page[0].Key, seg.After), 0) {
			seg.expectedPages = 0
			seg.pagesSinceSplit = 0
			seg.pagesLeft = 1
			return
		}
	}

	targetPages := max(minSegmentPages, (p.pagesLeft+seg.pagesLeft)/targetSegments)
	parts := int(min(seg.pagesLeft/targetPages, maxSplitParts, maxSplits+1))
	if parts > 1 {
		seg.expectedPages = estimate / float64(parts)
		seg.pagesSinceSplit = 0
		seg.pagesLeft /= float64(parts)
		p.splitEvenly(seg, interpolator, parts)
	} else if seg.expectedPages == 0 {
		seg.expectedPages = max(estimate, 1)
	}
}

// splitEvenly splits seg into parts of equal estimated size. It works from the end, so that seg keeps the first part.
func (p *planner) splitEvenly(seg *segment, interpolator keyInterpolator, parts int) {
	for part := parts - 1; part > 0; part-- {
		upper := seg.splitAt(interpolator.boundAt(float64(part) / float64(parts)))
		if upper == nil {
			continue
		}
		upper.expectedPages = seg.expectedPages
		upper.pagesLeft = seg.pagesLeft
		p.enqueue(upper)
	}
}

// fullPages returns the number of requests that the keys listed so far would have needed without any waste.
func (p *planner) fullPages() float64 { return float64(p.keys) / pageSize }

// wasteBudget returns the number of requests that the listing may have wasted by now.
// Each initial range adds one, since it needs a request even if it is empty.
func (p *planner) wasteBudget() float64 {
	return float64(wasteAllowance+p.ranges) + wastePerPage*p.fullPages()
}

// withReserve raises the budget for a split that is likely to pay off.
func (p *planner) withReserve(budget float64) float64 {
	budget += wasteReserve
	if p.active < minActiveSegments {
		budget += wasteReserve
	}
	return budget
}

// affordableSplits returns the number of further splits that fit the budget. Each segment, including those that are
// active now, wastes half a request on average, because its last page runs past its end.
func (p *planner) affordableSplits(budget float64) float64 {
	wasted := float64(p.requests) - p.fullPages()
	return 2*(budget-wasted) - float64(p.active)
}
