package iceberg

import (
	"errors"
	"math"

	"github.com/apache/iceberg-go"
)

// Readers use a manifest's partition bounds to skip the manifest, so wrong bounds hide rows.
// All readers sort values the same way, with two exceptions:
//
//   - Java sorts -0.0 before 0.0, while iceberg-go and PyIceberg treat the two as equal. Java's bounds work for all three.
//   - Java compares a UUID as two signed numbers, and the others compare it as unsigned bytes. No pair of bounds includes
//     both 12… and f2… in both orders. The bounds cannot be left out either: a field without bounds counts as all null,
//     and some engines reject a manifest without summaries. So such UUIDs are never put into the same new manifest.

var errAmbiguousUUIDOrder = errors.New(
	"readers disagree on the order of their UUID partitions, so any bounds would hide rows from some readers")

// uuidSigns returns the sign bits of a manifest's UUID bounds. Only manifests with the same signs are merged.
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

// correctBounds changes the summaries that iceberg-go computed for the partitions, so that they hold for every reader.
// It fails if no such bounds exist.
func correctBounds(summaries []iceberg.FieldSummary, fields []iceberg.NestedField, partitions []partition) error {
	for i, field := range fields {
		summary := &summaries[i]
		if summary.LowerBound == nil {
			continue
		}
		var err error
		switch field.Type.(type) {
		case iceberg.Float32Type:
			err = setFloatBounds[float32](summary, boundedValues(partitions, i))
		case iceberg.Float64Type:
			err = setFloatBounds[float64](summary, boundedValues(partitions, i))
		case iceberg.StringType, iceberg.BinaryType:
			summary.LowerBound = nonNilBound(*summary.LowerBound)
			summary.UpperBound = nonNilBound(*summary.UpperBound)
		case iceberg.UUIDType:
			err = checkUUIDBounds(summary, boundedValues(partitions, i))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nonNilBound copies a bound into a slice that is never nil.
// A nil slice would be written as null, which tells readers that all values are null.
func nonNilBound(bound []byte) *[]byte { return new(append([]byte{}, bound...)) }

// boundedValues returns the values of one partition field that its bounds must include: all except null and NaN.
func boundedValues(partitions []partition, field int) []partitionValue {
	var values []partitionValue
	for _, p := range partitions {
		value := p[field]
		if value.present != 0 && !math.IsNaN(value.float) {
			values = append(values, value)
		}
	}
	return values
}

// setFloatBounds computes the bounds with Go's min and max, which sort -0.0 before 0.0 as Java does.
func setFloatBounds[T float32 | float64](summary *iceberg.FieldSummary, values []partitionValue) error {
	least := math.Inf(1)
	greatest := math.Inf(-1)
	for _, value := range values {
		least = min(least, value.float)
		greatest = max(greatest, value.float)
	}
	lower, lowerErr := iceberg.NewLiteral(T(least)).MarshalBinary()
	upper, upperErr := iceberg.NewLiteral(T(greatest)).MarshalBinary()
	summary.LowerBound = &lower
	summary.UpperBound = &upper
	return errors.Join(lowerErr, upperErr)
}

// checkUUIDBounds fails unless the bounds, which are in byte order, also include all values in Java's order.
func checkUUIDBounds(summary *iceberg.FieldSummary, values []partitionValue) error {
	lower := javaSortKey(string(*summary.LowerBound))
	upper := javaSortKey(string(*summary.UpperBound))
	for _, value := range values {
		if key := javaSortKey(value.bytes); key < lower || key > upper {
			return errAmbiguousUUIDOrder
		}
	}
	return nil
}

// javaSortKey flips the sign bits of a UUID's two halves, so that its bytes sort as Java sorts the UUID.
func javaSortKey(id string) string {
	flipped := []byte(id)
	for i := 0; i < len(flipped); i += 8 {
		flipped[i] ^= 0x80
	}
	return string(flipped)
}
