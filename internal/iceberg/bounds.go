package iceberg

import (
	"errors"
	"math"

	"github.com/apache/iceberg-go"
)

// Readers skip a manifest by its partition bounds, and they agree on the order of every type but two:
//
//   - Java puts -0.0 before 0.0, where iceberg-go and PyIceberg take them for equal. Java's bounds suit all.
//   - Java compares a UUID as two signed numbers, and the others as unsigned bytes. No bounds hold both 12… and f2…
//     in both orders. Nor can they be left out: a field without bounds counts as all null, and some engines
//     reject a manifest without summaries. So such UUIDs never share a new manifest.

var errDisputedOrder = errors.New("readers disagree on the order of their UUID partitions, so any bounds would hide rows from some")

// uuidSigns tells apart the manifests whose UUID bounds lie in different halves of the range.
func uuidSigns(manifest iceberg.ManifestFile, fields []iceberg.NestedField) string {
	var signs []byte
	for i, summary := range manifest.Partitions() {
		if i >= len(fields) || !fields[i].Type.Equals(iceberg.PrimitiveTypes.UUID) {
			continue
		}
		for _, bound := range []*[]byte{summary.LowerBound, summary.UpperBound} {
			var sign byte
			if bound != nil && len(*bound) > 0 {
				sign = (*bound)[0] >> 7
			}
			signs = append(signs, sign)
		}
	}
	return string(signs)
}

// correctBounds makes iceberg-go's summaries of these partitions right for every reader, or fails.
func correctBounds(summaries []iceberg.FieldSummary, fields []iceberg.NestedField, partitions []partition) (err error) {
	for i, field := range fields {
		summary := &summaries[i]
		if summary.LowerBound == nil {
			continue
		}
		switch field.Type.(type) {
		case iceberg.Float32Type:
			err = setRealBounds[float32](summary, valuesAt(partitions, i))
		case iceberg.Float64Type:
			err = setRealBounds[float64](summary, valuesAt(partitions, i))
		case iceberg.StringType, iceberg.BinaryType:
			summary.LowerBound, summary.UpperBound = notNil(*summary.LowerBound), notNil(*summary.UpperBound)
		case iceberg.UUIDType:
			err = checkUUIDBounds(summary, valuesAt(partitions, i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// notNil keeps an empty bound from being written as null, which readers take to mean that all values are null.
func notNil(bound []byte) *[]byte { return new(append([]byte{}, bound...)) }

// valuesAt returns the values of one field that bounds must cover.
func valuesAt(partitions []partition, field int) []partitionValue {
	var values []partitionValue
	for _, p := range partitions {
		if value := p[field]; value.present != 0 && !math.IsNaN(value.real) {
			values = append(values, value)
		}
	}
	return values
}

// setRealBounds relies on min and max, which order the zeros as Java does.
func setRealBounds[T float32 | float64](summary *iceberg.FieldSummary, values []partitionValue) error {
	least, greatest := math.Inf(1), math.Inf(-1)
	for _, value := range values {
		least, greatest = min(least, value.real), max(greatest, value.real)
	}
	lower, errLower := iceberg.NewLiteral(T(least)).MarshalBinary()
	upper, errUpper := iceberg.NewLiteral(T(greatest)).MarshalBinary()
	summary.LowerBound, summary.UpperBound = &lower, &upper
	return errors.Join(errLower, errUpper)
}

func checkUUIDBounds(summary *iceberg.FieldSummary, values []partitionValue) error {
	lower, upper := inJavaOrder(string(*summary.LowerBound)), inJavaOrder(string(*summary.UpperBound))
	for _, value := range values {
		if key := inJavaOrder(value.bytes); key < lower || key > upper {
			return errDisputedOrder
		}
	}
	return nil
}

// inJavaOrder flips the sign bits of a UUID's two halves, so that its bytes sort as Java sorts it.
func inJavaOrder(id string) string {
	flipped := []byte(id)
	for i := 0; i < len(flipped); i += 8 {
		flipped[i] ^= 0x80
	}
	return string(flipped)
}
