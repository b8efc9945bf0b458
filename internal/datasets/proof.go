package datasets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"scrubber/finding"
	"scrubber/grq"
	"scrubber/internal/hysds"
	"scrubber/internal/parallel"
	"scrubber/internal/purge"
)

const (
	// longestPublish is the time, in seconds, that one job is taken to need for all its uploads.
	longestPublish = secondsPerDay
	// A job's context holds its parameters, and so can be large.
	maxContextSize = 16 << 20
	contextsAtOnce = 16
)

// markerProof returns how a dataset's own markers prove that its publisher died, or "" if they do not.
// A duplicate job writes markers into a whole dataset too, before it finds the files and gives up.
func (d *dataset) markerProof() string {
	switch {
	case d.hasDescriptor() && d.oldestFileLock <= d.described+longestPublish:
		return lockProof(d.oldestFileLock)
	case d.hasDescriptor():
		return ""
	case d.hasLock():
		return lockProof(d.oldestLock)
	case d.hasContext():
		return "its publisher left a _publish.context.json but never wrote the .dataset.json"
	}
	return ""
}

func lockProof(locked int64) string {
	return "an Osaka lock from " + stamp(locked) + " shows that its upload never finished"
}

// deadTask is a job's attempt that died while it uploaded the torn dataset. The default publisher indexes
// a job's products only when all are uploaded, so it never indexed the earlier ones.
type deadTask struct {
	hysds.Marker
	torn *dataset
}

func (t *deadTask) proof() string {
	return fmt.Sprintf("its .context.json names the task %s, which died before it indexed anything, while uploading %s", t.TaskID, t.torn.folder)
}

// follows reports whether the task began the torn dataset after d was written, and within a day.
// A triage dataset names the same task, but comes later.
func (t *deadTask) follows(d *dataset) bool {
	return d.newest <= t.torn.begun && t.torn.begun <= d.oldest+longestPublish
}

// proveByTask makes abandoned the unindexed datasets whose task died on a later product. It reads only
// the files of datasets that are close enough in time. One that cannot be read is no proof, and no failure.
func (s *Surveyor) proveByTask(ctx context.Context, judgements ...*judgement) error {
	if slices.ContainsFunc(s.indices, func(index grq.Index) bool { return index.DropsProvenance }) {
		return nil // any task may be one that a document names
	}
	var unindexed []*verdict
	var tasks []*deadTask
	for _, j := range judgements {
		for i := range j.rows {
			switch v := &j.rows[i]; {
			case v.class == Unindexed && v.hasProductContext:
				unindexed = append(unindexed, v)
			case v.class == Abandoned && v.task == nil && v.hasContext() && !v.blocked:
				tasks = append(tasks, &deadTask{torn: v.dataset})
			}
		}
	}
	tasks, err := s.identify(ctx, s.undisturbed(ctx, withEarlierProducts(tasks, unindexed)))
	if err != nil {
		return err
	}
	unindexed = slices.DeleteFunc(unindexed, func(v *verdict) bool { return nextTask(tasks, v.dataset) == nil })
	byID := map[string][]*deadTask{}
	for _, task := range tasks {
		byID[task.TaskID] = append(byID[task.TaskID], task)
	}
	return parallel.Each(ctx, contextsAtOnce, len(unindexed), func(ctx context.Context, i int) error {
		id, _ := s.readTask(ctx, unindexed[i].dataset)
		if task := nextTask(byID[id], unindexed[i].dataset); task != nil {
			unindexed[i].abandonedBy(task)
		}
		return ctx.Err()
	})
}

// proveByAnyTask lists the whole bucket, if that could find the proof for a dataset: a task's products may be of any type.
func (s *Surveyor) proveByAnyTask(ctx context.Context, own *judgement) error {
	if !slices.ContainsFunc(own.rows, func(v verdict) bool {
		if v.class != Unindexed || !v.hasProductContext {
			return false
		}
		id, _ := s.readTask(ctx, v.dataset)
		return id != "" && !s.catalog.knows(namesTask, id, "")
	}) {
		return nil
	}
	everything, err := newScope(s.Layout, nil, "")
	if err != nil {
		return err
	}
	all, err := s.judgeScope(ctx, everything, s.sources.Inventory)
	if err != nil {
		return fmt.Errorf("look for a torn upload of its task: %w", err)
	}
	return s.proveByTask(ctx, own, all)
}

func (v *verdict) abandonedBy(task *deadTask) {
	v.class, v.task, v.reason = Abandoned, task, "no GRQ document, and "+task.proof()
}

// withEarlierProducts returns, in order of time, the tasks that have an unindexed dataset in the day before them.
func withEarlierProducts(tasks []*deadTask, unindexed []*verdict) []*deadTask {
	written := make([]int64, len(unindexed))
	for i, v := range unindexed {
		written[i] = v.newest
	}
	slices.Sort(written)
	tasks = slices.DeleteFunc(tasks, func(t *deadTask) bool {
		first, _ := slices.BinarySearch(written, t.torn.begun-longestPublish)
		return first == len(written) || written[first] > t.torn.begun
	})
	slices.SortFunc(tasks, func(a, b *deadTask) int {
		return cmp.Or(cmp.Compare(a.torn.begun, b.torn.begun), strings.Compare(a.torn.folder, b.torn.folder))
	})
	return tasks
}

// undisturbed leaves out the tasks whose dataset a stopped purge or a restore may have torn.
func (s *Surveyor) undisturbed(ctx context.Context, tasks []*deadTask) []*deadTask {
	if len(tasks) == 0 {
		return nil
	}
	disturbed, err := purge.AlteredPaths(ctx, s.sources.Bucket, s.cutoff)
	return slices.DeleteFunc(tasks, func(t *deadTask) bool { return err != nil || disturbed[t.torn.folder] })
}

// identify reads each task's id, and returns those that have one and that no document names.
// The older publisher indexes as it goes, so a whole product of its task had a document once.
func (s *Surveyor) identify(ctx context.Context, tasks []*deadTask) ([]*deadTask, error) {
	err := parallel.Each(ctx, requestsAtOnce, len(tasks), func(ctx context.Context, i int) error {
		if marker, err := s.readMarker(ctx, tasks[i].torn.folder+"/"+publishContext); err == nil {
			tasks[i].Marker = marker
		}
		return ctx.Err()
	})
	return slices.DeleteFunc(tasks, func(t *deadTask) bool { return t.TaskID == "" || s.catalog.knows(namesTask, t.TaskID, "") }), err
}

// nextTask returns the first of some tasks, which are in order of time, that follows a dataset.
func nextTask(tasks []*deadTask, d *dataset) *deadTask {
	next := sort.Search(len(tasks), func(i int) bool { return tasks[i].torn.begun >= d.newest })
	if next == len(tasks) || !tasks[next].follows(d) {
		return nil
	}
	return tasks[next]
}

// readTask returns the task that made a dataset, according to its ID.context.json.
func (s *Surveyor) readTask(ctx context.Context, d *dataset) (string, error) {
	text, _, err := s.sources.Bucket.Read(ctx, d.productContext(), maxContextSize)
	if err != nil {
		return "", err
	}
	return hysds.ParseProductContext(text)
}

// deadTasks returns the task behind each verdict that rests on one, by folder.
func (j *judgement) deadTasks() map[string]*deadTask {
	tasks := map[string]*deadTask{}
	for _, v := range j.rows {
		if v.task != nil {
			tasks[v.folder] = v.task
		}
	}
	return tasks
}

// deadTasksOf returns the tasks that the survey's verdicts on some findings rest on.
func (s *Surveyor) deadTasksOf(group []*finding.Finding) []*deadTask {
	var tasks []*deadTask
	for _, f := range group {
		if task := s.deadTasks[f.Path]; task != nil && !slices.Contains(tasks, task) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// doubtTasks returns, for each of some tasks, why it no longer counts as dead, or "". That the torn
// dataset is gone is no doubt: this purge may have removed it.
func (s *Surveyor) doubtTasks(ctx context.Context, tasks []*deadTask, fresh *catalog) (map[*deadTask]string, error) {
	doubts := make([]string, len(tasks))
	err := parallel.Each(ctx, requestsAtOnce, len(tasks), func(ctx context.Context, i int) (err error) {
		doubts[i], err = s.doubtTask(ctx, tasks[i], fresh)
		return err
	})
	byTask := map[*deadTask]string{}
	for i, task := range tasks {
		byTask[task] = doubts[i]
	}
	return byTask, err
}

func (s *Surveyor) doubtTask(ctx context.Context, task *deadTask, fresh *catalog) (string, error) {
	if fresh.knows(namesTask, task.TaskID, "") || fresh.backs(task.torn) != unbacked {
		return "GRQ has a document from its job by now", nil
	}
	if s.sources.Mozart != nil && task.PayloadID != "" {
		if status, err := s.sources.Mozart.Status(ctx, task.PayloadID); err != nil {
			return jobUnknown(err), ctx.Err()
		} else if status.Active() {
			return jobActive, nil
		}
	}
	torn, err := s.relist(ctx, []string{task.torn.folder})
	if err != nil || torn[0].newest <= task.torn.newest {
		return "", err
	}
	return "its job's dataset " + task.torn.folder + " was written to after the scan", nil
}
