package retention

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
)

type fileVersion struct{ key, etag string }

// tableFacts is all that the footer of a Parquet file has to tell.
type tableFacts struct {
	// defect is why the file is of no use, or empty.
	defect   string
	coverage dataroot.Coverage
	// joined says that the table has the column that links it to a sidecar.
	joined bool
	// unexplainedEmpty says that it has neither rows nor a reason for that.
	unexplainedEmpty bool
}

func (r *Root) readTable(ctx context.Context, file store.Object) (tableFacts, error) {
	return r.tables.get(fileVersion{file.Key, file.ETag}, func() (facts tableFacts, _ error) {
		outline, err := dataroot.ReadOutline(ctx, r.Store, file)
		if err == nil {
			facts, err = r.schemas.get(outline.SchemaHash, func() (tableFacts, error) { return r.checkColumns(outline) })
		}
		switch {
		case errors.Is(err, dataroot.ErrDamaged):
			return tableFacts{defect: "has no readable Parquet footer"}, nil
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, io.EOF):
			return tableFacts{defect: "changed while it was being read"}, nil
		case err != nil:
			return tableFacts{}, err
		}
		facts.unexplainedEmpty = outline.Rows == 0 && outline.EmptyReason == ""
		if facts.coverage, err = outline.Coverage(); err != nil {
			facts.defect = "has an unreadable " + dataroot.CoverageKey
		}
		return facts, nil
	})
}

// checkColumns returns the facts that follow from a file's schema alone.
func (r *Root) checkColumns(outline dataroot.Outline) (facts tableFacts, _ error) {
	footer, err := outline.Footer()
	if err != nil {
		return facts, err
	}
	columns := footer.Schema.Root()
	for i := range columns.NumFields() {
		column := columns.Field(i)
		facts.joined = facts.joined || column.Name() == dataroot.JoinColumn
		if attribute, _ := r.Registry.Lookup(column.Name()); attribute.Numeric() && !holdsNumbers(column) {
			facts.defect = fmt.Sprintf("has a column %q that is not numeric, though the registry says %s", column.Name(), attribute.Type)
		}
	}
	return facts, nil
}

// holdsNumbers also accepts a column of nothing but nulls, which has no type of its own.
func holdsNumbers(column schema.Node) bool {
	leaf, ok := column.(*schema.PrimitiveNode)
	if !ok || leaf.RepetitionType() == parquet.Repetitions.Repeated {
		return false
	}
	switch leaf.LogicalType().(type) {
	case schema.IntLogicalType, schema.DecimalLogicalType, schema.Float16LogicalType, schema.NullLogicalType:
		return true
	case schema.NoLogicalType:
		stored := leaf.PhysicalType()
		return stored == parquet.Types.Int32 || stored == parquet.Types.Int64 || stored == parquet.Types.Float || stored == parquet.Types.Double
	}
	return false
}
