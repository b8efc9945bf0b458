package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"scrubber/finding"
)

// maxReasons bounds the distinct reasons that a digest tells apart. Readers see only the largest few.
const maxReasons = 2000

// Amount is a number of findings and their size.
type Amount struct {
	Count   int64 `json:"count"`
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

func (a *Amount) add(b Amount) {
	a.Count += b.Count
	a.Objects += b.Objects
	a.Bytes += b.Bytes
}

func amountOf(row *finding.Finding) Amount {
	return Amount{Count: 1, Objects: row.Objects, Bytes: row.Bytes}
}

// Total sums the findings of one class and action.
type Total struct {
	Class  finding.Class  `json:"class"`
	Action finding.Action `json:"action"`
	Amount
}

// removed is what the purge saw go, partly deleted findings included.
type removed struct {
	Objects     int64 `json:"objects"`
	FreedBytes  int64 `json:"freed_bytes"`
	HiddenBytes int64 `json:"hidden_bytes"`
}

// reason gathers the findings that one cause keeps in place.
type reason struct {
	Action  finding.Action
	Why     string
	Example string
	Amount
}

type classAction struct {
	class  finding.Class
	action finding.Action
}

type actionWhy struct {
	action finding.Action
	why    string
}

// digest is all that a reader needs of any number of findings, in bounded memory.
type digest struct {
	sections []*section
	sums     map[classAction]*Total
	causes   map[actionWhy]*reason
	// unexplained are the held findings whose reasons did not fit in causes.
	unexplained Amount
	removed     removed
}

func digestOf(sections []*section) *digest {
	d := &digest{sections: sections, sums: map[classAction]*Total{}, causes: map[actionWhy]*reason{}}
	for _, row := range rowsOf(sections) {
		key := classAction{row.Class, row.Action}
		total := d.sums[key]
		if total == nil {
			total = &Total{Class: row.Class, Action: row.Action}
			d.sums[key] = total
		}
		total.add(amountOf(row))
		d.removed.Objects += row.DeletedObjects
		d.removed.FreedBytes += row.DeletedBytes - row.HiddenBytes
		d.removed.HiddenBytes += row.HiddenBytes
		if row.BlockedBy != "" {
			d.addCause(row)
		}
	}
	return d
}

func (d *digest) addCause(row *finding.Finding) {
	key := actionWhy{row.Action, row.BlockedBy}
	cause := d.causes[key]
	if cause == nil {
		if len(d.causes) >= maxReasons {
			d.unexplained.add(amountOf(row))
			return
		}
		cause = &reason{Action: row.Action, Why: row.BlockedBy, Example: row.Path}
		d.causes[key] = cause
	}
	cause.add(amountOf(row))
}

// actionOrder puts first what most needs the reader's attention.
var actionOrder = []finding.Action{
	finding.Failed, finding.PutBack, finding.Deleted, finding.Rewritten, finding.WouldDelete, finding.WouldRewrite,
	finding.Review, finding.Blocked, finding.Locked, finding.Kept, finding.Reported,
}

func compareActions(a, b finding.Action) int {
	return cmp.Compare(slices.Index(actionOrder, a), slices.Index(actionOrder, b))
}

func (d *digest) totals() []Total {
	totals := make([]Total, 0, len(d.sums))
	for _, total := range d.sums {
		totals = append(totals, *total)
	}
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(compareActions(a.Action, b.Action), cmp.Compare(a.Class, b.Class))
	})
	return totals
}

func (d *digest) with(action finding.Action) Amount {
	var sum Amount
	for key, total := range d.sums {
		if key.action == action {
			sum.add(total.Amount)
		}
	}
	return sum
}

func (d *digest) all() Amount {
	var sum Amount
	for _, total := range d.sums {
		sum.add(total.Amount)
	}
	return sum
}

// reasons returns the most pressing causes, and the sum of the findings that they leave out.
func (d *digest) reasons(limit int) (top []*reason, rest Amount) {
	all := slices.SortedFunc(maps.Values(d.causes), func(a, b *reason) int {
		return cmp.Or(compareActions(a.Action, b.Action), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Why, b.Why))
	})
	limit = min(limit, len(all))
	rest = d.unexplained
	for _, cause := range all[limit:] {
		rest.add(cause.Amount)
	}
	return all[:limit], rest
}

// counted sums the healthy data by class.
func (d *digest) counted() []Total {
	totals := []Total{}
	for _, s := range d.sections {
		for _, tally := range s.counted {
			i := slices.IndexFunc(totals, func(t Total) bool { return t.Class == tally.Class })
			if i < 0 {
				i, totals = len(totals), append(totals, Total{Class: tally.Class, Action: finding.Kept})
			}
			totals[i].add(Amount{Count: tally.Count, Objects: tally.Objects, Bytes: tally.Bytes})
		}
	}
	return totals
}

func (d *digest) anyPlan(test func(*finding.Plan) bool) bool {
	return slices.ContainsFunc(d.sections, func(s *section) bool { return test(s.plan) })
}

func (d *digest) executed() bool {
	return d.anyPlan(func(p *finding.Plan) bool { return p.Executed })
}

func (d *digest) dryRun() bool {
	return !d.executed() && !d.anyPlan(func(p *finding.Plan) bool { return p.Writes })
}

func (d *digest) versioned() bool {
	return d.anyPlan(func(p *finding.Plan) bool { return p.Versioned })
}

func (d *digest) state() State {
	switch {
	case d.with(finding.Failed).Count+d.with(finding.PutBack).Count > 0 || len(d.failures()) > 0:
		return StateFailed
	case d.anyPlan(func(p *finding.Plan) bool { return p.Interrupted }):
		return StateInterrupted
	case slices.ContainsFunc(d.sections, func(s *section) bool { return (s.plan.Executed || s.plan.Writes) && len(s.refusals()) > 0 }):
		return StateRefused
	case len(d.refusals()) > 0:
		return StateWouldRefuse
	case d.with(finding.Deleted).Count > 0:
		return StatePurged
	case len(d.sums) > 0:
		return StateFindings
	}
	return StateClean
}

// gather collects one kind of text from every plan, each text once.
func (d *digest) gather(from func(*section) []string) []string {
	texts, seen := []string{}, map[string]bool{"": true}
	for _, s := range d.sections {
		for _, text := range from(s) {
			if !seen[text] {
				texts, seen[text] = append(texts, text), true
			}
		}
	}
	return texts
}

func (d *digest) roots() []string {
	return d.gather(func(s *section) []string { return []string{s.plan.Root} })
}

func (d *digest) failures() []string {
	return d.gather(func(s *section) []string { return []string{s.plan.Failure} })
}

func (d *digest) refusals() []string {
	return d.gather((*section).refusals)
}

func (d *digest) warnings() []string {
	return d.gather(func(s *section) []string { return s.plan.Warnings })
}

func (d *digest) notes() []string {
	return d.gather(func(s *section) []string { return s.plan.Notes })
}

// trashUntil is when the trash lets go of what the plans remove, or zero if none of them uses it.
func (d *digest) trashUntil() (until time.Time) {
	for _, s := range d.sections {
		if s.plan.TrashUntil.After(until) {
			until = s.plan.TrashUntil
		}
	}
	return until
}

func (d *digest) restorable() bool {
	return d.removed.HiddenBytes > 0 || d.removed.Objects > 0 && (d.versioned() || !d.trashUntil().IsZero())
}
