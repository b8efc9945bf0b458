package dataroot

import (
	"bytes"
	"io"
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

var annotated = sandbox.Table{Rows: 3, Numbers: []string{"n"}, Footer: map[string]string{CoverageKey: `["b","a"]`, EmptyReasonKey: "why", "pandas": "{}"}}

func TestOutline(t *testing.T) {
	outlineOf := func(table sandbox.Table) Outline {
		outline := Outline{encoded: encodedFooterOf(t, table)}
		require.NoError(t, outline.decode(t.Context()))
		return outline
	}
	outline := outlineOf(annotated)
	coverage, err := outline.Coverage()
	require.NoError(t, err)
	assert.Equal(t, Coverage{"a", "b"}, coverage)
	assert.Equal(t, "why", outline.EmptyReason)
	assert.EqualValues(t, 3, outline.Rows)
	assert.Equal(t, outline.SchemaHash, outlineOf(sandbox.Table{Rows: 9, Numbers: []string{"n"}}).SchemaHash)
	assert.NotEqual(t, outline.SchemaHash, outlineOf(sandbox.Table{Rows: 3, Texts: []string{"n"}}).SchemaHash)

	for size := range outline.encoded {
		cut := Outline{encoded: outline.encoded[:size]}
		require.Error(t, cut.decode(t.Context()), "cut to %d bytes", size)
	}
	zeroed := Outline{encoded: make([]byte, len(outline.encoded))}
	require.Error(t, zeroed.decode(t.Context()))
}

func FuzzOutline(f *testing.F) {
	f.Add(encodedFooterOf(f, annotated))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if outline := (Outline{encoded: encoded}); outline.decode(t.Context()) == nil {
			require.NotZero(t, outline.SchemaHash)
		}
	})
}
