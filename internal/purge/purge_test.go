package purge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/store"
)

// confirmFunc confirms every finding, after a hook that may take time or change the order.
type confirmFunc func(group []*finding.Finding, orders []Confirmation)

func (hook confirmFunc) Confirm(_ context.Context, group []*finding.Finding) ([]Confirmation, error) {
	orders := make([]Confirmation, len(group))
	for i, f := range group {
		orders[i].Phases = [][]store.Object{{{Key: f.Path + "/first", Size: 1}}, {{Key: f.Path + "/second", Size: 2}}}
	}
	if hook != nil {
		hook(group, orders)
	}
	return orders, nil
}

func planOf(m *memoryStore, count int) *finding.Plan {
	plan := &finding.Plan{}
	for i := range count {
		path := fmt.Sprintf("data/%05d", i)
		plan.Findings = append(plan.Findings, finding.Finding{Path: path, Action: finding.WouldDelete, Objects: 2})
		m.objects[path+"/first"], m.objects[path+"/second"] = store.Object{Key: path + "/first", Size: 1}, store.Object{Key: path + "/second", Size: 2}
	}
	return plan
}

func TestExecute_DeletesNothingUnlessAllIsWell(t *testing.T) {
	for name, spoil := range map[string]func(*purge, *finding.Plan){
		"dry run": func(p *purge, _ *finding.Plan) { p.AutoPurge = false },
		"refusal": func(_ *purge, plan *finding.Plan) { plan.Refusals = []string{"no"} },
		"failure": func(_ *purge, plan *finding.Plan) { plan.Failure = "no" },
		"kept": func(p *purge, _ *finding.Plan) {
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Confirmation) { orders[0].KeepReason = "changed" })
		},
		"out of scope": func(p *purge, _ *finding.Plan) { p.Scope = FolderScope("other/") },
		"a neighbour's key": func(p *purge, plan *finding.Plan) {
			p.Scope, plan.Findings[0].Path = FolderScope("data/0000/"), "data/0000"
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Confirmation) { orders[0].Phases[0][0].Key = "data/00000/first" })
		},
		"a key of its own": func(p *purge, _ *finding.Plan) {
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Confirmation) {
				orders[0].Phases[0][0].Key = "data/" + TrashFolder + "x"
			})
		},
		"a failed commit": func(p *purge, plan *finding.Plan) {
			plan.Findings = append(plan.Findings, finding.Finding{Class: "table", Action: finding.WouldDelete})
			p.Commit = &Commit{Class: "table", Do: func(context.Context, *finding.Finding) error { return errors.New("no") }}
		},
		"a commit that is kept": func(p *purge, plan *finding.Plan) {
			plan.Findings = append(plan.Findings, finding.Finding{Class: "table", Action: finding.Kept})
			p.Commit = &Commit{Class: "table"}
		},
		"no receipt": func(p *purge, _ *finding.Plan) {
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Confirmation) {
				orders[0].BeforeDelete = func(context.Context) error { return errors.New("disk full") }
			})
		},
	} {
		m := newMemoryStore()
		plan := planOf(m, 1)
		p := purge{Task: Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil)}, Options: Options{AutoPurge: true}}
		spoil(&p, plan)
		Execute(t.Context(), p.Options, p.Task)
		assert.Len(t, m.keys("data/"), 2, name)
		assert.Empty(t, plan.With(finding.Deleted), name)
	}
}

func TestExecute_PacksFullBatchesWithinTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMemoryStore(), time.Now()
		var mu sync.Mutex
		sent := 0
		m.onDelete = func(keys []string) {
			mu.Lock()
			defer mu.Unlock()
			assert.Len(t, keys, store.MaxDelete)
			sent += len(keys)
			assert.LessOrEqual(t, float64(sent), 2000*time.Since(start).Seconds()+store.MaxDelete)
		}
		plan := planOf(m, 5000)
		Execute(t.Context(), Options{AutoPurge: true, Rate: 2000}, Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil), Window: 10 * time.Second})
		assert.Len(t, plan.With(finding.Deleted), 5000)
		assert.Empty(t, m.keys("data/"))
		assert.Less(t, time.Since(start), 5*time.Second)
	})
}

func TestExecute_ConfirmsAgainWhatMissedTheWindow(t *testing.T) {
	for perFinding, deleted := range map[time.Duration]int{500 * time.Millisecond: 40, 11 * time.Second: 0} {
		synctest.Test(t, func(t *testing.T) {
			m := newMemoryStore()
			var confirmed sync.Map
			slow := confirmFunc(func(group []*finding.Finding, _ []Confirmation) {
				for _, f := range group {
					confirmed.Store(f.Path+"/first", time.Now())
				}
				time.Sleep(time.Duration(len(group)) * perFinding)
			})
			m.onDelete = func(keys []string) {
				if at, isFirst := confirmed.Load(keys[0]); isFirst {
					assert.WithinDuration(t, at.(time.Time), time.Now(), 10*time.Second)
				}
			}
			plan := planOf(m, 40)
			Execute(t.Context(), Options{AutoPurge: true}, Task{Plan: plan, Store: m, Surveyor: slow, Window: 10 * time.Second})
			assert.Len(t, plan.With(finding.Deleted), deleted)
			assert.Len(t, plan.With(finding.Failed), 40-deleted)
			assert.Len(t, m.keys("data/"), 2*(40-deleted))
		})
	}
}

// watched is one folder in a memoryStore, whose writer turns up at a given time.
type watched struct {
	store    *memoryStore
	writerAt time.Time
	// onLook, if set, sees each page.
	onLook func(RecheckRequest)
}

func (w watched) Confirm(ctx context.Context, _ []*finding.Finding) ([]Confirmation, error) {
	objects, err := store.All(ctx, w.store, "data/")
	return []Confirmation{{Phases: [][]store.Object{objects}}}, err
}

func (w watched) Recheck(ctx context.Context, pages []RecheckRequest) ([]Observation, error) {
	if w.onLook != nil {
		w.onLook(pages[0])
	}
	objects, err := store.All(ctx, w.store, "data/")
	seen := Observation{Objects: slices.DeleteFunc(objects, func(o store.Object) bool { return pages[0].Span != nil && !pages[0].Span.Contains(o.Key) })}
	if time.Now().After(w.writerAt) {
		seen.Writer = "a writer"
	}
	return []Observation{seen}, err
}

// folderTask makes one finding of twice so many objects.
func folderTask(w watched, pairs int) Task {
	planOf(w.store, pairs)
	plan := &finding.Plan{Findings: []finding.Finding{{Path: "data", Action: finding.WouldDelete}}}
	return Task{Plan: plan, Store: w.store, Surveyor: w, Window: 10 * time.Second, Undoable: true}
}

func TestExecute_WatchesADeleteThatOutlastsTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := folderTask(watched{store: newMemoryStore(), writerAt: time.Now().Add(15 * time.Second)}, 30)
		Execute(t.Context(), Options{AutoPurge: true, Rate: 1}, task)
		assert.Contains(t, task.Plan.Findings[0].BlockedBy, "a writer")
		assert.InDelta(t, 20, task.Plan.Findings[0].DeletedObjects, 5)
	})
}

func TestExecute_LooksAgainBeforeEachRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMemoryStore(), time.Now()
		task := folderTask(watched{store: m, writerAt: start.Add(12 * time.Second)}, 2)
		m.deleteErr = func() error {
			if time.Since(start) < 12*time.Second {
				return &smithy.GenericAPIError{Code: "SlowDown"}
			}
			return nil
		}
		Execute(t.Context(), Options{AutoPurge: true, TrashFor: time.Hour}, task)
		assert.Len(t, m.keys("data/"), 4)
		assert.Contains(t, task.Plan.Findings[0].BlockedBy, "a writer")
	})
}

func TestExecute_LooksAtALargeFindingPageByPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryStore()
		var wholeLooks, pageLooks atomic.Int32
		task := folderTask(watched{store: m, writerAt: time.Now().Add(time.Hour), onLook: func(page RecheckRequest) {
			if page.Span == nil {
				wholeLooks.Add(1)
			} else {
				pageLooks.Add(1)
			}
		}}, 2500)
		Execute(t.Context(), Options{AutoPurge: true, TrashFor: time.Hour}, task)
		assert.Equal(t, finding.Deleted, task.Plan.Findings[0].Action)
		assert.Len(t, m.keys(TrashFolder), 5000)
		assert.EqualValues(t, 5, pageLooks.Load())
		assert.EqualValues(t, 1, wholeLooks.Load(), "after the last delete")
	})
}

func TestExecute_EmptiesTheTrashAfterEachEntrysOwnPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryStore()
		run := func(plan *finding.Plan, options Options) int {
			Execute(t.Context(), options, Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil), Undoable: true})
			return len(m.keys(TrashFolder))
		}
		require.Equal(t, 6, run(planOf(m, 3), Options{AutoPurge: true, TrashFor: 14 * 24 * time.Hour}))
		time.Sleep(13 * 24 * time.Hour)
		assert.Equal(t, 6, run(&finding.Plan{}, Options{AutoPurge: true}), "a later --trash-for does not shorten it")
		time.Sleep(25 * time.Hour)
		assert.Equal(t, 6, run(&finding.Plan{}, Options{}), "a dry run")
		assert.Equal(t, 6, run(&finding.Plan{Failure: "no"}, Options{AutoPurge: true}))
		assert.Equal(t, 6, run(&finding.Plan{Refusals: []string{"no"}}, Options{AutoPurge: true}))
		assert.Zero(t, run(&finding.Plan{}, Options{AutoPurge: true, TrashFor: 100 * 24 * time.Hour}))
		assert.Empty(t, m.keys(undoFolder))
	})
}

func TestExecute_StopsWhenTheLeaseIsLost(t *testing.T) {
	for cause, lose := range map[string]func(m *memoryStore){
		"lost to somebody else": func(m *memoryStore) {
			// Between two renewals. During one, this store would write the lease again, as it ignores conditions.
			time.AfterFunc(time.Minute+time.Second, func() { m.Delete(context.Background(), m.keys(leasesFolder)) })
		},
		"could not be renewed": func(m *memoryStore) {
			start := time.Now()
			m.onWrite = func(key string) error {
				if strings.HasPrefix(key, leasesFolder) && time.Since(start) > time.Minute {
					return errors.New("denied")
				}
				return nil
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			m, start := newMemoryStore(), time.Now()
			plan := planOf(m, 1000)
			lose(m)
			Execute(t.Context(), Options{AutoPurge: true, Rate: 1}, Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil)})
			assert.Contains(t, plan.Failure, cause)
			assert.Less(t, time.Since(start), leaseTerm)
			assert.NotEmpty(t, plan.With(finding.Blocked))
			assert.Empty(t, plan.With(finding.WouldDelete))
			var gone int64
			for _, f := range plan.Findings {
				gone += f.DeletedObjects
			}
			assert.Len(t, m.keys("data/"), 2000-int(gone))
		})
	}
}
