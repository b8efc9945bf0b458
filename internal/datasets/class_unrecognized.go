package datasets

import "scrubber/finding"

const whyNoLocation = "it fits no publish location: if it holds datasets, give their layout with --datasets"

// unrecognizedFindings returns a finding for each folder whose objects fit no location, and for each old lock among them.
func (l *listing) unrecognizedFindings() []finding.Finding {
	var findings []finding.Finding
	for folder, totals := range l.unrecognized {
		findings = append(findings, finding.Finding{
			Path:      folder,
			Class:     Unrecognized,
			Action:    finding.Kept,
			BlockedBy: whyNoLocation,
			Reason:    "objects in this folder belong to no dataset",
			Objects:   totals.objects,
			Bytes:     totals.bytes,
			Modified:  totals.newest,
		})
	}
	for _, lock := range l.unrecognizedLocks {
		locked := formatTime(lock.Modified.Unix())
		findings = append(findings, finding.Finding{
			Path:      lock.Key,
			Class:     Unrecognized,
			Action:    finding.Kept,
			BlockedBy: whyNoLocation,
			Reason:    "an Osaka lock from " + locked + " outside any dataset: an upload here never finished",
			Objects:   1,
			Bytes:     lock.Size,
			Modified:  lock.Modified,
		})
	}
	return findings
}
