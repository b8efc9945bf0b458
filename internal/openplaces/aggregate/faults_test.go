package aggregate_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

// hookedStore calls beforeWrite before each write. If that returns an error, the write fails.
type hookedStore struct {
	store.Store
	beforeWrite func(key string) error
}

func (s hookedStore) Write(ctx context.Context, key string, body io.ReadSeeker, condition store.Condition) (string, error) {
	if err := s.beforeWrite(key); err != nil {
		return "", err
	}
	return s.Store.Write(ctx, key, body, condition)
}

func TestFailedCommitLeavesTheOldTableOrTheNew(t *testing.T) {
	for failing := range 3 {
		p := newProject(t, tables.Parcels)
		p.AutoPurge = true
		p.put(essex, indexed("parcel_id,geometry:square", "b,2"))
		p.requireSuccess(p.mergeUnits())
		p.put(addison, indexed("parcel_id,geometry:square", "a,1"))

		plain := p.Store
		writes := 0
		p.Store = hookedStore{plain, func(key string) error {
			if strings.HasSuffix(key, ".parquet") {
				writes++
				if writes > failing {
					return errors.New("no space left")
				}
			}
			return nil
		}}
		plan, err := p.mergeUnits()
		require.NoError(t, err)
		assert.Contains(t, plan.Failure, "no space left")
		p.Store = plain

		if got := tables.Read(t, plain, vermont); failing == 0 {
			assert.Equal(t, []string{"admin3_id,parcel_id,geometry", "US-VT-ES,b,2"}, got)
		} else {
			assert.Equal(t, []string{"admin3_id,geometry,parcel_id", "US-VT-AD,1,a", "US-VT-ES,2,b"}, got)
			assert.Contains(t, plan.Failure, "run again to split it")
		}
		p.requireFiles(vermont, tables.Sidecar(vermont), addison, tables.Sidecar(addison))

		p.requireSuccess(p.mergeUnits())
		p.requireTable(vermont, "admin3_id,parcel_id,geometry", "US-VT-AD,a,1", "US-VT-ES,b,2")
	}
}

func TestOriginalsAreKeptIfAnythingChangesAfterTheMerge(t *testing.T) {
	for _, changed := range []string{addison, vermont} {
		p := newProject(t, tables.Parcels)
		p.AutoPurge = true
		p.put(addison, rows("v:int", "1"))
		plain := p.Store
		locks := 0
		p.Store = hookedStore{plain, func(key string) error {
			if strings.HasSuffix(key, ".lock") {
				locks++
				if locks == 2 {
					rows("v:int", "1", "2").Put(t, plain, changed)
				}
			}
			return nil
		}}
		assert.Len(t, p.requireSuccess(p.mergeUnits()).With(finding.Kept), 1)
		p.requireFiles(addison, vermont)
	}
}

func TestAnotherWritersOutputIsNotOverwritten(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.AutoPurge = true
	p.put(addison, rows("v:int", "1"))
	plain := p.Store
	p.Store = hookedStore{plain, func(key string) error {
		if key == vermont {
			rows("theirs", "x").Put(t, plain, vermont)
		}
		return nil
	}}
	plan, err := p.mergeUnits()
	require.NoError(t, err)
	assert.Contains(t, plan.Failure, "changed by another writer")
	p.requireTable(vermont, "theirs", "x")
	p.requireFiles(addison, vermont)
}
