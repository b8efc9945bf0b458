package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"scrubber/internal/finding"
)

// Printable spells out, as Go escapes, whatever in text could steer a terminal or hide from a reader:
// control characters, line breaks, direction marks and bytes that are not UTF-8.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, width := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || width > 1) {
			out.WriteString(text[:width])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:width]), `"`))
		}
		text = text[width:]
	}
	return out.String()
}

func size(bytes int64) string {
	return humanize.IBytes(uint64(max(bytes, 0)))
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

func (a Amount) phrase() string {
	return fmt.Sprintf("%s (%s)", count(a.Count, "finding"), size(a.Bytes))
}

// where names the root, or counts the roots.
func (d *digest) where() string {
	roots := d.roots()
	if len(roots) > 1 {
		return count(int64(len(roots)), "location")
	}
	return strings.Join(roots, "")
}

// verdict is the outcome in a sentence or two.
func (d *digest) verdict() string {
	rewrites := d.rewrites()
	if d.state() == StateFindings && d.with(finding.Rewritten).Count+d.with(finding.WouldRewrite).Count == d.all().Count {
		return rewrites
	}
	return strings.TrimSpace(d.deletionVerdict() + " " + rewrites)
}

// rewrites words the Iceberg commits, which delete nothing.
func (d *digest) rewrites() string {
	if done := d.with(finding.Rewritten).Count; done > 0 {
		return fmt.Sprintf("Rewrote the manifests of %s.", count(done, "table"))
	}
	if pending := d.with(finding.WouldRewrite).Count; pending > 0 {
		return fmt.Sprintf("The manifests of %s would be rewritten.", count(pending, "table"))
	}
	return ""
}

func (d *digest) deletionVerdict() string {
	switch d.state() {
	case StateFailed:
		if len(d.failures()) == 0 {
			return fmt.Sprintf("%s could not be deleted. %s", d.with(finding.Failed).phrase(), d.deletions())
		}
		return "The run failed before it was done. " + d.deletions()
	case StateInterrupted:
		return "The run was stopped before it was done. " + d.deletions()
	case StateRefused:
		if d.anyPlan(func(p *finding.Plan) bool { return p.Writes }) {
			return "A guard refused to go on. " + d.deletions()
		}
		return "A guard refused the purge. " + d.deletions()
	case StateWouldRefuse:
		if d.with(finding.WouldDelete).Count == 0 {
			return "Dry run: a guard would refuse to go on."
		}
		return fmt.Sprintf("Dry run: a guard would refuse to delete %s.", d.with(finding.WouldDelete).phrase())
	case StatePurged:
		return d.deletions()
	case StateFindings:
		return d.standstill()
	default:
		return "Nothing to clean up."
	}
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
		space = append(space, size(d.removed.FreedBytes)+" freed")
	}
	if d.removed.HiddenBytes > 0 {
		space = append(space, size(d.removed.HiddenBytes)+" hidden but still stored, as the bucket is versioned")
	}
	return fmt.Sprintf("Deleted %s (%s): %s.", count(deleted.Count, "finding"), count(d.removed.Objects, "object"), strings.Join(space, "; "))
}

// applicable says whether apply is the natural next step for a report.
func applicable(state State, pending Amount) bool {
	return pending.Count > 0 && (state == StateFindings || state == StatePurged)
}

func applyCommand(dir string) string {
	return "scrubber apply " + shellPath(dir) + " --auto-purge"
}

func restoreCommand(dir string) string {
	return "scrubber restore " + shellPath(dir)
}

func shellPath(dir string) string {
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	return shellescape.Quote(dir)
}
