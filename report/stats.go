package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"scrubber/finding"
)

// maxReasons bounds the memory for grouping findings by their BlockedBy text. Only the largest few groups are shown.
const maxReasons = 2000

// Amount is a number of findings, with the number and size of their objects.
type Amount struct {
	Count   int64 `json:"count"`
	Objects int64 `json:"objects"`
	Bytes   int64 `json:"bytes"`
}

func (a *Amount) add(other Amount) {
	a.Count += other.Count
	a.Objects += other.Objects
	a.Bytes += other.Bytes
}

func amountOf(f *finding.Finding) Amount {
	return Amount{Count: 1, Objects: f.Objects, Bytes: f.Bytes}
}

// Total is the sum of the findings that have one class and action.
type Total struct {
	Class  finding.Class  `json:"class"`
	Action finding.Action `json:"action"`
	Amount
}

// removed counts what the purge really deleted, including the objects of partly deleted findings.
type removed struct {
	Objects     int64 `json:"objects"`
	FreedBytes  int64 `json:"freed_bytes"`
	HiddenBytes int64 `json:"hidden_bytes"`
}

// reasonGroup is the sum of the findings that have the same action and are kept for the same reason.
type reasonGroup struct {
	Action finding.Action
	Reason string
	// Example is the path of the first finding.
	Example string
	Amount
}

type totalKey struct {
	class  finding.Class
	action finding.Action
}

type reasonKey struct {
	action finding.Action
	reason string
}

// stats holds the sums over some plan views. Its size does not grow with the number of findings.
type stats struct {
	views    []*planView
	byClass  map[totalKey]*Total
	byReason map[reasonKey]*reasonGroup
	// ungrouped is the sum of the kept findings that came after byReason reached maxReasons.
	ungrouped Amount
	removed   removed
}

func newStats(views []*planView) *stats {
	s := &stats{views: views, byClass: map[totalKey]*Total{}, byReason: map[reasonKey]*reasonGroup{}}
	for _, f := range findingsOf(views) {
		key := totalKey{f.Class, f.Action}
		total := s.byClass[key]
		if total == nil {
			total = &Total{Class: f.Class, Action: f.Action}
			s.byClass[key] = total
		}
		total.add(amountOf(f))
		s.removed.Objects += f.DeletedObjects
		s.removed.FreedBytes += f.DeletedBytes - f.HiddenBytes
		s.removed.HiddenBytes += f.HiddenBytes
		if f.BlockedBy != "" {
			s.addToReasonGroup(f)
		}
	}
	return s
}

func (s *stats) addToReasonGroup(f *finding.Finding) {
	key := reasonKey{f.Action, f.BlockedBy}
	group := s.byReason[key]
	if group == nil {
		if len(s.byReason) >= maxReasons {
			s.ungrouped.add(amountOf(f))
			return
		}
		group = &reasonGroup{Action: f.Action, Reason: f.BlockedBy, Example: f.Path}
		s.byReason[key] = group
	}
	group.add(amountOf(f))
}

// actionOrder is the order of actions in every list. The actions that most need attention are first.
var actionOrder = []finding.Action{
	finding.Failed, finding.PutBack, finding.Deleted, finding.Rewritten, finding.WouldDelete, finding.WouldRewrite,
	finding.Review, finding.Blocked, finding.Locked, finding.Kept, finding.Reported,
}

func compareActions(a, b finding.Action) int {
	return cmp.Compare(slices.Index(actionOrder, a), slices.Index(actionOrder, b))
}

func (s *stats) totals() []Total {
	totals := make([]Total, 0, len(s.byClass))
	for _, total := range s.byClass {
		totals = append(totals, *total)
	}
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(compareActions(a.Action, b.Action), cmp.Compare(a.Class, b.Class))
	})
	return totals
}

// sum returns the amount of the findings that have one of the actions.
func (s *stats) sum(actions ...finding.Action) Amount {
	var sum Amount
	for key, total := range s.byClass {
		if slices.Contains(actions, key.action) {
			sum.add(total.Amount)
		}
	}
	return sum
}

func (s *stats) sumAll() Amount {
	var sum Amount
	for _, total := range s.byClass {
		sum.add(total.Amount)
	}
	return sum
}

// topReasons returns the first limit groups, by action and then by size, and the sum of all other kept findings.
func (s *stats) topReasons(limit int) (top []*reasonGroup, others Amount) {
	groups := slices.SortedFunc(maps.Values(s.byReason), func(a, b *reasonGroup) int {
		return cmp.Or(compareActions(a.Action, b.Action), cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Reason, b.Reason))
	})
	limit = min(limit, len(groups))
	others = s.ungrouped
	for _, group := range groups[limit:] {
		others.add(group.Amount)
	}
	return groups[:limit], others
}

// counted sums the healthy data by class.
func (s *stats) counted() []Total {
	totals := []Total{}
	for _, view := range s.views {
		for _, tally := range view.counted {
			i := slices.IndexFunc(totals, func(total Total) bool { return total.Class == tally.Class })
			if i < 0 {
				i = len(totals)
				totals = append(totals, Total{Class: tally.Class, Action: finding.Kept})
			}
			totals[i].add(Amount{Count: tally.Count, Objects: tally.Objects, Bytes: tally.Bytes})
		}
	}
	return totals
}

func (s *stats) anyPlan(test func(*finding.Plan) bool) bool {
	return slices.ContainsFunc(s.views, func(view *planView) bool { return test(view.plan) })
}

// executed reports whether the run was allowed to delete.
func (s *stats) executed() bool {
	return s.anyPlan(func(plan *finding.Plan) bool { return plan.Executed })
}

// writesOutputs reports whether a stage writes files even without --auto-purge, as a roll-up does.
func (s *stats) writesOutputs() bool {
	return s.anyPlan(func(plan *finding.Plan) bool { return plan.Writes })
}

func (s *stats) dryRun() bool {
	return !s.executed() && !s.writesOutputs()
}

func (s *stats) versioned() bool {
	return s.anyPlan(func(plan *finding.Plan) bool { return plan.Versioned })
}

func (s *stats) state() State {
	refusedRealWork := func(view *planView) bool {
		return (view.plan.Executed || view.plan.Writes) && len(view.refusals()) > 0
	}
	switch {
	case s.sum(finding.Failed, finding.PutBack).Count > 0 || len(s.failures()) > 0:
		return StateFailed
	case s.anyPlan(func(plan *finding.Plan) bool { return plan.Interrupted }):
		return StateInterrupted
	case slices.ContainsFunc(s.views, refusedRealWork):
		return StateRefused
	case len(s.refusals()) > 0:
		return StateWouldRefuse
	case s.sum(finding.Deleted).Count > 0:
		return StatePurged
	case len(s.byClass) > 0:
		return StateFindings
	}
	return StateClean
}

// distinct collects texts from every view, in order, without duplicates and empty strings.
func (s *stats) distinct(textsOf func(*planView) []string) []string {
	texts := []string{}
	seen := map[string]bool{}
	for _, view := range s.views {
		for _, text := range textsOf(view) {
			if text != "" && !seen[text] {
				seen[text] = true
				texts = append(texts, text)
			}
		}
	}
	return texts
}

func (s *stats) roots() []string {
	return s.distinct(func(view *planView) []string { return []string{view.plan.Root} })
}

func (s *stats) failures() []string {
	return s.distinct(func(view *planView) []string { return []string{view.plan.Failure} })
}

func (s *stats) refusals() []string {
	return s.distinct((*planView).refusals)
}

func (s *stats) warnings() []string {
	return s.distinct(func(view *planView) []string { return view.plan.Warnings })
}

func (s *stats) notes() []string {
	return s.distinct(func(view *planView) []string { return view.plan.Notes })
}

func (s *stats) journalURLs() []string {
	return s.distinct(func(view *planView) []string {
		var urls []string
		for _, key := range view.plan.Journals {
			urls = append(urls, view.plan.Root+"/"+key)
		}
		return urls
	})
}

// trashUntil returns the latest time at which the trash of a plan expires, or zero if no plan uses the trash.
func (s *stats) trashUntil() time.Time {
	var latest time.Time
	for _, view := range s.views {
		if view.plan.TrashUntil.After(latest) {
			latest = view.plan.TrashUntil
		}
	}
	return latest
}

// restorable reports whether restore can bring back something that the run deleted.
func (s *stats) restorable() bool {
	// Empty objects are restorable too, although they add no hidden bytes.
	keepsCopies := s.versioned() || !s.trashUntil().IsZero()
	return s.removed.HiddenBytes > 0 || s.removed.Objects > 0 && keepsCopies
}
