package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"scrubber/finding"
	"scrubber/internal/display"
)

func (a Amount) phrase() string {
	return fmt.Sprintf("%s (%s)", display.Count(a.Count, "finding"), display.Size(a.Bytes))
}

// where names the root, or counts the roots.
func (d *digest) where() string {
	roots := d.roots()
	if len(roots) > 1 {
		return display.Count(int64(len(roots)), "location")
	}
	return strings.Join(roots, "")
}

// verdict is the outcome in a sentence or two.
func (d *digest) verdict() string {
	rewrites := d.rewrites()
	if d.state() == StateFindings && d.with(finding.Rewritten).Count+d.with(finding.WouldRewrite).Count == d.all().Count {
		return rewrites
	}
	sentences := []string{d.putBacks(), d.deletionVerdict(), d.reviews(), rewrites}
	return strings.Join(slices.DeleteFunc(sentences, func(sentence string) bool { return sentence == "" }), " ")
}

func (d *digest) putBacks() string {
	if back := d.with(finding.PutBack); back.Count > 0 {
		return fmt.Sprintf("Put back %s that a purge had removed, and that turned out to be wanted.", back.phrase())
	}
	return ""
}

func (d *digest) reviews() string {
	if review := d.with(finding.Review); review.Count > 0 {
		return fmt.Sprintf("Left for review, which only scrubber apply deletes: %s.", review.phrase())
	}
	return ""
}

// destination says, while something is still to be deleted, where its bytes would go.
func (d *digest) destination() string {
	if d.with(finding.WouldDelete).Count+d.with(finding.Review).Count == 0 {
		return ""
	}
	var sentences []string
	if until := d.trashUntil(); !until.IsZero() && !d.executed() {
		sentences = append(sentences, "A purge now would hide the bytes in the trash until "+moment(until)+", and scrubber restore could undo it.")
	}
	if d.versioned() {
		sentences = append(sentences, "The bucket is versioned: a purge hides bytes, and only a lifecycle rule frees them.")
	}
	return strings.Join(sentences, " ")
}

// hiding says how hidden bytes are hidden.
func (d *digest) hiding() string {
	until := d.trashUntil()
	switch {
	case until.IsZero():
		return "hidden but still stored, as the bucket is versioned"
	case d.versioned():
		return "hidden in a versioned bucket, or in the trash until " + moment(until)
	}
	return "hidden in the trash until " + moment(until)
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// rewrites words the Iceberg commits, which delete nothing.
func (d *digest) rewrites() string {
	if done := d.with(finding.Rewritten).Count; done > 0 {
		return fmt.Sprintf("Rewrote the manifests of %s.", display.Count(done, "table"))
	}
	if pending := d.with(finding.WouldRewrite).Count; pending > 0 {
		return fmt.Sprintf("The manifests of %s would be rewritten.", display.Count(pending, "table"))
	}
	return ""
}

func (d *digest) deletionVerdict() string {
	switch d.state() {
	case StateFailed:
		if len(d.failures()) > 0 {
			return "The run failed before it was done. " + d.deletions()
		}
		if failed := d.with(finding.Failed); failed.Count > 0 {
			return fmt.Sprintf("%s could not be deleted. %s", failed.phrase(), d.deletions())
		}
		return d.deletions()
	case StateInterrupted:
		return "The run was stopped before it was done. " + d.deletions()
	case StateRefused:
		if d.anyPlan(func(p *finding.Plan) bool { return p.Writes }) {
			return "A guard refused to go on. " + d.deletions()
		}
		if d.with(finding.Deleted).Count > 0 {
			return "A guard refused a part of the purge. " + d.deletions()
		}
		return "A guard refused the purge. " + d.deletions()
	case StateWouldRefuse:
		return d.wouldRefuse()
	case StatePurged:
		return d.deletions()
	case StateFindings:
		return d.standstill()
	default:
		return "Nothing to clean up."
	}
}

func (d *digest) wouldRefuse() string {
	var refused, others Amount
	for _, s := range d.sections {
		for _, row := range s.rows {
			covers := func(excess finding.ExceededLimit) bool { return excess.Covers(row.Group) }
			switch {
			case row.Action != finding.WouldDelete:
			case len(s.plan.Refusals) > 0 || slices.ContainsFunc(s.excesses, covers):
				refused.add(amountOf(row))
			default:
				others.add(amountOf(row))
			}
		}
	}
	text := "Dry run: a guard would refuse to go on."
	if refused.Count > 0 {
		text = fmt.Sprintf("Dry run: a guard would refuse to delete %s.", refused.phrase())
	}
	if others.Count > 0 {
		text += fmt.Sprintf(" Another %s would be deleted.", others.phrase())
	}
	return text
}

// standstill words a run that has findings, deleted none, and met no trouble.
func (d *digest) standstill() string {
	pending, blocked, locked := d.with(finding.WouldDelete), d.with(finding.Blocked), d.with(finding.Locked)
	switch {
	case pending.Count > 0 && !d.dryRun() && !d.executed():
		return fmt.Sprintf("The outputs are in place, and nothing was deleted: --auto-purge would delete %s.", pending.phrase())
	case pending.Count > 0:
		return fmt.Sprintf("Dry run: %s would be deleted.", pending.phrase())
	case locked.Count > 0:
		return fmt.Sprintf("Nothing was deleted: another process holds the lock on %s. Run again later.", locked.phrase())
	case d.with(finding.Review).Count > 0 && d.executed():
		return "Nothing was deleted."
	case d.with(finding.Review).Count > 0:
		return "Dry run: nothing would be deleted unattended."
	case blocked.Count > 0:
		return fmt.Sprintf("Nothing can be deleted yet: %s blocked.", blocked.phrase())
	}
	return fmt.Sprintf("Nothing to delete: %s listed and left in place.", d.all().phrase())
}

// deletions says what really went, and whether its space came back.
func (d *digest) deletions() string {
	deleted := d.with(finding.Deleted)
	if deleted.Count == 0 && d.removed.Objects == 0 {
		return "Nothing was deleted."
	}
	var space []string
	if d.removed.FreedBytes > 0 || d.removed.HiddenBytes == 0 {
		space = append(space, display.Size(d.removed.FreedBytes)+" freed")
	}
	if d.removed.HiddenBytes > 0 {
		space = append(space, display.Size(d.removed.HiddenBytes)+" "+d.hiding())
	}
	return fmt.Sprintf("Deleted %s (%s): %s.", display.Count(deleted.Count, "finding"), display.Count(d.removed.Objects, "object"), strings.Join(space, "; "))
}
