package group

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"scrubber/internal/openplaces/aggregate/frame"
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
	// places holds where each group's pick is among the held values, counting from 1, or 0 for none.
	// While a batch is being added, it may be the complement of a row in that batch.
	places []int32
	// merits says how good each pick is. A group without one has 0, the least.
	merits []uint64
	// held are the values that have led their group at some time. Those overtaken are cleared out now and then.
	held                []arrow.Array
	heldRows, heldBytes int
}

func (p *picker) add(values arrow.Array, placed placement) error {
	p.places = extend(p.places, placed.count)
	var changed []int32
	switch present := frame.Present(values); {
	case p.function == Min || p.function == Max:
		changed = p.contest(placed.groups, ranks(values, p.function == Max), present)
	case p.function == anyOne || placed.ranks == nil:
		for row, group := range placed.groups {
			if (p.places[group] == 0 || p.function == Last) && (present == nil || present.Has(int64(row))) {
				changed = p.choose(changed, group, row)
			}
		}
	default:
		changed = p.contest(placed.groups, placed.ranks, present)
	}
	rows := make([]int32, len(changed))
	for i, group := range changed {
		rows[i], p.places[group] = ^p.places[group], int32(p.heldRows+i+1)
	}
	taken, err := frame.Take(values, rows)
	if err != nil {
		return err
	}
	if p.hold(taken); p.heldRows > 3*len(p.places) || len(p.held) > 256 {
		return p.clearOut()
	}
	return nil
}

// choose makes a row its group's pick, and adds the group to those changed.
func (p *picker) choose(changed []int32, group int32, row int) []int32 {
	if p.places[group] >= 0 {
		changed = append(changed, group)
	}
	p.places[group] = ^int32(row)
	return changed
}

// contest chooses each row that beats its group's pick.
func (p *picker) contest(groups []int32, ranks []uint64, present frame.Bitmap) (changed []int32) {
	p.merits = extend(p.merits, len(p.places))
	// For Last the highest rank wins, and of equal ones the later.
	last, flip := p.function == Last, uint64(math.MaxUint64)
	if last {
		flip = 0
	}
	var hopefuls [stride + 1]int32
	for first := 0; first < len(groups); first += stride {
		// Few rows stand a chance. Finding them without a branch lets the processor wait for many merits at once.
		count := 0
		for row := first; row < min(first+stride, len(groups)); row++ {
			_, worse := bits.Sub64(ranks[row]^flip, p.merits[groups[row]], 0)
			hopefuls[count] = int32(row)
			count += 1 - int(worse)
		}
		for _, row := range hopefuls[:count] {
			group, merit := groups[row], ranks[row]^flip
			wins := merit > p.merits[group] || merit == p.merits[group] && (last || p.places[group] == 0)
			if wins && (present == nil || present.Has(int64(row))) {
				p.merits[group], changed = merit, p.choose(changed, group, int(row))
			}
		}
	}
	return changed
}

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
	for group, place := range p.places {
		if place != 0 {
			p.places[group] = int32(group + 1)
		}
	}
	return nil
}

func (p *picker) result() (arrow.Array, error) {
	// Place 0 is a null.
	all, err := array.Concatenate(append([]arrow.Array{frame.Nulls(p.held[0].DataType(), 1)}, p.held...), frame.Allocator)
	if err != nil {
		return nil, err
	}
	return frame.Take(all, p.places)
}

func (p *picker) bytes() int { return 4*len(p.places) + 8*len(p.merits) + p.heldBytes }
