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

// levelsPerDecode is how many definition and repetition levels are decoded at a time.
const levelsPerDecode = 1024

// ListItemPath is the NodePath of the items of a list column.
const ListItemPath = "[]0"

// NodePath identifies a schema node within its top-level column. It is "" for the column itself.
// It leaves out the names of the inner nodes of lists and maps, because writers name them differently.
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

// Leaf is one of the Parquet columns that make up a table's column. A column that is not nested has one leaf.
type Leaf struct {
	Index int
	// Declared is the Arrow type. It supplies the unit of a duration and the time zone of an INT96 timestamp,
	// which Parquet's own types do not record.
	Declared arrow.DataType
	// MixedAsText gives a number or a boolean the same hash as its text.
	MixedAsText bool
}

// StoredColumn returns a Column that reads the given leaves of a file.
//
// A row's hash covers each value and its position in the enclosing lists. It also covers each struct, list and list item
// that is not null, so an empty list differs from a null one.
func StoredColumn(source *file.Reader, leaves []Leaf) Column {
	var readers []*leafReader
	for _, leaf := range leaves {
		readers = append(readers, newLeafReader(source, leaf))
	}
	return func(hashes []uint64) error {
		for _, reader := range readers {
			if err := reader.addHashes(hashes); err != nil {
				return err
			}
		}
		return nil
	}
}

// Sequence returns a Column of the integers start, start+step and so on.
func Sequence(start, step int64) Column {
	next := start
	return func(hashes []uint64) error {
		for row := range hashes {
			hashes[row] = hashAt(hashSigned(next), topLevelSeed)
			next += step
		}
		return nil
	}
}

// Constant returns a Column that has the same string in every row.
func Constant(value string) Column {
	return func(hashes []uint64) error {
		hash := hashAt(hashText([]byte(value)), topLevelSeed)
		for row := range hashes {
			hashes[row] = hash
		}
		return nil
	}
}

// HashBinary returns the hash that StoredColumn computes for a value of a binary column that is not nested.
func HashBinary(value []byte) uint64 { return hashAt(hashBytes(value), topLevelSeed) }

// topLevelSeed is the nodeLevels.seed of a column that is not nested.
var topLevelSeed = xxh3.HashString("")

// hashAt combines the hash of a value with the hash of its position. The hash of a missing value remains zero.
func hashAt(value, position uint64) uint64 {
	if value == 0 {
		return 0
	}
	return mix(value + position)
}

// nodeLevels describes a node of the schema in terms of Parquet's levels.
type nodeLevels struct {
	// seed is the hash of the node's path.
	seed uint64
	// definition is the lowest definition level at which the node is not null.
	definition int16
	// repetition is the number of lists that enclose the node.
	repetition int16
}

func levelsOf(node schema.Node) nodeLevels {
	levels := nodeLevels{seed: xxh3.HashString(NodePath(node))}
	for ; node.Parent() != nil; node = node.Parent() {
		if node.RepetitionType() != parquet.Repetitions.Required {
			levels.definition++
		}
		if node.RepetitionType() == parquet.Repetitions.Repeated {
			levels.repetition++
		}
	}
	return levels
}

// leafReader reads one leaf through all row groups.
type leafReader struct {
	leaf   Leaf
	levels nodeLevels
	file   *file.Reader
	// ancestors are the enclosing nodes whose first leaf this is. Only the first leaf hashes a node, so that it counts once.
	ancestors []nodeLevels
	// positions holds, for each repetition level, a hash of the current position in the enclosing lists.
	positions []uint64

	nextRowGroup int
	// decode reads the current row group. It is nil if none is open.
	decode decoder

	// The buffers hold the result of the last decode. The levels from nextLevel to levelCount, and the value hashes
	// from nextValue on, have not been consumed.
	valueHashes              [levelsPerDecode]uint64
	definitions, repetitions [levelsPerDecode]int16
	nextValue                int
	nextLevel, levelCount    int
}

func newLeafReader(source *file.Reader, leaf Leaf) *leafReader {
	node := source.MetaData().Schema.Column(leaf.Index).SchemaNode()
	r := &leafReader{leaf: leaf, levels: levelsOf(node), file: source}
	r.positions = make([]uint64, r.levels.repetition+1)
	for isFirstNestedField(node) {
		node = node.Parent()
		r.ancestors = append(r.ancestors, levelsOf(node))
	}
	return r
}

// isFirstNestedField reports whether a node is the first field of a group other than the schema's root.
func isFirstNestedField(node schema.Node) bool {
	parent := node.Parent()
	return parent.Parent() != nil && parent.(*schema.GroupNode).Field(0) == node
}

// addHashes consumes the levels of the next len(hashes) rows, and adds the leaf's part to the hash of each row.
func (r *leafReader) addHashes(hashes []uint64) error {
	lastRow := len(hashes) - 1
	for row := -1; ; r.nextLevel++ {
		if r.nextLevel == r.levelCount {
			err := r.fillBuffers()
			if errors.Is(err, io.EOF) && row == lastRow {
				return nil
			}
			if err != nil {
				return err
			}
		}
		definition := r.definitions[r.nextLevel]
		repetition := r.repetitions[r.nextLevel]
		// Repetition level 0 starts a new row. A higher level starts the next item of the list at that depth.
		switch {
		case repetition > 0:
			r.positions[repetition]++
		case row == lastRow:
			return nil
		default:
			row++
		}
		for depth := repetition + 1; depth <= r.levels.repetition; depth++ {
			r.positions[depth] = mix(r.positions[depth-1] + 1)
		}
		for _, ancestor := range r.ancestors {
			if definition >= ancestor.definition && repetition <= ancestor.repetition {
				hashes[row] += mix(ancestor.seed + r.positions[ancestor.repetition])
			}
		}
		if definition == r.levels.definition {
			hashes[row] += hashAt(r.valueHashes[r.nextValue], r.levels.seed+r.positions[r.levels.repetition])
			r.nextValue++
		}
	}
}

// fillBuffers decodes the next levels and values. It returns io.EOF after the last row group.
func (r *leafReader) fillBuffers() error {
	r.nextValue = 0
	r.nextLevel = 0
	r.levelCount = 0
	for {
		if r.decode != nil {
			count, err := r.decode(r.valueHashes[:], r.definitions[:], r.repetitions[:])
			r.levelCount = count
			if err != nil || count > 0 {
				return err
			}
			r.decode = nil
		}
		if r.nextRowGroup == r.file.NumRowGroups() {
			return io.EOF
		}
		group := r.file.RowGroup(r.nextRowGroup)
		r.nextRowGroup++
		if group.NumRows() == 0 {
			continue
		}
		chunk, err := group.Column(r.leaf.Index)
		if err != nil {
			return err
		}
		r.decode, err = r.leaf.newDecoder(chunk)
		if err != nil {
			return err
		}
	}
}
