package frame

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	pandasKey = "pandas"
	// arrowBacked ends the name of a dtype whose values pandas keeps in Arrow.
	arrowBacked = "[pyarrow]"
)

// pandasFrame is the footer entry from which pandas restores the index and the dtypes that Arrow lacks.
type pandasFrame struct {
	// IndexColumns holds the name of a stored column, or a rangeIndex, for each level.
	IndexColumns  []json.RawMessage `json:"index_columns"`
	ColumnIndexes json.RawMessage   `json:"column_indexes,omitempty"`
	Columns       []pandasColumn    `json:"columns"`
	Attributes    json.RawMessage   `json:"attributes,omitempty"`
	Creator       pandasCreator     `json:"creator"`
	PandasVersion string            `json:"pandas_version,omitempty"`
}

type pandasCreator struct {
	Library string `json:"library"`
}

type pandasColumn struct {
	Name       *string         `json:"name"`
	FieldName  string          `json:"field_name"`
	PandasType string          `json:"pandas_type"`
	NumpyType  string          `json:"numpy_type"`
	Metadata   json.RawMessage `json:"metadata"`
}

// rangeIndex is an index that is described instead of stored.
type rangeIndex struct {
	Kind  string  `json:"kind"`
	Name  *string `json:"name"`
	Start int64   `json:"start"`
	Stop  int64   `json:"stop"`
	Step  int64   `json:"step"`
}

func (r rangeIndex) length() int64 {
	switch {
	case r.Step > 0:
		return max(0, (r.Stop-r.Start+r.Step-1)/r.Step)
	case r.Step < 0:
		return max(0, (r.Stop-r.Start+r.Step+1)/r.Step)
	}
	return 0
}

func (c pandasColumn) labelled(name string) pandasColumn {
	c.Name = &name
	return c
}

func (c pandasColumn) masked() bool {
	return c.NumpyType == "boolean" || slices.ContainsFunc([]string{"Int", "UInt", "Float"}, func(prefix string) bool {
		return strings.HasPrefix(c.NumpyType, prefix)
	})
}

// describe returns what pandas itself would record for a type.
func describe(of arrow.DataType, masked bool) pandasColumn {
	entry := func(pandasType, numpyType, metadata string) pandasColumn {
		return pandasColumn{PandasType: pandasType, NumpyType: numpyType, Metadata: json.RawMessage(metadata)}
	}
	switch t := of.(type) {
	case *arrow.BooleanType:
		if masked {
			return entry("bool", "boolean", "null")
		}
		return entry("bool", "bool", "null")
	case *arrow.TimestampType:
		numpyType := fmt.Sprintf("datetime64[%s]", t.Unit)
		if t.TimeZone == "" {
			return entry("datetime", numpyType, "null")
		}
		return entry("datetimetz", numpyType, fmt.Sprintf(`{"timezone": %q}`, t.TimeZone))
	case *arrow.DurationType:
		return entry("timedelta", fmt.Sprintf("timedelta64[%s]", t.Unit), "null")
	case arrow.DecimalType:
		return entry("decimal", "object", fmt.Sprintf(`{"precision": %d, "scale": %d}`, t.GetPrecision(), t.GetScale()))
	case *arrow.ListType:
		return entry("list["+describe(t.Elem(), false).PandasType+"]", "object", "null")
	}
	switch {
	case isNumber(of) && masked:
		return entry(of.Name(), strings.NewReplacer("uint", "UInt", "int", "Int", "float", "Float").Replace(of.Name()), "null")
	case isNumber(of):
		return entry(of.Name(), of.Name(), "null")
	case isText(of):
		return entry("unicode", "object", "null")
	}
	return entry("object", "object", "null")
}

// applyPandas adds what the footer entry says. If the index is a range other than 0, 1, 2...,
// it becomes a column too, which the file does not store.
func (s *Schema) applyPandas(text string, rows int64) (numbering rangeIndex, err error) {
	numbering = rangeIndex{Step: 1}
	if err := json.Unmarshal([]byte(text), &s.pandas); err != nil {
		return numbering, err
	}
	for _, entry := range s.pandas.Columns {
		// pyarrow reads categories other than text as plain values.
		if i := Position(s.Columns, entry.FieldName); i >= 0 && (entry.PandasType == "categorical") == s.Columns[i].Categorical() {
			s.Columns[i].pandas = entry
		}
	}
	for _, level := range s.pandas.IndexColumns {
		var name string
		if json.Unmarshal(level, &name) == nil {
			if s.Has(name) {
				s.Index = append(s.Index, name)
			}
			continue
		}
		var described rangeIndex
		if err := json.Unmarshal(level, &described); err != nil {
			return numbering, err
		}
		// pandas ignores a range that does not fit the rows, as a filter in pyarrow leaves it.
		if described.length() == rows && (described.Name != nil || described.Start != 0 || described.Step != 1) {
			numbering = described
			s.addRangeIndex(described.Name, rows)
		}
	}
	return numbering, nil
}

func (s *Schema) addRangeIndex(label *string, rows int64) {
	column := NewColumn(UnnamedIndex, arrow.PrimitiveTypes.Int64, false)
	if label != nil && !s.Has(*label) {
		column.Name = *label
	}
	column.pandas.Name, column.AllNull = label, rows == 0
	s.Columns, s.Index = append(s.Columns, column), append(s.Index, column.Name)
}

// takesName is false for a new column among names that pandas converts, such as numbers or tuples. It would fail on that name.
func (f pandasFrame) takesName(name string) bool {
	var levels []struct {
		Type string `json:"pandas_type"`
	}
	if json.Unmarshal(f.ColumnIndexes, &levels) != nil || len(levels) == 1 && (levels[0].Type == "unicode" || levels[0].Type == "object") {
		return true
	}
	return slices.ContainsFunc(f.Columns, func(c pandasColumn) bool { return c.FieldName == name })
}

// pandasEntry returns the footer entry for a file of so many rows.
func (s Schema) pandasEntry(rows int64) (string, error) {
	entry := s.pandas
	entry.Creator, entry.IndexColumns, entry.Columns = pandasCreator{Library: "scrubber"}, nil, []pandasColumn{}
	for _, column := range s.Columns {
		if !s.pandas.takesName(column.Name) && !slices.Contains(s.Index, column.Name) {
			entry.ColumnIndexes = nil
		}
		described := column.pandas
		described.FieldName = column.Name
		if !slices.Contains(s.Index, column.Name) {
			described = described.labelled(column.Name)
		}
		if categorical, ok := column.Type.(*arrow.DictionaryType); ok {
			described.PandasType, described.NumpyType = "categorical", categorical.IndexType.Name()
			described.Metadata = fmt.Appendf(nil, `{"num_categories": %d, "ordered": %t}`, len(column.Categories), categorical.Ordered)
		}
		entry.Columns = append(entry.Columns, described)
	}
	for _, name := range s.Index {
		quoted, err := json.Marshal(name)
		if err != nil {
			return "", err
		}
		entry.IndexColumns = append(entry.IndexColumns, quoted)
	}
	if len(s.Index) == 0 {
		entry.IndexColumns = []json.RawMessage{fmt.Appendf(nil, `{"kind": "range", "name": null, "start": 0, "stop": %d, "step": 1}`, rows)}
	}
	text, err := json.Marshal(entry)
	return string(text), err
}
