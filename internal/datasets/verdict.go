package datasets

import (
	"time"

	"scrubber/finding"
	"scrubber/internal/policy"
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
	// task is set if the proof is that its task died on a later product.
	task *deadTask
	// keptBy is empty for an orphan that nothing keeps so far. blocked says that it is a guard, not the class or the operator.
	keptBy  string
	blocked bool
}

func (v verdict) orphaned() bool { return v.class == Abandoned || v.class == Unindexed }

const noProof = "nothing proves that its publisher died, and GRQ may have lost its document: if it is waste, remove it with scrubber apply"

// classify applies the rules that need nothing but the listing and the catalog.
func (s *Surveyor) classify(d *dataset, c *catalog) verdict {
	v := verdict{dataset: d, backing: c.backs(d)}
	switch {
	case v.backing != unbacked && d.hasLock() && s.old(d.oldestLock):
		v.class, v.keptBy = Damaged, "a document backs it: check its files, then publish it again or purge it through Tosca"
		v.reason = v.backing.String() + ", but " + lockProof(d.oldestLock)
		if v.backing < backedByID {
			v.keptBy = "another dataset's document backs it, which scrubber explain names: correct that document, or publish this dataset again"
		}
	case v.backing == backedFromAbove:
		v.class = BackedFromAbove
	case v.backing != unbacked:
		v.class = Backed
	case !s.old(d.newest):
		v.class, v.keptBy = InFlight, "it is younger than --min-age, so its job may still be publishing"
		v.reason = "no GRQ document yet, and last written " + stamp(d.newest)
	case d.markerProof() != "":
		v.class, v.reason = Abandoned, "no GRQ document, and "+d.markerProof()
	default:
		v.class, v.reason = Unindexed, "no GRQ document names it or has its id, and nothing was written since "+stamp(d.newest)
		if d.hasLock() {
			v.reason += "; its Osaka lock is another job's, and proves nothing"
		}
	}
	if v.orphaned() {
		v.keptBy, v.blocked = s.protection(d.folder+"/", d.excluded)
	}
	if v.orphaned() && v.keptBy == "" && d.holdsDatasets && !d.hasDescriptor() {
		v.keptBy, v.blocked = "its subfolders look like datasets, so it may be a level of a layout: add that layout to --datasets, or remove the folder by hand", true
	}
	return v
}

// protection returns what keeps a key whatever its class.
func (s *Surveyor) protection(key string, excluded bool) (keptBy string, blocked bool) {
	if excluded {
		return policy.ExcludedReason, false
	}
	if doubt, found := s.Layout.InvalidEntryFor(key); found {
		return doubt.String() + ": fix the entry in --datasets", true
	}
	return "", false
}

// old takes a time cut to whole seconds, and so leaves that second a margin.
func (s *Surveyor) old(seconds int64) bool { return !at(seconds + 1).After(s.cutoff) }

func stamp(seconds int64) string { return at(seconds).Format(time.DateTime) + " UTC" }

func (v verdict) finding() finding.Finding {
	return finding.Finding{
		Path: v.folder, Class: v.class, Action: actionOf(v.keptBy, v.blocked), Reason: v.reason, BlockedBy: v.keptBy,
		Objects: v.objects, Bytes: v.bytes, Modified: at(v.newest),
		ID: v.id(), Group: v.cohort.Type, Fingerprint: v.fingerprint(), ArchiveClass: v.archiveClass, IsDataset: v.holdsData(),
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
