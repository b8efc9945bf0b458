package digest

import (
	"errors"
	"io"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/zeebo/xxh3"
)

// levelsAtOnce is how many values are decoded at a time.
const levelsAtOnce = 1024

// ListItemPath is the path of the items of a column of lists.
const ListItemPath = "[]0"

// NodePath names a node below its column. It leaves out the names within lists and maps, which differ between writers.
func NodePath(node schema.Node) string {
	switch parent := node.Parent(); {
	case parent.Parent() == nil:
		return ""
	case node.RepetitionType() == parquet.Repetitions.Repeated:
		return NodePath(parent) + "[]"
	case parent.RepetitionType() == parquet.Repetitions.Repeated:
		return NodePath(parent) + strconv.Itoa(parent.(*schema.GroupNode).FieldIndexByField(node))
	default:
		return NodePath(parent) + strconv.Quote(node.Name())
	}
}

// Leaf is one of the Parquet columns that make up a column of a table.
type Leaf struct {
	Index int
	// Declared gives what Parquet's own types do not: the unit of a duration, and the zone of an INT96 timestamp.
	Declared arrow.DataType
	// Mixed makes a number or a boolean equal to its text.
	Mixed bool
}

// Stored returns a column of a file. Each value counts with its place in the lists around it,
// and so does each struct, list and list item that is not null.
func StoredColumn(from *file.Reader, leaves []Leaf) Column {
	var readers []*leafReader
	for _, leaf := range leaves {
		readers = append(readers, newLeafReader(from, leaf))
	}
	return func(cells []uint64) error {
		for _, reader := range readers {
			if err := reader.add(cells); err != nil {
				return err
			}
		}
		return nil
	}
}

// level is a node of the schema, with the definition level from which it is present and the number of lists that it is in.
type level struct {
	seed           uint64
	defined, depth int16
}

func levelOf(node schema.Node) level {
	l := level{seed: xxh3.HashString(NodePath(node))}
	for ; node.Parent() != nil; node = node.Parent() {
		if node.RepetitionType() != parquet.Repetitions.Required {
			l.defined++
		}
		if node.RepetitionType() == parquet.Repetitions.Repeated {
			l.depth++
		}
	}
	return l
}

type leafReader struct {
	Leaf
	level
	file *file.Reader
	// groups are the nodes above the leaf of which it is the first, so that each is counted once.
	groups []level
	// places holds a hash of the current position in the lists of each depth.
	places []uint64

	nextRowGroup int
	decode       decoder
	// The values from at and the levels from next to end are decoded and not yet counted.
	values                   [levelsAtOnce]uint64
	definitions, repetitions [levelsAtOnce]int16
	at, next, end            int
}

func newLeafReader(from *file.Reader, leaf Leaf) *leafReader {
	node := from.MetaData().Schema.Column(leaf.Index).SchemaNode()
	r := &leafReader{Leaf: leaf, level: levelOf(node), file: from}
	r.places = make([]uint64, r.depth+1)
	for ; node.Parent().Parent() != nil && node.Parent().(*schema.GroupNode).Field(0) == node; node = node.Parent() {
		r.groups = append(r.groups, levelOf(node.Parent()))
	}
	return r
}

func (r *leafReader) add(cells []uint64) error {
	for row := -1; ; r.next++ {
		if r.next == r.end {
			if err := r.fill(); errors.Is(err, io.EOF) && row == len(cells)-1 {
				return nil
			} else if err != nil {
				return err
			}
		}
		definition, repetition := r.definitions[r.next], r.repetitions[r.next]
		switch {
		case repetition > 0:
			r.places[repetition]++
		case row == len(cells)-1:
			return nil
		default:
			row++
		}
		for depth := repetition + 1; depth <= r.depth; depth++ {
			r.places[depth] = mix(r.places[depth-1] + 1)
		}
		for _, group := range r.groups {
			if definition >= group.defined && repetition <= group.depth {
				cells[row] += mix(group.seed + r.places[group.depth])
			}
		}
		if definition == r.defined {
			cells[row] += placed(r.values[r.at], r.seed+r.places[r.depth])
			r.at++
		}
	}
}

// fill decodes the next levels, or returns io.EOF.
func (r *leafReader) fill() (err error) {
	for r.at, r.next, r.end = 0, 0, 0; r.end == 0; {
		if r.decode != nil {
			if r.end, err = r.decode(r.values[:], r.definitions[:], r.repetitions[:]); err != nil || r.end > 0 {
				return err
			}
		}
		if r.decode = nil; r.nextRowGroup == r.file.NumRowGroups() {
			return io.EOF
		}
		group := r.file.RowGroup(r.nextRowGroup)
		if r.nextRowGroup++; group.NumRows() == 0 {
			continue
		}
		chunk, err := group.Column(r.Index)
		if err != nil {
			return err
		}
		if r.decode, err = r.newDecoder(chunk); err != nil {
			return err
		}
	}
	return nil
}

// topSeed is that of a column that is not nested.
var topSeed = xxh3.HashString("")

func placed(value, place uint64) uint64 {
	if value == 0 {
		return 0
	}
	return mix(value + place)
}

// Sequence is a column that no file stores: the integers start, start+step and so on.
func Sequence(start, step int64) Column {
	return func(cells []uint64) error {
		for row := range cells {
			cells[row] = placed(signed(start), topSeed)
			start += step
		}
		return nil
	}
}

// Constant is a column that has one text in every row.
func Constant(value string) Column {
	return func(cells []uint64) error {
		for row := range cells {
			cells[row] = placed(text([]byte(value)), topSeed)
		}
		return nil
	}
}

// Bytes returns the cell for a value of a binary column.
func HashBinary(value []byte) uint64 { return placed(binary(value), topSeed) }
