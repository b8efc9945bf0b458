package group

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/aggregate/frame"
)

// placement says where the rows of a batch belong.
type placement struct {
	// groups holds each row's group, and count is the number of groups so far.
	groups []int32
	count  int
	// ranks orders the rows of a group, lowest first. If it is nil, or they are equal, the earlier row comes first.
	ranks []uint64
}

// accumulator keeps a running value for each group.
type accumulator interface {
	add(values arrow.Array, placed placement) error
	result() (arrow.Array, error)
	// bytes is the memory that it holds.
	bytes() int
}

func extend[T any](values []T, length int) []T {
	return append(values, make([]T, length-len(values))...)
}

// rankable reports whether ranks can order a column.
func rankable(column frame.Column) bool {
	switch column.Storage().ID() {
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.FLOAT32, arrow.FLOAT64, arrow.TIMESTAMP:
		return true
	}
	return false
}

// ranks returns numbers that are in the order of the values, missing ones last.
func ranks(values arrow.Array, descending bool) []uint64 {
	ranked := make([]uint64, values.Len())
	if arrow.IsFloating(values.DataType().ID()) {
		for row, value := range numbers[float64](values) {
			ranked[row] = frame.FloatRank(value)
		}
	} else {
		for row, value := range numbers[int64](values) {
			ranked[row] = uint64(value) ^ 1<<63
		}
	}
	present := frame.Present(values)
	for row := range ranked {
		if descending {
			ranked[row] = ^ranked[row]
		}
		if present != nil && !present.Has(int64(row)) {
			ranked[row] = math.MaxUint64
		}
	}
	return ranked
}

// picker keeps one of each group's values.
type picker struct {
	function Function
	picks    []pick
	// held are the values that have led their group at some time. Those overtaken are cleared out now and then.
	held                []arrow.Array
	heldRows, heldBytes int
}

// pick is a group's leading value so far.
type pick struct {
	rank uint64
	// place counts from 1 in the held values. It is 0 for none, and while a batch is being added, the complement of a row in it.
	place int32
}

func (p *picker) add(values arrow.Array, placed placement) error {
	if p.function == anyOne && len(p.picks) == placed.count && p.held != nil {
		return nil
	}
	p.picks = extend(p.picks, placed.count)
	order := placed.ranks
	if p.function == Min || p.function == Max {
		order = ranks(values, p.function == Max)
	} else if order == nil || p.function == anyOne {
		order = make([]uint64, values.Len())
	}
	winners := p.contest(placed.groups, order, frame.Present(values))
	for i, group := range winners {
		winners[i], p.picks[group].place = ^p.picks[group].place, int32(p.heldRows+i+1)
	}
	taken, err := frame.Take(values, winners)
	if err != nil {
		return err
	}
	if p.hold(taken); p.heldRows > 2*len(p.picks) || len(p.held) > 256 {
		return p.clearOut()
	}
	return nil
}

// contest puts each row that beats its group's pick in its place, and returns the groups that have a new one.
func (p *picker) contest(groups []int32, ranks []uint64, present frame.Bits) (changed []int32) {
	last := p.function == Last
	// Fetching picks in a loop without branches lets the processor wait for many at once.
	var fetched [stride]pick
	for first := 0; first < len(groups); first += stride {
		some := groups[first:min(first+stride, len(groups))]
		for i, group := range some {
			fetched[i] = p.picks[group]
		}
		for i, group := range some {
			row, best := first+i, &p.picks[group]
			if !fetched[i].losesTo(ranks[row], last) || !best.losesTo(ranks[row], last) || present != nil && !present.Has(int64(row)) {
				continue
			}
			if best.place >= 0 {
				changed = append(changed, group)
			}
			*best = pick{ranks[row], ^int32(row)}
		}
	}
	return changed
}

func (p pick) losesTo(rank uint64, last bool) bool { return p.place == 0 || (rank < p.rank) != last }

func (p *picker) hold(values arrow.Array) {
	p.held, p.heldRows, p.heldBytes = append(p.held, values), p.heldRows+values.Len(), p.heldBytes+int(values.Data().SizeInBytes())
}

func (p *picker) clearOut() error {
	current, err := p.result()
	if err != nil {
		return err
	}
	p.held, p.heldRows, p.heldBytes = nil, 0, 0
	p.hold(current)
	for group := range p.picks {
		if p.picks[group].place != 0 {
			p.picks[group].place = int32(group + 1)
		}
	}
	return nil
}

func (p *picker) result() (arrow.Array, error) {
	// Place 0 is a null.
	all, err := array.Concatenate(append([]arrow.Array{frame.Nulls(p.held[0].DataType(), 1)}, p.held...), frame.Memory)
	if err != nil {
		return nil, err
	}
	places := make([]int32, len(p.picks))
	for group, best := range p.picks {
		places[group] = best.place
	}
	return frame.Take(all, places)
}

func (p *picker) bytes() int { return 16*len(p.picks) + p.heldBytes }
