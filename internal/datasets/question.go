package datasets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"scrubber/internal/hysds"
)

// needsQuestions reports whether question has anything to ask about an orphan.
func (s *Surveyor) needsQuestions(v verdict) bool {
	return v.orphaned() && v.keptBy == "" &&
		(v.hasContext() && (s.sources.Mozart != nil || !v.hasDescriptor()) || v.hasLock() && v.objects == 1 || s.Layout.Match(dirOf(v.folder)).Location != nil)
}

// question corrects an orphan's verdict by what no listing shows.
func (s *Surveyor) question(ctx context.Context, v *verdict) error {
	if v.hasLock() && v.objects == 1 {
		if isFile, err := s.exists(ctx, v.folder); err != nil || isFile {
			v.class, v.reason = Unrecognized, "an old Osaka lock on a single file, which is no dataset folder"
			v.keptBy = "the lock is the only sign that the file is incomplete: check the file, then remove both by hand"
			return err
		}
	}
	if outer, err := s.outerDataset(ctx, v.folder); err != nil || outer != "" {
		v.keptBy, v.blocked = fmt.Sprintf("it may be a subfolder of the dataset %s, which fits a location too: remove it by hand, or make the patterns in --datasets stricter", outer), true
		return err
	}
	if v.hasContext() && s.sources.Mozart != nil {
		s.askMozart(ctx, v)
	}
	if v.hasDescriptor() || v.keptBy != "" {
		return ctx.Err()
	}
	// Stores have ended listings early without saying so: absence from one never suffices.
	descriptor, err := s.sources.Bucket.Stat(ctx, v.folder+"/"+v.name()+datasetJSONSuffix)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case s.old(descriptor.Modified.Unix()):
		return fmt.Errorf("%s/%s exists, but the listing left it out: this store's listings cannot be trusted", s.sources.Bucket.URL(), descriptor.Key)
	}
	v.class, v.reason, v.keptBy = InFlight, "its .dataset.json was written after the listing", "it is being published"
	return nil
}

// outerDataset returns a folder above this one that fits a location and shows a sign of being a dataset.
func (s *Surveyor) outerDataset(ctx context.Context, folder string) (string, error) {
	for place := s.Layout.Match(dirOf(folder)); place.Location != nil; place = s.Layout.Match(dirOf(place.Folder)) {
		for _, sign := range []string{"/" + path.Base(place.Folder) + datasetJSONSuffix, "/" + publishContext, lockSuffix} {
			if found, err := s.exists(ctx, place.Folder+sign); err != nil || found {
				return place.Folder, err
			}
		}
	}
	return "", nil
}

func (s *Surveyor) exists(ctx context.Context, key string) (bool, error) {
	_, err := s.sources.Bucket.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *Surveyor) askMozart(ctx context.Context, v *verdict) {
	marker, err := s.readMarker(ctx, v.folder+"/"+publishContext)
	status := hysds.JobUnknown
	if err == nil && marker.PayloadID != "" {
		status, err = s.sources.Mozart.Status(ctx, marker.PayloadID)
	}
	if err != nil {
		v.keptBy, v.blocked = jobUnknown(err), true
	} else if status.Active() {
		v.class, v.keptBy = InFlight, jobActive
		v.reason = "no GRQ document yet, and its _publish.context.json names the job " + marker.PayloadID
	}
}

const jobActive = "Mozart has its job as queued or running"

func jobUnknown(err error) string {
	return fmt.Sprintf("whether its job still runs is unknown (%v): check --mozart-url and the file", err)
}

const maxMarkerSize = 1 << 20

func (s *Surveyor) readMarker(ctx context.Context, key string) (hysds.Marker, error) {
	text, _, err := s.sources.Bucket.Read(ctx, key, maxMarkerSize)
	if err != nil {
		return hysds.Marker{}, err
	}
	return hysds.ParseMarker(text)
}
