package aggregate_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

// claimNulls has a file's statistics say that its last column is all null. The merge believes them.
func (p *project) claimNulls(key string) {
	content := []byte(p.contents()[key])
	end := len(content) - 8
	start := end - int(binary.LittleEndian.Uint32(content[end:]))
	footer, err := metadata.NewFileMetaData(content[start:end], nil)
	require.NoError(p, err)
	chunks := footer.RowGroups[0].Columns
	chunks[len(chunks)-1].MetaData.Statistics.NullCount = &footer.NumRows
	var tail bytes.Buffer
	_, err = footer.WriteTo(&tail, nil)
	require.NoError(p, err)
	content = append(binary.LittleEndian.AppendUint32(append(content[:start], tail.Bytes()...), uint32(tail.Len())), "PAR1"...)
	_, err = p.Store.Write(p.Context(), key, bytes.NewReader(content), store.Condition{})
	require.NoError(p, err)
}

func TestAMergeThatLosesValuesChangesNoFile(t *testing.T) {
	const want = `does not match its inputs: column "price" has other values`
	p := newProject(t, tables.Parcels)
	p.AutoPurge = true
	p.put(addison, rows("id,price:int", "a,1"))
	p.claimNulls(addison)
	assert.Contains(t, p.stops(p.mergeUnits), want)

	// Without its price the input seems to repeat the output's row, so that there is nothing to write.
	p = newProject(t, tables.Monthly)
	p.AutoPurge = true
	p.put(p.key("202101"), rows("id,price:int", "a,-"))
	p.succeeds(p.rollUp())
	p.put(p.key("202101"), rows("id,price:int", "a,1"))
	p.claimNulls(p.key("202101"))
	assert.Contains(t, p.stops(p.rollUp), want)
}

// garbling is a store that changes a byte of each table that it is given.
type garbling struct{ store.Store }

func (g garbling) Write(ctx context.Context, key string, body io.ReadSeeker, condition store.Condition) (string, error) {
	content, err := io.ReadAll(body)
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(key, ".parquet") {
		content[20]++
	}
	return g.Store.Write(ctx, key, bytes.NewReader(content), condition)
}

func TestOriginalsStayIfTheOutputIsNotStoredAsWritten(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.put(addison, rows("v:int", "1"))
	p.AutoPurge, p.Store = true, garbling{p.Store}
	plan, err := p.mergeUnits()
	require.NoError(t, err)
	assert.Contains(t, plan.Failure, "does not read back as it was written")
	p.hasOnly(addison, vermont)
}
