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

// How much of each list fits a terminal. The report has the rest.
const (
	screenRows     = 24
	screenMinRows  = 8
	screenReasons  = 8
	screenMessages = 20
)

// Summary tells the person at the terminal what the run found, what it did, and what to do next.
func Summary(w io.Writer, run Run, written []Report) error {
	s := screen{noted: map[string]bool{}}
	sections := whole(run.Plans)
	stages := byStage(sections)
	for _, stage := range stages {
		s.stage(digestOf(stage), max(screenMinRows, screenRows/len(stages)))
	}
	all := digestOf(sections)
	s.messages("WARNING: ", all.warnings())
	if all.dryRun() {
		s.messages("The purge would be refused: ", all.refusals())
	} else {
		s.messages("REFUSED: ", all.refusals())
	}
	s.messages("FAILED: ", all.failures())
	s.line("", all.verdict())
	if where := all.destination(); where != "" {
		s.line("", where)
	}
	s.reports(written)
	_, err := io.WriteString(w, s.String())
	return err
}

// byStage puts together the plans of one stage, since a catalog has one for each of its tables. Buckets stay apart.
func byStage(sections []*section) [][]*section {
	var stages [][]*section
	for _, s := range sections {
		if last := len(stages) - 1; last >= 0 && stages[last][0].plan.Stage == s.plan.Stage && s.plan.Kind != finding.Datasets {
			stages[last] = append(stages[last], s)
		} else {
			stages = append(stages, []*section{s})
		}
	}
	return stages
}

// screen collects terminal output. Users' text enters only through line and table, which make it printable.
type screen struct {
	strings.Builder
	// noted are the notes shown so far. Stages on one root repeat them.
	noted map[string]bool
}

func (s *screen) line(lead, text string) {
	s.WriteString(lead + display.Printable(text) + "\n")
}

func (s *screen) table(rows [][]string) {
	var aligned strings.Builder
	out := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = display.Printable(row[i])
		}
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	_ = out.Flush() // a strings.Builder takes every write
	for line := range strings.Lines(aligned.String()) {
		s.WriteString("  " + strings.TrimRight(line, " \n") + "\n")
	}
}

func (s *screen) messages(lead string, texts []string) {
	for _, text := range texts[:min(len(texts), screenMessages)] {
		s.line(lead, text)
	}
	if more := len(texts) - screenMessages; more > 0 {
		s.line(lead, fmt.Sprintf("and %d more, in the report", more))
	}
}

func (s *screen) stage(d *digest, rows int) {
	plan := d.sections[0].plan
	title := cmp.Or(plan.Stage, string(plan.Kind))
	if where := d.where(); where != "" {
		title += " in " + where
	}
	switch state := d.state(); {
	case state == StateFailed || state == StateInterrupted:
		title += " (" + string(state) + ")"
	case d.dryRun():
		title += " (dry run)"
	}
	s.line("", title)
	notes := slices.DeleteFunc(d.notes(), func(note string) bool { return s.noted[note] })
	s.messages("  ", notes)
	for _, note := range notes {
		s.noted[note] = true
	}
	if totals := append(d.totals(), d.counted()...); len(totals) > 0 {
		s.WriteString("\n")
		s.totals(totals)
	}
	if plan.Kind != finding.Datasets && len(d.sums) > 0 {
		s.WriteString("\n")
		s.rows(d, rows)
	}
	s.reasons(d)
	s.WriteString("\n")
}

func (s *screen) totals(totals []Total) {
	number := func(text string) string { return fmt.Sprintf("%10s", text) }
	rows := [][]string{{"CLASS", "ACTION", number("COUNT"), number("OBJECTS"), number("SIZE")}}
	for _, t := range totals {
		rows = append(rows, []string{
			string(t.Class), string(t.Action), number(display.Number(t.Count)), number(display.Number(t.Objects)), number(display.Size(t.Bytes)),
		})
	}
	s.table(rows)
}

// rows lists a stage's findings. If they do not all fit, the most pressing go first, but each class and action
// keeps one: a thousand orphans never crowd out the single rewrite.
func (s *screen) rows(d *digest, limit int) {
	quota, left := map[classAction]int64{}, int64(max(0, limit-len(d.sums)))
	for _, total := range d.totals() {
		extra := min(left, total.Count-1)
		quota[classAction{total.Class, total.Action}], left = 1+extra, left-extra
	}
	var shown []finding.Finding
	severalRoots := len(d.roots()) > 1
	for plan, row := range rowsOf(d.sections) {
		if key := (classAction{row.Class, row.Action}); quota[key] > 0 {
			quota[key]--
			if shown = append(shown, *row); severalRoots {
				shown[len(shown)-1].Path = plan.Root + "/" + row.Path
			}
		}
	}
	slices.SortStableFunc(shown, func(a, b finding.Finding) int { return compareActions(a.Action, b.Action) })
	var rows [][]string
	for _, row := range shown {
		what := row.Path
		if row.Reason != "" {
			what += "  (" + row.Reason + ")"
		}
		rows = append(rows, []string{string(row.Action), string(row.Class), fmt.Sprintf("%8s", display.Size(row.Bytes)), what})
	}
	s.table(rows)
	if more := d.all().Count - int64(len(shown)); more > 0 {
		s.line("  ", fmt.Sprintf("and %s more, in the report", display.Number(more)))
	}
}

func (s *screen) reasons(d *digest) {
	top, rest := d.reasons(screenReasons)
	if len(top) > 0 {
		s.WriteString("\n")
	}
	for _, cause := range top {
		s.line("  ", fmt.Sprintf("%s, %s: %s", cause.Action, cause.phrase(), cause.Why))
		if cause.Count == 1 {
			s.line("      ", cause.Example)
		} else {
			s.line("      such as ", cause.Example)
		}
	}
	if rest.Count > 0 {
		s.line("  ", fmt.Sprintf("and %s for other reasons, in the report", rest.phrase()))
	}
}

func (s *screen) reports(written []Report) {
	var apply, override, restore []string
	for i, report := range written {
		if i == 0 {
			s.WriteString("\n")
		}
		if len(written) == 1 {
			s.line("Report: ", report.Dir)
		} else {
			s.line("Report: ", fmt.Sprintf("%s (%s)", report.Dir, report.State))
		}
		if len(report.URLs) > 0 {
			s.line("  published at ", report.URLs[0]+"/"+report.ID+pageSuffix)
		}
		apply = append(apply, report.Commands.Apply)
		override = append(override, report.Commands.Override)
		restore = append(restore, report.Commands.Restore)
	}
	s.commands("Next, review the report and delete what it lists:", apply)
	s.commands("Only if the guard that blocks rows is wrong, override it and delete those too:", override)
	s.commands("To undo the purge:", restore)
}

func (s *screen) commands(title string, commands []string) {
	commands = slices.DeleteFunc(commands, func(command string) bool { return command == "" })
	if len(commands) > 0 {
		s.line("", title)
	}
	for _, command := range commands {
		s.line("  ", command)
	}
}
