package dataroot

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox"
)

func encodedFooterOf(t testing.TB, table sandbox.Table) []byte {
	file := table.Parquet()
	encoded, err := readEncodedFooter(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))))
	require.NoError(t, err)
	return encoded
}

var tableWithMetadata = sandbox.Table{Rows: 3, Numbers: []string{"n"}, Footer: map[string]string{CoverageKey: `["b","a"]`, EmptyReasonKey: "why", "pandas": "{}"}}

func TestFooterSummary(t *testing.T) {
	summaryOf := func(table sandbox.Table) FooterSummary {
		summary := FooterSummary{encoded: encodedFooterOf(t, table)}
		require.NoError(t, summary.decode(t.Context()))
		return summary
	}
	summary := summaryOf(tableWithMetadata)
	coverage, err := summary.Coverage()
	require.NoError(t, err)
	assert.Equal(t, Coverage{"a", "b"}, coverage)
	assert.Equal(t, "why", summary.EmptyReason)
	assert.EqualValues(t, 3, summary.Rows)
	assert.Equal(t, summary.SchemaHash, summaryOf(sandbox.Table{Rows: 9, Numbers: []string{"n"}}).SchemaHash)
	assert.NotEqual(t, summary.SchemaHash, summaryOf(sandbox.Table{Rows: 3, Texts: []string{"n"}}).SchemaHash)

	for size := range summary.encoded {
		cut := FooterSummary{encoded: summary.encoded[:size]}
		require.Error(t, cut.decode(t.Context()), "cut to %d bytes", size)
	}
	zeroed := FooterSummary{encoded: make([]byte, len(summary.encoded))}
	require.Error(t, zeroed.decode(t.Context()))
}

func FuzzFooterSummary(f *testing.F) {
	f.Add(encodedFooterOf(f, tableWithMetadata))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if summary := (FooterSummary{encoded: encoded}); summary.decode(t.Context()) == nil {
			require.NotZero(t, summary.SchemaHash)
		}
	})
}

// BenchmarkDecodeFooter compares FooterSummary with arrow-go's decoder, on the footer of a table like a county's parcels:
// 60 columns with statistics, one row group, and the metadata that pandas adds.
func BenchmarkDecodeFooter(b *testing.B) {
	table := sandbox.Table{Rows: 1000, Footer: map[string]string{
		CoverageKey: `["US-VT-AD"]`,
		"pandas":    strings.Repeat(`{"name": "column", "pandas_type": "float64", "numpy_type": "float64", "metadata": null},`, 60),
	}}
	for i := range 30 {
		table.Numbers = append(table.Numbers, fmt.Sprintf("assessed_value_%d", i))
		table.Texts = append(table.Texts, fmt.Sprintf("land_use_code_%d", i))
	}
	encoded := encodedFooterOf(b, table)

	b.Run("summary", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(encoded)))
		for b.Loop() {
			summary := FooterSummary{encoded: encoded}
			if err := summary.decode(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("arrow-go", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(encoded)))
		for b.Loop() {
			if _, err := decodeFooter(encoded); err != nil {
				b.Fatal(err)
			}
		}
	})
}
