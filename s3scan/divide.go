package s3scan

// Sizes are in pages. The values come from trials on the key spaces of the tests.
const (
	// The work is cut into more pieces than there are streams, since some turn out small or empty.
	pieces   = 270
	minPiece = 2
	maxWays  = 4
	// A guess above wildGuess mostly means that the names ahead are sparse.
	wildGuess = 2000
	// A stretch that looks this much larger than expected has run into a dense spot.
	surpriseFactor, surpriseSize = 16, 40
	// A stretch that goes on for this long without a cut may hide more than its ruler shows.
	overdue = 7
	// siblingProbes is how many branches of one fork are probed for before the rest is left to a ruler.
	siblingProbes = 3

	// Cuts stop once they have wasted wasteAllowance requests and wasteShare for each page listed.
	// Those that are likely to pay may also spend wasteReserve, and twice that while most streams starve.
	wasteAllowance, wasteReserve, wasteShare = 150, 150, 0.1
	starving                                 = concurrency / 8
)

// divide hands parts of s, which has just yielded page, to idle streams. Where the keys ahead look like those
// seen, it cuts blindly at even distances. Where they may not, it probes.
func (p *plan) divide(s *stretch, page []Object, idle int) {
	if s.probe != nil {
		p.followProbe(s)
		return
	}
	unexplored := s.shape == nil
	if unexplored {
		s.shape = &shape{}
		s.shape.learnPage(page)
	}
	ruler := s.shape.ruler(page[0].Key, s.Range)
	guess := ruler.pagesLeft()
	s.listed, s.left = s.listed+1, min(guess, wildGuess)
	surprised := s.expected > 0 && guess > max(surpriseFactor*s.expected, surpriseSize)
	late := s.listed > overdue

	cuts := min(float64(idle), p.affordableCuts(late || guess < wildGuess && !surprised))
	if cuts < 1 {
		return
	}
	if (unexplored || surprised || late && guess < s.listed) && p.probePast(s, commonLength(page[0].Key, s.After), 0) {
		s.expected, s.listed, s.left = 0, 0, 1
		return
	}
	piece := max(minPiece, (p.left+s.left)/pieces)
	if ways := int(min(s.left/piece, maxWays, cuts+1)); ways > 1 {
		s.expected, s.listed, s.left = guess/float64(ways), 0, s.left/float64(ways)
		p.cutEvenly(s, ruler, ways)
	} else if s.expected == 0 {
		s.expected = max(guess, 1)
	}
}

// affordableCuts counts half a request for each cut: the last page of a stretch runs past its end.
func (p *plan) affordableCuts(promising bool) float64 {
	pages := float64(p.keys) / pageSize
	allowed := float64(wasteAllowance+p.ranges) + wasteShare*pages
	if promising {
		allowed += wasteReserve
	}
	if promising && p.open < starving {
		allowed += wasteReserve
	}
	return 2*(allowed-(float64(p.requests)-pages)) - float64(p.open)
}

func (p *plan) cutEvenly(s *stretch, ruler ruler, ways int) {
	for part := ways - 1; part > 0; part-- {
		if rest := s.cut(ruler.at(float64(part) / float64(ways))); rest != nil {
			rest.expected, rest.left = s.expected, s.left
			p.add(rest)
		}
	}
}

// probe is a request for the first key past all that share depth bytes with from. S3 answers it
// several times faster than a full page, and the answer shows where the keys ahead fork.
type probe struct {
	from  string
	depth int
	// siblings counts the branches found so far at the last of those bytes.
	siblings int
}

// probePast cuts off what lies past the keys that share depth bytes with the last one listed.
func (p *plan) probePast(s *stretch, depth, siblings int) bool {
	rest := s.cut(pastAll(s.After[:depth]))
	if rest == nil {
		return false
	}
	rest.probe = &probe{from: s.After, depth: depth, siblings: siblings}
	p.add(rest)
	return true
}

// followProbe goes on from the key that a probe found: up to the next fork, and along to the next branch of this one.
func (p *plan) followProbe(s *stretch) {
	fork, siblings := commonLength(s.probe.from, s.After), 1
	if fork == s.probe.depth-1 {
		siblings += s.probe.siblings
	}
	s.probe = nil
	p.probePast(s, fork, 0)
	if siblings < siblingProbes {
		p.probePast(s, fork+1, siblings)
	}
}
