package frame

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A column's time zone must resolve even in a container without time zone files.

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Formatter returns a function that formats a row's value as Python's str does. declared is the type of the values' column.
func Formatter(values arrow.Array, declared arrow.DataType) (func(row int) string, error) {
	switch values := values.(type) {
	case *array.String:
		return values.Value, nil
	case *array.Boolean:
		return func(row int) string {
			if values.Value(row) {
				return "True"
			}
			return "False"
		}, nil
	case *array.Float32:
		return func(row int) string { return formatFloat(float64(values.Value(row)), 32) }, nil
	case *array.Float64:
		return func(row int) string { return formatFloat(values.Value(row), 64) }, nil
	case *array.Decimal128:
		scale := values.DataType().(*arrow.Decimal128Type).Scale
		return func(row int) string { return values.Value(row).ToString(scale) }, nil
	case *array.Timestamp:
		return timestampFormatter(values, declared.(*arrow.TimestampType))
	case *array.Date32, *array.Null:
		return values.ValueStr, nil
	}
	if arrow.IsInteger(declared.ID()) {
		return values.ValueStr, nil
	}
	return nil, fmt.Errorf("%s values cannot be converted to text", declared)
}

func formatFloat(value float64, bitSize int) string {
	switch {
	case math.IsInf(value, 1):
		return "inf"
	case math.IsInf(value, -1):
		return "-inf"
	}
	// Python uses an exponent outside this range.
	if magnitude := math.Abs(value); magnitude != 0 && (magnitude < 1e-4 || magnitude >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, bitSize)
	}
	text := strconv.FormatFloat(value, 'f', -1, bitSize)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func timestampFormatter(values *array.Timestamp, declared *arrow.TimestampType) (func(row int) string, error) {
	// GetZone caches its result in the receiver. Other goroutines use declared too, so call it on a copy.
	zone, err := (&arrow.TimestampType{TimeZone: declared.TimeZone}).GetZone()
	if err != nil {
		return nil, err
	}
	unit := values.DataType().(*arrow.TimestampType).Unit
	return func(row int) string {
		timestamp := values.Value(row).ToTime(unit).In(zone)
		format := time.DateTime
		if timestamp.Nanosecond()%1000 != 0 {
			format += ".000000000"
		} else if timestamp.Nanosecond() != 0 {
			format += ".000000"
		}
		if declared.TimeZone != "" {
			format += "-07:00"
		}
		return timestamp.Format(format)
	}, nil
}
