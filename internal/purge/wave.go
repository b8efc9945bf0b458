package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"scrubber/internal/ctxutil"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

const (
	batchesAtOnce = 4
	// sendMarginShare leaves the last tenth of the window for getting a request on its way.
	sendMarginShare = 10
	// splitInto is how many smaller batches replace one whose look took too long.
	splitInto = 10
)

var errNoUploads = errors.New("a local folder has no multipart uploads")

// wave is one wave of a group under way. No batch starts after ctx ends; those under way run until finishing does.
type wave struct {
	*execution
	finishing context.Context
	number    int
	markers   map[string]string
}

// runWave deletes one wave of every target, in batches packed across targets. It returns the delete markers that it made.
func (e *execution) runWave(ctx, finishing context.Context, targets []*target, number int) (map[string]string, error) {
	var objects, uploads []victim
	for _, t := range targets {
		if !t.hasWave(number) {
			continue
		}
		if t.Upload != nil {
			uploads = append(uploads, victim{target: t})
		}
		for i, object := range t.Objects {
			if object.Wave == number {
				objects = append(objects, victim{t, i})
			}
		}
	}
	w := &wave{execution: e, finishing: finishing, number: number, markers: map[string]string{}}
	batches := slices.AppendSeq(slices.Collect(slices.Chunk(objects, e.limiter.Burst())), slices.Chunk(uploads, e.limiter.Burst()))
	err := eachOrStop(ctx, batchesAtOnce, batches, func(batch []victim) error { return w.deliver(ctx, batch) })
	return w.markers, err
}

// deliver sends a batch until each key has its outcome. Every retry follows a new look.
func (w *wave) deliver(ctx context.Context, batch []victim) error {
	for try := 1; len(batch) > 0; try++ {
		if err := w.pace(ctx, len(batch)); err != nil {
			return err
		}
		var pause time.Duration
		var err error
		if batch, pause, err = w.lookAndSend(ctx, batch, try); err != nil {
			return err
		}
		if len(batch) > 0 {
			_ = ctxutil.Sleep(ctx, pause) // pace reports a stop.
		}
	}
	return nil
}

// lookAndSend returns the victims that are worth another try, and how long to wait for it.
func (w *wave) lookAndSend(ctx context.Context, batch []victim, try int) (again []victim, pause time.Duration, err error) {
	batch, sendBy, err := w.look(ctx, batch, try > 1)
	if err != nil || len(batch) == 0 {
		return nil, 0, err
	}
	if ctx.Err() != nil {
		return nil, 0, context.Cause(ctx)
	}
	if w.isFresh(sendBy) {
		return w.send(batch, sendBy, try)
	}

	// The look took too long. One at fewer targets may not.
	targets := byTarget(batch)
	if len(targets) == 1 {
		w.mu.Lock()
		defer w.mu.Unlock()
		batch[0].err = fmt.Errorf("it could not be confirmed and deleted within %s: run again when the servers are less busy", w.Window)
		return nil, 0, nil
	}
	for some := range slices.Chunk(targets, (len(targets)+splitInto-1)/splitInto) {
		failed, wait, err := w.lookAndSend(ctx, slices.Concat(some...), try)
		if err != nil {
			return nil, 0, err
		}
		again, pause = append(again, failed...), max(pause, wait)
	}
	return again, pause, nil
}

// isFresh reports whether a look that runs out then still allows a delete. The zero time never runs out.
func (e *execution) isFresh(until time.Time) bool {
	return until.IsZero() || time.Until(until) >= e.Window/sendMarginShare
}

// byTarget cuts a batch into the victims of each target.
func byTarget(batch []victim) (runs [][]victim) {
	start := 0
	for i := range batch {
		if i+1 == len(batch) || batch[i+1].target != batch[i].target {
			runs, start = append(runs, batch[start:i+1]), i+1
		}
	}
	return runs
}

func (w *wave) send(batch []victim, sendBy time.Time, try int) (again []victim, pause time.Duration, err error) {
	w.mu.Lock()
	batch = slices.DeleteFunc(slices.Clone(batch), func(v victim) bool { return !v.active() })
	for _, v := range batch {
		v.sent[v.index], v.wavesBegun = true, w.number+1
	}
	w.mu.Unlock()
	if len(batch) == 0 {
		return nil, 0, nil
	}
	results := w.remove(batch, sendBy)

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, result := range results {
		v := batch[i]
		if delay, retry := store.RetryDelay(try, result.Err); retry {
			again, pause = append(again, v), delay
			continue
		}
		switch {
		case errors.Is(result.Err, store.ErrChanged):
			v.sent[v.index] = try > 1
			v.meetWriter(v.object().Key + " was written again")
		case result.Err != nil:
			v.err = cmp.Or(v.err, result.Err)
		default:
			w.count(v, result.Marker != "")
			// MinIO keeps no versions of placeholders.
			if w.versioned && w.promisesUndo() && result.Marker == "" && !result.WasAbsent && v.Upload == nil && !v.object().IsPlaceholder() {
				err = fmt.Errorf("the bucket kept no version of %s, so restore cannot bring that back: check its versioning, and run again", v.object().Key)
			}
		}
		if result.Marker != "" {
			w.markers[v.object().Key] = result.Marker
			w.Plan.Versioned = !w.trashes
		}
	}
	return again, pause, err
}

// remove makes one try. A batch holds objects or uploads, never both.
func (w *wave) remove(batch []victim, sendBy time.Time) []store.Deletion {
	if batch[0].Upload == nil {
		objects := make([]store.Object, len(batch))
		for i, v := range batch {
			objects[i] = v.object()
		}
		if _, copied := w.Store.(store.Copier); w.trashes && !copied {
			return w.moveToTrash(w.finishing, objects)
		}
		return w.Store.DeleteUnchanged(w.finishing, objects, sendBy)
	}
	results := make([]store.Deletion, len(batch))
	bucket, onS3 := w.Store.(store.Bucket)
	_ = parallel.Each(context.WithoutCancel(w.finishing), requestsAtOnce, len(batch), func(_ context.Context, i int) error {
		if results[i].Err = errNoUploads; onS3 {
			results[i].Err = bucket.Abort(w.finishing, *batch[i].Upload, sendBy)
		}
		return nil
	})
	return results
}

// count records that a victim is gone. The caller holds the mutex.
func (e *execution) count(v victim, versioned bool) {
	size := v.object().Size
	v.remaining--
	v.finding.DeletedObjects++
	v.finding.DeletedBytes += size
	if v.Trashed || versioned {
		v.finding.HiddenBytes += size
	}
	if e.Progress != nil {
		e.Progress(1)
	}
}
