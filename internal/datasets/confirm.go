package datasets

import (
	"context"
	"strings"

	"scrubber/finding"
	"scrubber/internal/parallel"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// Confirm implements purge.Surveyor. Any change since the survey keeps a finding.
func (s *Surveyor) Confirm(ctx context.Context, group []*finding.Finding) ([]purge.Confirmation, error) {
	look, err := s.lookAfresh(ctx, group, nil)
	if err != nil {
		return nil, err
	}
	doubts, err := s.doubtTasks(ctx, s.deadTasksOf(group), look.catalog)
	if err != nil {
		return nil, err
	}
	orders := make([]purge.Confirmation, len(group))
	return orders, parallel.Each(ctx, requestsAtOnce, len(group), func(ctx context.Context, i int) (err error) {
		if f := group[i]; f.Class == StaleUpload {
			orders[i] = s.confirmUpload(f, look)
		} else if doubt := doubts[s.deadTasks[f.Path]]; doubt != "" {
			orders[i].KeepReason = doubt
		} else {
			orders[i], err = s.confirmDataset(ctx, f, look)
		}
		return err
	})
}

func (s *Surveyor) confirmUpload(f *finding.Finding, look freshLook) purge.Confirmation {
	upload, open := look.uploads[uploadName{f.Path, f.UploadID}]
	switch {
	case !open:
		return purge.Confirmation{KeepReason: "the upload was completed or aborted after the scan"}
	case uploadFingerprint(upload) != f.Fingerprint:
		return purge.Confirmation{KeepReason: "the upload went on after the scan"}
	}
	order := purge.Confirmation{Upload: &upload}
	if place := placeOf(s.Layout, upload.Key); place.Location != nil {
		order.Folder = place.Folder
	}
	return order
}

func (s *Surveyor) confirmDataset(ctx context.Context, f *finding.Finding, look freshLook) (purge.Confirmation, error) {
	l := look.datasets[f.Path]
	v := s.classify(l.dataset, look.catalog)
	// The fingerprint covers the file that names the task.
	if task := s.deadTasks[f.Path]; task != nil && v.class == Unindexed && f.Class == Abandoned {
		v.abandonedBy(task)
	}
	switch {
	case v.backing != unbacked:
		return purge.Confirmation{KeepReason: "GRQ has a document for it by now"}, nil
	case l.objects == 0:
		return purge.Confirmation{KeepReason: "somebody else removed it after the scan"}, nil
	case l.fingerprint() != f.Fingerprint || v.class != f.Class:
		return purge.Confirmation{KeepReason: "it changed after the scan"}, nil
	}
	if err := s.question(ctx, &v); err != nil || v.keptBy != "" {
		return purge.Confirmation{KeepReason: v.keptBy}, err
	}
	order := purge.Confirmation{Phases: make([][]store.Object, roleMarker)}
	for _, object := range l.members {
		switch wave := roleOf(l.folder, object.Key); {
		case wave == roleMarker:
			order.Markers = append(order.Markers, object)
		case strings.HasSuffix(object.Key, datasetJSONSuffix):
			// Left behind without the dataset's own, a nested one would block the next run.
			order.Phases[roleDescriptor] = append(order.Phases[roleDescriptor], object)
		default:
			order.Phases[wave] = append(order.Phases[wave], object)
		}
	}
	return order, nil
}
