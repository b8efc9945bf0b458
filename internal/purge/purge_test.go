package purge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/finding"
	"scrubber/internal/store"
)

// confirmFunc confirms every finding, after a hook that may take time or change the order.
type confirmFunc func(group []*finding.Finding, orders []Order)

func (hook confirmFunc) Confirm(_ context.Context, group []*finding.Finding) ([]Order, error) {
	orders := make([]Order, len(group))
	for i, f := range group {
		orders[i].Waves = [][]store.Object{{{Key: f.Path + "/first", Size: 1}}, {{Key: f.Path + "/second", Size: 2}}}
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
		m.objects[path+"/first"], m.objects[path+"/second"] = store.Object{}, store.Object{}
	}
	return plan
}

func TestExecute_DeletesNothingUnlessAllIsWell(t *testing.T) {
	for name, spoil := range map[string]func(*purge, *finding.Plan){
		"dry run": func(p *purge, _ *finding.Plan) { p.AutoPurge = false },
		"refusal": func(_ *purge, plan *finding.Plan) { plan.Refusals = []string{"no"} },
		"failure": func(_ *purge, plan *finding.Plan) { plan.Failure = "no" },
		"kept": func(p *purge, _ *finding.Plan) {
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Order) { orders[0].Keep = "changed" })
		},
		"no receipt": func(p *purge, _ *finding.Plan) {
			p.Surveyor = confirmFunc(func(_ []*finding.Finding, orders []Order) {
				orders[0].Before = func(context.Context) error { return errors.New("disk full") }
			})
		},
	} {
		m := newMemoryStore()
		plan := planOf(m, 1)
		p := purge{Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil)}, Options{AutoPurge: true}}
		spoil(&p, plan)
		Execute(t.Context(), p.Task, p.Options)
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
		Execute(t.Context(), Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil), Window: 10 * time.Second}, Options{AutoPurge: true, Rate: 2000})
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
			slow := confirmFunc(func(group []*finding.Finding, _ []Order) {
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
			Execute(t.Context(), Task{Plan: plan, Store: m, Surveyor: slow, Window: 10 * time.Second}, Options{AutoPurge: true})
			assert.Len(t, plan.With(finding.Deleted), deleted)
			assert.Len(t, plan.With(finding.Failed), 40-deleted)
			assert.Len(t, m.keys("data/"), 2*(40-deleted))

			history, err := readHistory(t.Context(), m, plan.Journals[0])
			require.NoError(t, err)
			assert.Len(t, history.findings[0].objects, max(1, deleted/20), "each key once, however often it was announced")
		})
	}
}

// longDelete is one finding with a minute's worth of objects, whose writer turns up at a given time.
type longDelete struct {
	objects  []store.Object
	writerAt time.Time
}

func (l longDelete) Confirm(context.Context, []*finding.Finding) ([]Order, error) {
	return []Order{{Waves: [][]store.Object{l.objects}}}, nil
}

func (l longDelete) LookAgain(context.Context, []*finding.Finding) ([]string, error) {
	if time.Now().After(l.writerAt) {
		return []string{"a writer"}, nil
	}
	return []string{""}, nil
}

func TestExecute_WatchesADeleteThatOutlastsTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemoryStore()
		plan, surveyor := planOf(m, 30), longDelete{writerAt: time.Now().Add(15 * time.Second)}
		plan.Findings = plan.Findings[:1]
		for _, key := range m.keys("data/") {
			surveyor.objects = append(surveyor.objects, store.Object{Key: key})
		}
		Execute(t.Context(), Task{Plan: plan, Store: m, Surveyor: surveyor, Window: 10 * time.Second}, Options{AutoPurge: true, Rate: 1})
		assert.Equal(t, "a writer", plan.Findings[0].BlockedBy)
		assert.InDelta(t, 20, plan.Findings[0].DeletedObjects, 5)
	})
}

func TestExecute_StopsWhenTheLeaseIsLost(t *testing.T) {
	for cause, lose := range map[string]func(m *memoryStore){
		"lost to somebody else": func(m *memoryStore) {
			time.AfterFunc(time.Minute, func() { m.Delete(context.Background(), m.keys(leasesFolder)) })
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
			Execute(t.Context(), Task{Plan: plan, Store: m, Surveyor: confirmFunc(nil)}, Options{AutoPurge: true, Rate: 1})
			assert.Contains(t, plan.Failure, cause)
			assert.Less(t, time.Since(start), LeaseTerm)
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
