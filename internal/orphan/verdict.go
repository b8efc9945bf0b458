package orphan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"scrubber/internal/finding"
	"scrubber/internal/hysds"
)

// The classes. The first two are only counted.
const (
	Backed          finding.Class = "backed"
	BackedFromAbove finding.Class = "backed-from-above"
	InFlight        finding.Class = "in-flight"
	Abandoned       finding.Class = "abandoned"
	Unindexed       finding.Class = "unindexed"
	StaleUpload     finding.Class = "stale-upload"
	Damaged         finding.Class = "damaged"
	Missing         finding.Class = "missing"
	Unrecognized    finding.Class = "unrecognized"
)

// verdict is a dataset's class, with the evidence.
type verdict struct {
	*dataset
	backing backing
	class   finding.Class
	reason  string
	// keptBy is empty for an orphan that nothing keeps so far. blocked says that it is a guard, not the class or the operator.
	keptBy  string
	blocked bool
}

func (v verdict) orphaned() bool { return v.class == Abandoned || v.class == Unindexed }

const excludedByOperator = "it matches an --exclude glob"

// classify applies the rules that need nothing but the listing and the catalog.
func (s *Surveyor) classify(d *dataset, c *catalog) verdict {
	v := verdict{dataset: d, backing: c.backs(d)}
	switch {
	case v.backing != unbacked && d.hasLock() && s.old(d.oldestLock):
		v.class, v.keptBy = Damaged, "a document backs it: check its files, then publish it again or purge it through Tosca"
		v.reason = "GRQ has its document, but an Osaka lock from " + stamp(d.oldestLock) + " shows that an upload never finished"
	case v.backing == backedFromAbove:
		v.class = BackedFromAbove
	case v.backing != unbacked:
		v.class = Backed
	case !s.old(d.newest):
		v.class, v.keptBy = InFlight, "it is younger than --min-age, so its job may still be publishing"
		v.reason = "no GRQ document yet, and last written " + stamp(d.newest)
	case d.hasLock():
		v.class, v.reason = Abandoned, "no GRQ document, and an Osaka lock from "+stamp(d.oldestLock)+" shows that its upload never finished"
	case d.hasContext && !d.hasDescriptor:
		v.class, v.reason = Abandoned, "no GRQ document, and its publisher left a _publish.context.json but never wrote the .dataset.json"
	default:
		v.class, v.reason = Unindexed, "no GRQ document names it or has its id, and nothing was written since "+stamp(d.newest)
	}
	if v.orphaned() {
		v.keptBy, v.blocked = s.protection(d.folder+"/", d.excluded)
	}
	if v.orphaned() && v.keptBy == "" && d.holdsDatasets && !d.hasDescriptor {
		v.keptBy, v.blocked = "its subfolders look like datasets, so it may be a level of a layout: add that layout to --datasets, or remove the folder by hand", true
	}
	return v
}

// protection returns what keeps a key whatever its class.
func (s *Surveyor) protection(key string, excluded bool) (keptBy string, blocked bool) {
	if excluded {
		return excludedByOperator, false
	}
	if doubt, found := s.Layout.DoubtAbout(key); found {
		return doubt.String() + ": mend the entry in --datasets", true
	}
	return "", false
}

// old takes a time cut to whole seconds, and so leaves that second a margin.
func (s *Surveyor) old(seconds int64) bool { return !at(seconds + 1).After(s.cutoff) }

func stamp(seconds int64) string { return at(seconds).Format(time.DateTime) + " UTC" }

// needsQuestions reports whether question has anything to ask about an orphan.
func (s *Surveyor) needsQuestions(v verdict) bool {
	return v.orphaned() && v.keptBy == "" && (v.hasContext && (s.Mozart != nil || !v.hasDescriptor) || v.hasLock() && v.objects == 1)
}

// question corrects an orphan's verdict by what no listing shows.
func (s *Surveyor) question(ctx context.Context, v *verdict) error {
	if v.hasLock() && v.objects == 1 {
		if _, err := s.Bucket.Stat(ctx, v.folder); err == nil {
			v.class, v.reason = Unrecognized, "an old Osaka lock on a single file, which is no dataset folder"
			v.keptBy = "the lock is the only sign that the file is incomplete: check the file, then remove both by hand"
			return nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if v.hasContext && s.Mozart != nil {
		s.askMozart(ctx, v)
	}
	if v.hasDescriptor || v.keptBy != "" {
		return ctx.Err()
	}
	// Stores have ended listings early without saying so: absence from one never suffices.
	descriptor, err := s.Bucket.Stat(ctx, v.folder+"/"+v.name()+datasetJSONSuffix)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case s.old(descriptor.Modified.Unix()):
		return fmt.Errorf("%s/%s exists, but the listing left it out: this store's listings cannot be trusted", s.Bucket.URL(), descriptor.Key)
	}
	v.class, v.reason, v.keptBy = InFlight, "its .dataset.json was written after the listing", "it is being published"
	return nil
}

func (s *Surveyor) askMozart(ctx context.Context, v *verdict) {
	marker, err := s.readMarker(ctx, v.folder+"/"+publishContext)
	status := hysds.JobUnknown
	if err == nil && marker.PayloadID != "" {
		status, err = s.Mozart.Status(ctx, marker.PayloadID)
	}
	if err != nil {
		v.keptBy, v.blocked = fmt.Sprintf("whether its job still runs is unknown (%v): check --mozart-url and the file", err), true
	} else if status.Active() {
		v.class, v.keptBy = InFlight, "Mozart has its job as queued or running"
		v.reason = "no GRQ document yet, and its _publish.context.json names the job " + marker.PayloadID
	}
}

const maxMarkerSize = 1 << 20

func (s *Surveyor) readMarker(ctx context.Context, key string) (hysds.Marker, error) {
	text, _, err := s.Bucket.Read(ctx, key, maxMarkerSize)
	if err != nil {
		return hysds.Marker{}, err
	}
	return hysds.ParseMarker(text)
}

func (v verdict) finding() finding.Finding {
	return finding.Finding{
		Path: v.folder, Class: v.class, Action: actionOf(v.keptBy, v.blocked), Reason: v.reason, BlockedBy: v.keptBy,
		Objects: v.objects, Bytes: v.bytes, Modified: at(v.newest),
		ID: v.id(), Group: v.cohort.Type, Fingerprint: v.fingerprint(),
	}
}

func actionOf(keptBy string, blocked bool) finding.Action {
	switch {
	case blocked:
		return finding.Blocked
	case keptBy != "":
		return finding.Kept
	}
	return finding.WouldDelete
}
