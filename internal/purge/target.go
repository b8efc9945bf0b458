package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"scrubber/finding"
	"scrubber/internal/store"
)

// target is a confirmed finding on its way out.
type target struct {
	journalItem
	finding *finding.Finding
	before  func(context.Context) error

	// lookedAt is when the last look at the whole of it began. The look before the copies does not count.
	lookedAt time.Time
	// sent says, for each object or for the upload, that a request which may have deleted it has been sent.
	sent       []bool
	remaining  int
	wavesBegun int

	// keep is what a later look found changed, and err what failed. Either halts it.
	keep string
	err  error
	// writer is the first sign of somebody who writes to it or claims it.
	writer string
	// alarm is set if that came after the first delete, and toPutBack while keys that the purge deleted are still missing.
	alarm     string
	toPutBack bool
}

// victim is one object of a target, or the upload that it stands for.
type victim struct {
	*target
	index int
}

func (v victim) object() store.Object {
	if v.Upload != nil {
		return store.Object{Key: v.Upload.Key, Size: v.Upload.Bytes}
	}
	return v.Objects[v.index].Object
}

// objects returns all that an order deletes, wave by wave.
func (o Confirmation) objects() (objects []journalObject) {
	for wave, members := range append(slices.Clip(o.Phases), o.Markers) {
		for _, object := range members {
			objects = append(objects, journalObject{Object: object, Wave: wave, IsMarker: wave == len(o.Phases)})
		}
	}
	slices.SortFunc(objects, inDeleteOrder)
	return objects
}

// newTargets fails if a surveyor has named a key that the purge may not touch.
func (e *execution) newTargets(group []*finding.Finding, orders []Confirmation) (targets []*target, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, order := range orders {
		f := group[i]
		if order.KeepReason != "" {
			f.Keep(finding.Kept, order.KeepReason)
			continue
		}
		objects := order.objects()
		if slices.ContainsFunc(objects, func(o journalObject) bool { return store.InHousekeeping(o.Key) }) {
			f.Keep(finding.Kept, "it lies in a "+store.Housekeeping+" folder, which holds journals and the trash")
			continue
		}
		t := &target{finding: f, before: order.BeforeDelete, journalItem: journalItem{
			Path: f.Path, Fingerprint: cmp.Or(f.Resumes.Fingerprint, f.Fingerprint), Resumes: f.Resumes.Journals, Objects: objects, Upload: order.Upload,
			Trashed: e.trashes && order.Upload == nil, Unproven: e.lacksProof(f),
		}}
		if t.remaining = len(t.Objects); t.Upload != nil {
			t.Objects, t.remaining = nil, 1
		}
		t.sent = make([]bool, t.remaining)
		for index := range t.sent {
			if key := (victim{t, index}).object().Key; key == "" || !e.Scope.allows(cmp.Or(order.Folder, f.Path), key) {
				return nil, fmt.Errorf("%s/%s lies outside the scope of this purge, and stays: this is a bug, please report it", e.Store.URL(), key)
			}
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func (t *target) active() bool { return t.keep == "" && t.err == nil }

func (t *target) touched() bool { return slices.Contains(t.sent, true) }

func (t *target) removed() bool { return t.active() && t.remaining == 0 }

func (t *target) meetWriter(sign string) {
	t.keep, t.writer = cmp.Or(t.keep, sign), cmp.Or(t.writer, sign)
}

func (e *execution) isActive(t *target) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return t.active()
}

// large says that one request cannot list it, so that each look covers only a page of it.
func (t *target) large() bool { return len(t.Objects) > store.MaxDelete }

// hasWave reports whether it has anything left to delete from this wave on.
func (t *target) hasWave(wave int) bool {
	return t.active() && (t.Upload != nil && wave == 0 || len(t.Objects) > 0 && t.Objects[len(t.Objects)-1].Wave >= wave)
}

func (e *execution) copyFailed(t *target, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case errors.Is(err, store.ErrChanged), errors.Is(err, fs.ErrNotExist):
		t.keep = changedSinceScan
	case errors.Is(err, store.ErrArchived):
		t.err = err
	default:
		t.err = cmp.Or(t.err, fmt.Errorf("it stays, since it could not be copied to the trash: %w", err))
	}
}

const changedSinceScan = "it changed after the scan"

func (t *target) settle() {
	switch f := t.finding; {
	case t.alarm != "":
		f.Keep(finding.Failed, t.alarm)
	case errors.Is(t.err, store.ErrArchived):
		blockArchived(f, "an archive tier")
	case t.err != nil:
		f.Keep(finding.Failed, t.err.Error())
	case t.keep != "" && f.DeletedObjects == 0:
		f.Keep(finding.Kept, t.keep)
	case t.keep != "":
		f.Keep(finding.Failed, t.keep+", while it was being deleted")
	case t.remaining == 0:
		f.Action = finding.Deleted
	case t.wavesBegun > 0:
		f.Keep(finding.Failed, fmt.Sprintf("the purge stopped with %d of its objects left: the next run finishes the job", t.remaining))
	}
}
