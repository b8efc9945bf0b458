package iceberg

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"scrubber/finding"
	"scrubber/internal/parallel"
)

// A table that was moved, cloned or filled by an import names files outside its location, and only its manifests show that.

// walksAtOnce is low because each walk has a read budget of its own.
const walksAtOnce = 4

// borrowed has the files that tables name outside their own locations, by the hash of the loose name, so that
// no spelling of a path hides one. Two tables for each are enough to find one that is not the table at hand.
type borrowed map[xxh3.Uint128][2]*resident

func (b borrowed) add(file address, borrower *resident) {
	key := xxh3.HashString128(looseName(string(file)))
	if first := b[key][0]; first != borrower {
		b[key] = [2]*resident{borrower, first}
	}
}

func (b borrowed) by(key string, except *resident) *resident {
	for _, borrower := range b[xxh3.HashString128(looseName(key))] {
		if borrower != except {
			return borrower
		}
	}
	return nil
}

// keepBorrowed keeps the files of the plan that a table other than self names. self may be nil.
func (l *Maintainer) keepBorrowed(ctx context.Context, plan *finding.Plan, self *resident, ignored Ignored) error {
	doomed := slices.DeleteFunc(plan.With(finding.WouldDelete), func(row *finding.Finding) bool { return row.Class == Table })
	if len(doomed) == 0 {
		return nil
	}
	c, err := l.takeCensus(ctx)
	if err != nil {
		return err
	}
	if c.doubt = l.walkResidents(ctx, c, self, ignored); c.doubt != nil {
		return c.doubt
	}
	for _, row := range doomed {
		if borrower := c.borrowed.by(row.Path, self); borrower != nil {
			row.Keep(finding.Kept, "the table "+borrower.String()+" names it, or a file of the same name")
		}
	}
	return nil
}

// walkResidents reads the manifests of the tables that have not been read yet.
func (l *Maintainer) walkResidents(ctx context.Context, c *census, self *resident, ignored Ignored) error {
	unwalked := slices.DeleteFunc(slices.Clone(c.residents), func(r *resident) bool { return r == self || r.table == nil || r.table.walked })
	var mutex sync.Mutex
	return parallel.Each(ctx, walksAtOnce, len(unwalked), func(ctx context.Context, i int) error {
		r := unwalked[i]
		home, trueHome := r.table.location, r.table.location.target()
		visit := func(named reference) {
			a := addressOf(named.location)
			if target := a.target(); named.role != versionHint && (!a.inside(home) || !target.inside(trueHome)) {
				mutex.Lock()
				defer mutex.Unlock()
				c.borrowed.add(a, r)
				c.borrowed.add(target, r)
			}
		}
		err := l.withVersion(ctx, r, func(v *version) error {
			walker := l.newWalker(ignored, visit)
			walker.lenient = !r.iceberg
			return walker.walk(ctx, v)
		})
		if err != nil && !errors.Is(err, errNoTable) {
			return unread(r.String(), err)
		}
		r.table.walked = true
		return nil
	})
}
