package datasets

import (
	"context"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

const (
	// requestsAtOnce bounds the small requests about single datasets.
	requestsAtOnce = 128
	// maxEarlyLookups caps, as ids times indices, the look for documents too new to be searchable. It only
	// makes a dry run truer: the purge always looks.
	maxEarlyLookups = 250_000
)

// judgement is an archive with each dataset classified, before the guards have had their say.
type judgement struct {
	*archive
	// rows are the datasets that get a row in the report.
	rows    []verdict
	counted map[tallyKey]*finding.Tally
	// fromAbove counts the datasets that each named folder alone backs.
	fromAbove    map[string]int64
	staleUploads []staleUpload
	// backed counts the datasets that get no row.
	backed *censusTaker
}

// census counts the rows anew, since a look at a wider scope may have found proof for some.
func (j *judgement) census() census {
	taker := newCensusTaker()
	for _, v := range j.rows {
		taker.count(v)
	}
	for _, upload := range j.staleUploads {
		if upload.Action == finding.WouldDelete {
			taker.UploadBytes += upload.Bytes
		}
	}
	taker.add(j.backed.census)
	return taker.census
}

type tallyKey struct {
	class       finding.Class
	datasetType string
}

type staleUpload struct {
	finding.Finding
	started day
}

func (s *Surveyor) judge(ctx context.Context, a *archive) (*judgement, error) {
	if a.inventoried {
		if err := s.confirmNominees(ctx, a); err != nil {
			return nil, err
		}
	}
	a.dropEmpty()
	j := &judgement{archive: a, counted: map[tallyKey]*finding.Tally{}, fromAbove: map[string]int64{}, backed: newCensusTaker()}
	var undecided []verdict
	for _, d := range a.inOrder {
		if v := s.classify(d, s.catalog); v.orphaned() {
			if d.holdsFiles() { // else it is nothing but a stale upload
				undecided = append(undecided, v)
			}
		} else {
			s.record(j, v)
		}
	}
	if err := s.lookCloser(ctx, undecided); err != nil {
		return nil, err
	}
	for _, v := range undecided {
		s.record(j, v)
	}
	for _, upload := range a.uploads {
		if s.old(upload.Touched.Unix()) {
			j.staleUploads = append(j.staleUploads, staleUpload{s.judgeUpload(upload), dayOf(upload.Started.Unix())})
		}
	}
	return j, s.proveByTask(ctx, j)
}

func (s *Surveyor) lookCloser(ctx context.Context, orphans []verdict) error {
	if len(orphans)*len(s.indices) <= maxEarlyLookups {
		if _, err := s.lookUp(ctx, s.catalog, s.indices, datasetsOf(orphans)); err != nil {
			return err
		}
	}
	var questioned []*verdict
	for i, v := range orphans {
		if orphans[i] = s.classify(v.dataset, s.catalog); s.needsQuestions(orphans[i]) {
			questioned = append(questioned, &orphans[i])
		}
	}
	return parallel.Each(ctx, requestsAtOnce, len(questioned), func(ctx context.Context, i int) error { return s.question(ctx, questioned[i]) })
}

func datasetsOf(verdicts []verdict) []*dataset {
	datasets := make([]*dataset, len(verdicts))
	for i, v := range verdicts {
		datasets[i] = v.dataset
	}
	return datasets
}

func (s *Surveyor) record(j *judgement, v verdict) {
	if v.backing == backedFromAbove {
		folder, _ := s.catalog.namedAbove(v.folder)
		j.fromAbove[folder]++
	}
	if v.class != Backed && v.class != BackedFromAbove {
		j.rows = append(j.rows, v)
		return
	}
	j.backed.count(v)
	key := tallyKey{v.class, v.cohort.Type}
	if j.counted[key] == nil {
		j.counted[key] = &finding.Tally{Class: v.class, Group: v.cohort.Type}
	}
	tally := j.counted[key]
	tally.Count, tally.Objects, tally.Bytes = tally.Count+1, tally.Objects+v.objects, tally.Bytes+v.bytes
}

func (s *Surveyor) judgeUpload(upload openUpload) finding.Finding {
	keptBy, blocked := s.protection(upload.Key, upload.excluded || upload.dataset != nil && upload.dataset.excluded)
	row := finding.Finding{
		Path: upload.Key, Class: StaleUpload, Action: actionOf(keptBy, blocked), BlockedBy: keptBy,
		Reason:  "a multipart upload begun " + stamp(upload.Started.Unix()) + " was never completed, and its parts are billed",
		Objects: 1, Bytes: upload.Bytes, Modified: upload.Touched,
		UploadID: upload.ID, Fingerprint: uploadFingerprint(upload.Upload),
	}
	if upload.dataset != nil {
		row.ID, row.Group = upload.dataset.id(), upload.dataset.cohort.Type
	}
	return row
}

func uploadFingerprint(upload store.Upload) string {
	return fingerprint.Upload(upload.Touched, upload.Bytes)
}
