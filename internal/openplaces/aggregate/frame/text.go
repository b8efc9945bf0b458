package frame

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A column's zone must resolve in a container that has no zone files.

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Text returns a function that spells a value as Python's str does.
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
		return func(row int) string { return floatText(float64(values.Value(row)), 32) }, nil
	case *array.Float64:
		return func(row int) string { return floatText(values.Value(row), 64) }, nil
	case *array.Decimal128:
		scale := values.DataType().(*arrow.Decimal128Type).Scale
		return func(row int) string { return values.Value(row).ToString(scale) }, nil
	case *array.Timestamp:
		return timeText(values, declared.(*arrow.TimestampType))
	case *array.Date32, *array.Null:
		return values.ValueStr, nil
	}
	if arrow.IsInteger(declared.ID()) {
		return values.ValueStr, nil
	}
	return nil, fmt.Errorf("%s values have no text form", declared)
}

func floatText(value float64, bits int) string {
	if math.IsInf(value, 0) {
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(value)), "+")
	}
	if size := math.Abs(value); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, bits)
	}
	text := strconv.FormatFloat(value, 'f', -1, bits)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func timeText(values *array.Timestamp, declared *arrow.TimestampType) (func(row int) string, error) {
	// GetZone caches in its receiver, which other workers share.
	zone, err := (&arrow.TimestampType{TimeZone: declared.TimeZone}).GetZone()
	if err != nil {
		return nil, err
	}
	unit := values.DataType().(*arrow.TimestampType).Unit
	return func(row int) string {
		moment, layout := values.Value(row).ToTime(unit).In(zone), time.DateTime
		if moment.Nanosecond()%1000 != 0 {
			layout += ".000000000"
		} else if moment.Nanosecond() != 0 {
			layout += ".000000"
		}
		if declared.TimeZone != "" {
			layout += "-07:00"
		}
		return moment.Format(layout)
	}, nil
}
