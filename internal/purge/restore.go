package purge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"scrubber/internal/ctxutil"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

var (
	errUnversioned = errors.New("that purge kept nothing in the trash, and the storage keeps no versions, so its objects are gone for good")
	errSuspended   = errors.New("that purge kept nothing in the trash, and versioning is suspended, so no delete marker can be lifted safely. " +
		"What was written while it was on is still there as a noncurrent version: copy that back by hand")
)

// Restored is what became of one finding of a purge.
type Restored struct {
	Path    string `json:"path"`
	Objects int64  `json:"objects"`
	Bytes   int64  `json:"bytes"`
	// Skipped says why the finding, or part of it, was not brought back.
	Skipped string `json:"skipped,omitempty"`
	// Failure says why the finding is incomplete.
	Failure string `json:"failure,omitempty"`
}

// RestoreOptions narrow and follow a restore.
type RestoreOptions struct {
	// Wanted picks findings by their path.
	Wanted func(path string) bool
	// MayBeEmpty passes over a journal without entries. The caller then checks by itself that nothing is missing.
	MayBeEmpty bool
	// Total and Progress, if set, hear of the objects to bring back, and of each that is back.
	Total, Progress func(objects int64)
}

// Restore brings back the findings of a run's journals, each whole even if other purges removed a part of it.
// It never removes or replaces data, and leaves alone a finding that holds anything newer.
func Restore(ctx context.Context, s store.Store, journals []string, options RestoreOptions) ([]Restored, error) {
	attempts, unread := latestAttempts(ctx, s, journals, options)
	if len(attempts) == 0 {
		return nil, unread
	}
	if err := checkUndoable(ctx, s, attempts); err != nil {
		return nil, err
	}
	held, release, err := Lease{Store: s, Scope: scopeOf(attempts)}.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	restores, err := planRestores(held, s, attempts)
	if err != nil {
		return nil, err
	}
	err = (&restorer{store: s, RestoreOptions: options}).run(held, restores)
	results := make([]Restored, len(restores))
	for i, r := range restores {
		results[i] = r.Restored
	}
	return results, errors.Join(unread, err)
}

func checkUndoable(ctx context.Context, s store.Store, attempts []*attempt) error {
	if slices.ContainsFunc(attempts, func(a *attempt) bool { return a.Trashed || len(a.markers) > 0 }) ||
		!slices.ContainsFunc(attempts, func(a *attempt) bool { return len(a.Objects) > 0 }) {
		return nil
	}
	bucket, ok := s.(store.Bucket)
	if !ok {
		return errUnversioned
	}
	switch versioning, err := bucket.Versioning(ctx); {
	case err != nil, versioning == store.VersioningOn:
		return err
	case versioning == store.VersioningSuspended:
		return errSuspended
	}
	return errUnversioned
}

func scopeOf(attempts []*attempt) Scope {
	prefixes := make([]string, len(attempts))
	for i, a := range attempts {
		prefixes[i] = commonPrefix(newRemoval(a).keys())
	}
	return Scope{s3scan.Range{Prefix: commonPrefix(prefixes)}}
}

// restore is one finding on its way back.
type restore struct {
	*removal
	Restored
	// resumed and done say that an earlier restore began on it, or completed it.
	resumed, done bool
	// withoutMarkers leaves the markers out, since the dataset is live.
	withoutMarkers bool
	// intoWriters, if above zero, is the number of waves whose keys go back although a writer has turned up.
	intoWriters int

	// sources are the objects to bring back, in the order of their waves.
	sources []source
	// lostWave is the last wave that has an object with no source, or -1.
	lostWave int
	err      error
}

// planRestores finds the rest of each attempt's removal in the other journals.
func planRestores(ctx context.Context, s store.Store, attempts []*attempt) ([]*restore, error) {
	log, err := readRestoreLog(ctx, s)
	if err != nil {
		return nil, err
	}
	others, named := map[string][]*attempt{}, map[string]string{}
	for _, a := range attempts {
		named[a.Path] = a.journal
	}
	found, err := readAllJournals(ctx, s, func(path string) bool { return named[path] != "" })
	if err != nil {
		return nil, err
	}
	for _, a := range found {
		if a.journal != named[a.Path] {
			others[a.Path] = append(others[a.Path], a)
		}
	}
	restores := make([]*restore, len(attempts))
	for i, a := range attempts {
		r := &restore{removal: removalOf(a, others[a.Path], log), Restored: Restored{Path: a.Path}, intoWriters: a.wavesToPutBack}
		r.withoutMarkers = r.intoWriters > 0
		if r.resumed, r.done = log.progress(a); !r.done {
			r.err = r.checkJoined()
		}
		restores[i] = r
	}
	return restores, nil
}

// restorer brings findings back into one store. Its caller holds the lease.
type restorer struct {
	store store.Store
	RestoreOptions
}

// run writes each finding's outcome into it.
func (r *restorer) run(ctx context.Context, restores []*restore) error {
	defer func() {
		for _, one := range restores {
			if one.err != nil {
				one.Failure = "it is incomplete: " + one.err.Error()
			}
		}
	}()
	r.assess(ctx, restores)
	work := slices.DeleteFunc(slices.Clone(restores), func(one *restore) bool { return len(one.sources) == 0 })
	if len(work) == 0 {
		return nil
	}
	key := restoredFolder + newID(r.store.Now()) + ".json"
	if err := r.record(ctx, key, work); err != nil {
		for _, one := range work {
			one.err = err
		}
		return nil // Each finding has the error.
	}
	r.bringBack(ctx, work)

	// Where nothing was allowed to be written, a later restore must not take a publisher's files for copies.
	work = slices.DeleteFunc(work, func(one *restore) bool { return one.Objects == 0 && store.IsDenied(one.err) })
	for _, one := range work {
		one.done = one.err == nil
	}
	finishing, cancel := ctxutil.WithGrace(ctx, grace)
	defer cancel()
	if len(work) == 0 {
		return r.store.Delete(finishing, []string{key})[0].Err
	}
	return r.record(finishing, key, work)
}

func (r *restorer) record(ctx context.Context, key string, restores []*restore) error {
	record := restoreRecord{versioned: format1, Written: r.store.Now().UTC()}
	for _, one := range restores {
		f := restoredFinding{Path: one.path, Done: one.done}
		for _, a := range one.attempts {
			f.Journals = append(f.Journals, a.journal)
		}
		record.Findings = append(record.Findings, f)
	}
	return writeRecord(ctx, r.store, key, record)
}

// assess finds what each finding lacks, and where that can come from. It changes nothing in storage.
func (r *restorer) assess(ctx context.Context, restores []*restore) {
	forEach(ctx, copiesAtOnce, restores, func(one *restore) {
		switch last := one.attempts[len(one.attempts)-1]; {
		case ctx.Err() != nil:
			one.err = context.Cause(ctx)
		case one.done:
		case last.Upload != nil:
			one.Skipped = "an aborted multipart upload cannot be brought back"
		case last.Commit != "":
			one.Skipped = "restore brings back files, and cannot undo this step (" + last.Commit + ")"
		default:
			if err := one.findSources(ctx, r.store); err != nil {
				one.sources, one.err = nil, err
			}
		}
	})
}

// bringBack goes from the last wave to the first. So the file that makes a dataset look whole comes last, and only if it is whole.
func (r *restorer) bringBack(ctx context.Context, restores []*restore) {
	type job struct {
		*restore
		source
		outcome error
	}
	waves := map[int][]*job{}
	var total int64
	for _, one := range restores {
		for _, source := range one.sources {
			waves[source.Wave] = append(waves[source.Wave], &job{restore: one, source: source})
			total++
		}
	}
	if r.Total != nil {
		r.Total(total)
	}
	for _, wave := range slices.Backward(slices.Sorted(maps.Keys(waves))) {
		jobs := slices.DeleteFunc(waves[wave], func(j *job) bool { return wave == 0 && j.lostWave > 0 })
		forEach(ctx, copiesAtOnce, jobs, func(j *job) {
			j.outcome = j.fetch(ctx, r.store)
			if j.outcome == nil && r.Progress != nil {
				r.Progress(1)
			}
		})
		for _, j := range jobs {
			if errors.Is(j.outcome, errTaken) && j.intoWriters > 0 {
				continue // The writer has brought its own.
			}
			if j.outcome != nil {
				j.err, j.lostWave = cmp.Or(j.err, j.outcome), max(j.lostWave, wave)
				continue
			}
			j.Objects++
			j.Bytes += j.Size
		}
	}
}
