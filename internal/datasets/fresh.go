package datasets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"scrubber/finding"
	"scrubber/grq"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
	"scrubber/s3scan"
)

// listed is a dataset as a fresh listing shows it, with its objects.
type listed struct {
	*dataset
	members []store.Object
}

// relist lists datasets one by one. Each folder must fit a location.
func (s *Surveyor) relist(ctx context.Context, folders []string) ([]listed, error) {
	return s.relistSpans(ctx, folders, nil)
}

// relistSpans lists only the markers and the span of a folder that has one.
func (s *Surveyor) relistSpans(ctx context.Context, folders []string, spans map[string]*s3scan.Range) ([]listed, error) {
	results := make([]listed, len(folders))
	return results, parallel.Each(ctx, requestsAtOnce, len(folders), func(ctx context.Context, i int) error {
		ranges := []s3scan.Range{datasetRange(folders[i])}
		if span := spans[folders[i]]; span != nil {
			ranges = []s3scan.Range{*span, {Prefix: folders[i] + lockSuffix}, {Prefix: folders[i] + "/" + publishContext}}
		}
		var objects []store.Object
		if err := s.sources.Bucket.ListRanges(ctx, ranges, store.Collect(&objects)); err != nil {
			return err
		}
		// The same code as in the survey decides which keys are this dataset's, and not a neighbour's or a nested one's.
		a := s.newArchive(scope{folders: []string{""}})
		results[i].dataset = a.datasetAt(s.Layout.Match(folders[i] + "/"))
		for _, object := range objects {
			if a.slotOf(object.Key).dataset == results[i].dataset {
				a.add(object)
				results[i].members = append(results[i].members, object)
			}
		}
		return nil
	})
}

// freshLook is storage and GRQ as they are now, for a group of findings.
type freshLook struct {
	datasets map[string]listed
	uploads  map[uploadName]store.Upload
	catalog  *catalog
}

type uploadName struct{ key, id string }

// lookAfresh lists only the markers and the span of a finding whose path has one in spans.
func (s *Surveyor) lookAfresh(ctx context.Context, group []*finding.Finding, spans map[string]*s3scan.Range) (freshLook, error) {
	var folders, paths []string
	wanted := map[string]bool{}
	for _, f := range group {
		wanted[f.Path], paths = true, append(paths, f.Path)
		if f.Class != StaleUpload {
			folders = append(folders, f.Path)
		}
	}
	var datasets []listed
	var uploads []store.Upload
	var indices []grq.Index
	requests, reading := errgroup.WithContext(ctx)
	requests.Go(func() (err error) {
		datasets, err = s.relistSpans(reading, folders, spans)
		return err
	})
	requests.Go(func() (err error) {
		uploads, err = s.sources.Bucket.Uploads(reading, spanOf(paths), func(key string) bool { return wanted[key] || wanted[placeOf(s.Layout, key).Folder] })
		return err
	})
	requests.Go(func() (err error) {
		indices, err = s.currentIndices(reading)
		return err
	})
	if err := requests.Wait(); err != nil {
		return freshLook{}, err
	}

	look := freshLook{datasets: map[string]listed{}, uploads: map[uploadName]store.Upload{}, catalog: s.newCatalog()}
	for _, l := range datasets {
		look.datasets[l.folder] = l
	}
	for _, upload := range uploads {
		look.uploads[uploadName{upload.Key, upload.ID}] = upload
		if l, found := look.datasets[placeOf(s.Layout, upload.Key).Folder]; found {
			l.addUpload(upload)
		}
	}
	var asked []*dataset
	for _, f := range group {
		if l, found := look.datasets[f.Path]; found {
			if f.ID != l.name() && !slices.Contains(l.otherIDs, f.ID) {
				l.otherIDs = append(l.otherIDs, f.ID) // its .dataset.json is gone by now
			}
			asked = append(asked, l.dataset)
		}
	}
	for _, task := range s.deadTasksOf(group) {
		asked = append(asked, task.torn)
	}
	// GRQ comes last because a publisher indexes last.
	_, err := s.lookUp(ctx, look.catalog, indices, asked)
	return look, err
}

// spanOf returns a range that holds the paths and everything below them.
func spanOf(paths []string) s3scan.Range {
	span := s3scan.Range{After: slices.Min(paths)}
	_, last := utf8.DecodeLastRuneInString(span.After)
	span.After = span.After[:len(span.After)-last]
	for _, path := range paths {
		span.Until = max(span.Until, datasetRange(path).Until)
	}
	return span
}

// currentIndices includes those made since the survey, and fails if one has become unreadable or is gone.
func (s *Surveyor) currentIndices(ctx context.Context) ([]grq.Index, error) {
	indices, err := s.sources.GRQ.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	if problems := s.unreadable(indices); len(problems) > 0 {
		return nil, errors.New(problems[0])
	}
	now := readable(indices)
	for _, name := range readable(s.indices) {
		if _, found := slices.BinarySearch(now, name); !found && !slices.Contains(s.IgnoreIndices, name) {
			return nil, fmt.Errorf("GRQ's index %s was removed during the run: run again once GRQ has settled", name)
		}
	}
	// The survey has not read an index that was closed then, and a lookup by id does not replace that.
	for _, index := range s.indices {
		if _, found := slices.BinarySearch(now, index.Name); found && index.Problem != "" {
			return nil, fmt.Errorf("GRQ's index %s has come back during the run: run again", index.Name)
		}
	}
	return indices, nil
}
