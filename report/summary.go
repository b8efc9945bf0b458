package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"scrubber/finding"
	"scrubber/internal/display"
)

// These limits keep the summary to about one screen. The report has the complete lists.
const (
	summaryFindings     = 24
	minFindingsPerStage = 8
	summaryReasons      = 8
	summaryMessages     = 20
)

// Summary writes what the run found and did, and the possible next commands, as text for a terminal.
func Summary(w io.Writer, run Run, reports []Report) error {
	out := summaryWriter{shownNotes: map[string]bool{}}
	views := viewsOf(run.Plans)
	stages := groupByStage(views)
	for _, stage := range stages {
		out.stage(newStats(stage), max(minFindingsPerStage, summaryFindings/len(stages)))
	}

	all := newStats(views)
	out.messages("WARNING: ", all.warnings())
	if all.dryRun() {
		out.messages("The purge would be refused: ", all.refusals())
	} else {
		out.messages("REFUSED: ", all.refusals())
	}
	out.messages("FAILED: ", all.failures())
	out.line("", all.verdict())
	if note := all.storageNote(); note != "" {
		out.line("", note)
	}
	out.reports(reports)
	_, err := io.WriteString(w, out.String())
	return err
}

// groupByStage groups consecutive plans of the same stage, such as the plans for all tables of an Iceberg catalog.
// Each bucket of the datasets stage remains a group of its own.
func groupByStage(views []*planView) [][]*planView {
	var groups [][]*planView
	for _, view := range views {
		last := len(groups) - 1
		sameStage := last >= 0 && groups[last][0].plan.Stage == view.plan.Stage
		if sameStage && !kinds[view.plan.Kind].perType {
			groups[last] = append(groups[last], view)
		} else {
			groups = append(groups, []*planView{view})
		}
	}
	return groups
}

// summaryWriter builds the summary. Keys and other text from outside must be written with line or table,
// which escape control characters.
type summaryWriter struct {
	strings.Builder
	// shownNotes avoids repeating a note that several stages on the same root have.
	shownNotes map[string]bool
}

func (w *summaryWriter) line(prefix, text string) {
	w.WriteString(prefix + display.Printable(text) + "\n")
}

func (w *summaryWriter) table(rows [][]string) {
	var aligned strings.Builder
	tabs := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = display.Printable(row[i])
		}
		fmt.Fprintln(tabs, strings.Join(row, "\t"))
	}
	_ = tabs.Flush() // Writing to a strings.Builder cannot fail.
	for line := range strings.Lines(aligned.String()) {
		w.WriteString("  " + strings.TrimRight(line, " \n") + "\n")
	}
}

func (w *summaryWriter) messages(prefix string, texts []string) {
	for _, text := range texts[:min(len(texts), summaryMessages)] {
		w.line(prefix, text)
	}
	if more := len(texts) - summaryMessages; more > 0 {
		w.line(prefix, fmt.Sprintf("and %d more, in the report", more))
	}
}

func (w *summaryWriter) stage(s *stats, maxFindings int) {
	plan := s.views[0].plan
	title := cmp.Or(plan.Stage, string(plan.Kind))
	if roots := s.describeRoots(); roots != "" {
		title += " in " + roots
	}
	switch state := s.state(); {
	case state == StateFailed || state == StateInterrupted:
		title += " (" + string(state) + ")"
	case s.dryRun():
		title += " (dry run)"
	}
	w.line("", title)

	var newNotes []string
	for _, note := range s.notes() {
		if !w.shownNotes[note] {
			w.shownNotes[note] = true
			newNotes = append(newNotes, note)
		}
	}
	w.messages("  ", newNotes)

	if totals := append(s.totals(), s.counted()...); len(totals) > 0 {
		w.WriteString("\n")
		w.totals(totals)
	}
	if !kinds[plan.Kind].totalsOnly && len(s.byClass) > 0 {
		w.WriteString("\n")
		w.findings(s, maxFindings)
	}
	w.reasons(s)
	w.WriteString("\n")
}

func (w *summaryWriter) totals(totals []Total) {
	alignRight := func(text string) string { return fmt.Sprintf("%10s", text) }
	rows := [][]string{{"CLASS", "ACTION", alignRight("COUNT"), alignRight("OBJECTS"), alignRight("SIZE")}}
	for _, total := range totals {
		rows = append(rows, []string{
			string(total.Class),
			string(total.Action),
			alignRight(display.Number(total.Count)),
			alignRight(display.Number(total.Objects)),
			alignRight(display.Size(total.Bytes)),
		})
	}
	w.table(rows)
}

func (w *summaryWriter) findings(s *stats, limit int) {
	shown := s.sampleFindings(limit)
	var rows [][]string
	for _, f := range shown {
		text := f.Path
		if f.Reason != "" {
			text += "  (" + f.Reason + ")"
		}
		rows = append(rows, []string{string(f.Action), string(f.Class), fmt.Sprintf("%8s", display.Size(f.Bytes)), text})
	}
	w.table(rows)
	if more := s.sumAll().Count - int64(len(shown)); more > 0 {
		w.line("  ", fmt.Sprintf("and %s more, in the report", display.Number(more)))
	}
}

// sampleFindings picks about limit findings, in actionOrder. It includes at least one of each class and action,
// so that a thousand orphans do not hide a single rewrite. With several roots, the paths start with their root.
func (s *stats) sampleFindings(limit int) []finding.Finding {
	quota := map[totalKey]int64{}
	spare := int64(max(0, limit-len(s.byClass)))
	for _, total := range s.totals() {
		extra := min(spare, total.Count-1)
		quota[totalKey{total.Class, total.Action}] = 1 + extra
		spare -= extra
	}

	var sample []finding.Finding
	severalRoots := len(s.roots()) > 1
	for plan, f := range findingsOf(s.views) {
		key := totalKey{f.Class, f.Action}
		if quota[key] == 0 {
			continue
		}
		quota[key]--
		picked := *f
		if severalRoots {
			picked.Path = plan.Root + "/" + f.Path
		}
		sample = append(sample, picked)
	}
	slices.SortStableFunc(sample, func(a, b finding.Finding) int { return compareActions(a.Action, b.Action) })
	return sample
}

func (w *summaryWriter) reasons(s *stats) {
	top, others := s.topReasons(summaryReasons)
	if len(top) > 0 {
		w.WriteString("\n")
	}
	for _, group := range top {
		w.line("  ", fmt.Sprintf("%s, %s: %s", group.Action, group.describe(), group.Reason))
		if group.Count == 1 {
			w.line("      ", group.Example)
		} else {
			w.line("      such as ", group.Example)
		}
	}
	if others.Count > 0 {
		w.line("  ", fmt.Sprintf("and %s for other reasons, in the report", others.describe()))
	}
}

func (w *summaryWriter) reports(reports []Report) {
	if len(reports) > 0 {
		w.WriteString("\n")
	}
	var apply, override, restore []string
	for _, report := range reports {
		if len(reports) == 1 {
			w.line("Report: ", report.Dir)
		} else {
			w.line("Report: ", fmt.Sprintf("%s (%s)", report.Dir, report.State))
		}
		if len(report.URLs) > 0 {
			w.line("  published at ", report.URLs[0]+"/"+report.ID+pageSuffix)
		}
		apply = append(apply, report.Commands.Apply)
		override = append(override, report.Commands.Override)
		restore = append(restore, report.Commands.Restore)
	}
	w.commands("Next, review the report and delete what it lists:", apply)
	w.commands("To delete the blocked rows too, if you are sure that their guard is wrong:", override)
	w.commands("To undo the purge:", restore)
}

func (w *summaryWriter) commands(title string, commands []string) {
	commands = withoutEmpty(commands)
	if len(commands) > 0 {
		w.line("", title)
	}
	for _, command := range commands {
		w.line("  ", command)
	}
}
