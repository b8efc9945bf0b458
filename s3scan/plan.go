package s3scan

import (
	"sort"
	"strings"
)

// stretch is a part of the key space that is still to be listed, one page after another. Stretches never
// overlap and a cut loses nothing, so a poor guess of where to cut costs requests, never keys.
type stretch struct {
	// Range.After moves up to the last key listed.
	Range
	token string
	// shape is shared by all that is cut from one range. It is nil until the range proves long.
	shape *shape
	// probe, if set, makes the next request ask for one key.
	probe *probe
	// expected is the size in pages that was guessed at the last cut, or 0 if none was.
	expected float64
	// listed counts the pages since the last cut, and left is the latest guess of those to come.
	listed, left float64
}

// cut ends s at bound and returns the rest, or nil if bound is not inside s.
func (s *stretch) cut(bound string) *stretch {
	if !s.Contains(bound) || bound >= s.end() {
		return nil
	}
	rest := &stretch{Range: Range{Prefix: s.Prefix, After: bound, Until: s.Until}, shape: s.shape}
	s.Until = bound
	return rest
}

// plan decides which requests one listing makes. It does no I/O.
type plan struct {
	ready []*stretch
	// open counts the stretches that are ready or under way, and left sums their guessed pages.
	open int
	left float64
	// ranges, requests and keys tell how much has been wasted so far.
	ranges, requests, keys int
}

func newPlan(ranges []Range) *plan {
	p := &plan{ranges: len(ranges)}
	for _, r := range ranges {
		p.add(&stretch{Range: r})
	}
	return p
}

func (p *plan) add(s *stretch) {
	p.ready = append(p.ready, s)
	p.open++
	p.left += s.left
}

func (p *plan) next() (*stretch, request) {
	s := p.ready[0]
	p.ready = p.ready[1:]
	r := request{prefix: s.Prefix, after: s.After, token: s.token, limit: pageSize}
	if s.probe != nil {
		r.limit = 1
	}
	return s, r
}

// absorb returns the objects of the reply that belong to s, and plans what follows it.
func (p *plan) absorb(s *stretch, answer reply, freeSlots int) []Object {
	page := answer.objects[:sort.Search(len(answer.objects), func(i int) bool { return !s.Contains(answer.objects[i].Key) })]
	p.open--
	p.left -= s.left
	p.requests++
	p.keys += len(page)
	s.learn(answer)
	if answer.truncated && len(page) == len(answer.objects) && page[len(page)-1].Key != s.Until {
		s.After, s.token = strings.Clone(page[len(page)-1].Key), answer.token
		p.divide(s, page, min(freeSlots, concurrency-p.open-1))
		p.add(s)
	}
	return page
}

func (s *stretch) learn(answer reply) {
	switch {
	case s.shape == nil:
	case s.probe == nil:
		s.shape.learnPage(answer.objects)
	case len(answer.objects) > 0:
		s.shape.learnStep(s.probe.from, answer.objects[0].Key, s.probe.depth)
	default:
		s.shape.learnStep(s.probe.from, "", s.probe.depth)
	}
}
