package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/internal/finding"
	"scrubber/internal/store"
)

const (
	batchesAtOnce = 4
	// sendMarginShare leaves the last tenth of the confirm window for retries.
	sendMarginShare = 10
)

// victim is one object to delete, or with Upload set in its target, the upload to abort.
type victim struct {
	target *target
	object store.Object
}

// runWave journals one wave of every target and then deletes it, in batches packed across targets.
// No batch starts after ctx ends; those under way run until finishing does.
func (e *execution) runWave(ctx, finishing context.Context, targets []*target, wave int) error {
	var items []journalItem
	var objects, uploads []victim
	for _, t := range targets {
		item := journalItem{Path: t.finding.Path}
		if t.active() && wave < len(t.Waves) {
			item.Objects = t.Waves[wave]
			for _, object := range item.Objects {
				objects = append(objects, victim{t, object})
			}
		}
		if t.active() && wave == 0 && t.Upload != nil {
			item.Upload = t.Upload
			uploads = append(uploads, victim{t, store.Object{Key: t.Upload.Key, Size: t.Upload.Bytes}})
		}
		if len(item.Objects) > 0 || item.Upload != nil {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		return nil
	}
	entry, err := e.journal.announce(ctx, wave, items)
	if err != nil {
		return err
	}

	markers := map[string]string{}
	err = e.send(ctx, slices.Collect(slices.Chunk(objects, e.batchSize)), batchesAtOnce, func(batch []victim, sendBy time.Time) {
		e.deleteBatch(finishing, batch, sendBy, markers)
	})
	if err == nil {
		err = e.send(ctx, slices.Collect(slices.Chunk(uploads, 1)), helpersAtOnce, func(batch []victim, _ time.Time) {
			e.abort(finishing, batch[0])
		})
	}
	return cmp.Or(err, e.journal.recordMarkers(finishing, entry, markers))
}

// send paces the batches, and hands on only the victims whose confirmation still holds.
func (e *execution) send(ctx context.Context, batches [][]victim, atOnce int, remove func([]victim, time.Time)) error {
	var senders errgroup.Group
	senders.SetLimit(atOnce)
	for _, batch := range batches {
		senders.Go(func() error {
			// Unlike WaitN, a reservation does not give up ahead of the context's deadline.
			select {
			case <-time.After(e.limiter.ReserveN(time.Now(), len(batch)).Delay()):
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := e.watch(ctx, batch); err != nil {
				return err
			}
			if batch, sendBy := e.admit(batch); len(batch) > 0 {
				remove(batch, sendBy)
			}
			return nil
		})
	}
	return senders.Wait()
}

// watch takes a fresh look at the targets whose deletion has outlasted the window, and halts those that have a writer.
func (e *execution) watch(ctx context.Context, batch []victim) error {
	watcher, isWatcher := e.Surveyor.(Watcher)
	var due []*target
	var findings []*finding.Finding
	e.mu.Lock()
	for _, v := range batch {
		if t := v.target; isWatcher && e.Window > 0 && t.started && !t.alarm && time.Now().After(t.confirmedUntil) && !slices.Contains(due, t) {
			due, findings = append(due, t), append(findings, t.finding)
		}
	}
	e.mu.Unlock()
	if len(due) == 0 {
		return nil
	}
	alarms, err := watcher.LookAgain(ctx, findings)
	if err != nil {
		return fmt.Errorf("look again during a long delete: %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, t := range due {
		if t.confirmedUntil = time.Now().Add(e.Window); alarms[i] != "" {
			t.alarm, t.err = true, errors.New(alarms[i])
		}
	}
	return nil
}

// admit drops the victims of targets that are halted or too late to start, and returns when the others' confirmation runs out.
func (e *execution) admit(batch []victim) (admitted []victim, sendBy time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, v := range batch {
		t := v.target
		if t.alarm {
			continue
		}
		if !t.started && !t.confirmedUntil.IsZero() {
			if t.late = t.late || time.Until(t.confirmedUntil) < e.Window/sendMarginShare; t.late {
				continue
			}
			sendBy = t.confirmedUntil
		}
		t.started = true
		admitted = append(admitted, v)
	}
	return admitted, sendBy
}

func (e *execution) deleteBatch(ctx context.Context, batch []victim, sendBy time.Time, markers map[string]string) {
	if !sendBy.IsZero() {
		ctx = store.SendBy(ctx, sendBy)
	}
	keys := make([]string, len(batch))
	for i, v := range batch {
		keys[i] = v.object.Key
	}
	results := e.Store.Delete(ctx, keys)

	e.mu.Lock()
	defer e.mu.Unlock()
	for i, result := range results {
		e.record(batch[i], result.Err)
		if result.Marker != "" {
			markers[keys[i]] = result.Marker
			batch[i].target.finding.HiddenBytes += batch[i].object.Size
			e.plan.Versioned = true
		}
	}
}

func (e *execution) abort(ctx context.Context, v victim) {
	err := errNoUploads
	if bucket, ok := e.Store.(*store.S3); ok {
		err = bucket.Abort(ctx, *v.target.Upload)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.record(v, err)
}

var errNoUploads = errors.New("a local folder has no multipart uploads")

func (e *execution) record(v victim, err error) {
	if err != nil {
		v.target.err = cmp.Or(v.target.err, err)
		return
	}
	v.target.remaining--
	v.target.finding.DeletedObjects++
	v.target.finding.DeletedBytes += v.object.Size
	if e.Progress != nil {
		e.Progress(1)
	}
}
