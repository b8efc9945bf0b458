package group

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"scrubber/internal/openplaces/aggregate/frame"
	"scrubber/internal/openplaces/aggregate/spill"
)

// runningBytes is the most memory that the running values of all groups may take.
var runningBytes = 96 << 20

var errMustSort = errors.New("the groups need sorting")

// keyed is a batch with the key of each row, and the rank of its lead.
type keyed struct {
	frame.Batch
	keys   spill.Keys
	hashes []uint32
	ranks  []uint64
}

// stream is the state of a pass that keeps a running value for each group.
type stream struct {
	*plan
	index   keyIndex
	running []accumulator
}

// streamed fails with errMustSort, before it has visited anything, if one pass will not do.
func (p *plan) streamed(ctx context.Context, visit func(frame.Batch) error) (int64, error) {
	if slices.ContainsFunc(p.reducers, func(r reducer) bool { return r.start == nil }) || p.Lead != nil && p.Lead.Geo == nil && !rankable(*p.Lead) {
		return 0, errMustSort
	}
	s := &stream{plan: p}
	for _, r := range p.reducers {
		s.running = append(s.running, r.start())
	}
	rows, err := scan(ctx, p, p.key, s.add)
	if err != nil || rows == 0 {
		return 0, err
	}
	reduced := frame.Batch{Rows: s.index.keys.Len(), Arrays: make([]arrow.Array, len(s.running))}
	for i, running := range s.running {
		if reduced.Arrays[i], err = running.result(); err != nil {
			return 0, p.failed(p.reducers[i].from, err)
		}
		s.running[i] = nil
	}
	for order := range slices.Chunk(s.index.keys.Order(), frame.BatchRows(p.Table.RowBytes)) {
		batch, err := reduced.Take(order)
		if err == nil {
			err = visit(batch)
		}
		if err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func (p *plan) key(batch frame.Batch) keyed {
	k := keyed{Batch: batch, hashes: make([]uint32, batch.Rows)}
	k.keys = spill.NewKeys(frame.MultiColumnKey(p.By, batch.Arrays), batch.Rows)
	for row := range k.hashes {
		k.hashes[row] = uint32(xxh3.Hash(k.keys.At(int32(row))))
	}
	if p.Lead != nil {
		k.ranks = ranks(batch.Arrays[len(batch.Arrays)-1], true)
	}
	return k
}

func (s *stream) add(batch keyed) error {
	placed := placement{groups: s.index.number(batch.keys, batch.hashes), ranks: batch.ranks}
	placed.count = s.index.keys.Len()

	held := s.index.bytes()
	pipe := frame.Pipeline[int]{Consume: func(bytes int) error {
		held += bytes
		return nil
	}}
	for i, r := range s.reducers {
		if err := pipe.Go(func() (int, error) {
			if err := s.running[i].add(batch.Arrays[r.input], placed); err != nil {
				return 0, s.failed(r.from, err)
			}
			return s.running[i].bytes(), nil
		}); err != nil {
			return err
		}
	}
	if err := pipe.Wait(); err != nil || held <= runningBytes {
		return err
	}
	return errMustSort
}
