package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/purge"
)

func planOf(findings ...finding.Finding) *finding.Plan {
	return &finding.Plan{Kind: finding.Datasets, Stage: "datasets", Root: "s3://b", Findings: findings}
}

func apply(t *testing.T, settings Settings, plans ...*finding.Plan) {
	t.Helper()
	p, err := New(settings)
	require.NoError(t, err)
	var tasks []purge.Task
	for _, plan := range plans {
		tasks = append(tasks, purge.Task{Plan: plan})
	}
	p.Apply(tasks, true)
}

func TestTheShareIsPerType(t *testing.T) {
	for name, test := range map[string]struct {
		share              float64
		toDelete, datasets int64
		flags              []string
	}{
		"few":                  {0.1, 20, 20, nil},
		"a tenth":              {0.1, 21, 210, nil},
		"just over":            {0.1, 21, 209, []string{"--max-delete-share=11%"}},
		"no error of rounding": {0.29, 29, 100, nil},
		"all":                  {0.99, 21, 21, []string{"--max-delete-share=100%"}},
	} {
		totals := finding.Totals{Types: map[string]finding.TypeTotals{"slc": {Datasets: test.datasets, ToDelete: test.toDelete}, "huge": {Datasets: 1e6}}}
		assert.Equal(t, test.flags, Limits{MaxShare: test.share}.FlagsToRaise(totals, []*finding.Finding{{Group: "slc"}}), name)
		assert.Empty(t, Limits{MaxShare: test.share}.FlagsToRaise(totals, []*finding.Finding{{Group: "huge"}}), name)
	}
}

func TestReview(t *testing.T) {
	newFinding := func(path, fingerprint string, action finding.Action) finding.Finding {
		return finding.Finding{Path: path, Fingerprint: fingerprint, Action: action}
	}
	reviewed := planOf(newFinding("changed", "1", finding.WouldDelete), newFinding("gone", "1", finding.WouldDelete), newFinding("half-deleted", "1", finding.Review),
		newFinding("kept then", "1", finding.Kept), newFinding("same", "1", finding.Review))
	half := newFinding("half-deleted", "2", finding.Review)
	half.Resumes.Fingerprint = "1"
	plan := planOf(newFinding("changed", "2", finding.WouldDelete), half, newFinding("kept then", "1", finding.WouldDelete),
		newFinding("new", "1", finding.WouldDelete), newFinding("same", "1", finding.Review))
	review := NewReview("id", []*finding.Plan{reviewed}, nil, nil)

	apply(t, Settings{Review: review}, plan)
	assert.Len(t, plan.With(finding.WouldDelete), 2)
	plan.Findings = append(plan.Findings, newFinding("returned", "", finding.PutBack), newFinding("stuck", "", finding.Failed))
	review.Trim([]*finding.Plan{plan})

	actions := map[string]finding.Action{}
	for _, f := range plan.Findings {
		actions[f.Path] = f.Action
	}
	assert.Equal(t, map[string]finding.Action{
		"changed": finding.Kept, "gone": finding.Kept, "half-deleted": finding.WouldDelete, "same": finding.WouldDelete,
		"returned": finding.PutBack, "stuck": finding.Failed,
	}, actions)
}

func TestAnExcludedFindingNeedsNoFlag(t *testing.T) {
	plan := planOf(finding.Finding{Path: "d/KEEP", Action: finding.Blocked, Needs: []string{"--trash-for=0s"}})
	apply(t, Settings{Exclusions: []Exclusion{{Text: "KEEP", Typed: true}}}, plan)
	assert.Equal(t, finding.Finding{Path: "d/KEEP", Action: finding.Kept, BlockedBy: ExcludedReason}, plan.Findings[0])
}

func TestAGlobOfOneKindLeavesTheOthersAlone(t *testing.T) {
	plan := planOf(finding.Finding{Path: "d/a.crc", Action: finding.WouldDelete})
	apply(t, Settings{Exclusions: []Exclusion{{Text: "*.crc", Kind: finding.Iceberg}}}, plan)
	assert.Equal(t, finding.WouldDelete, plan.Findings[0].Action)
	assert.Empty(t, plan.Warnings)
}

func TestApplyTreatsAGlobAsTheReviewedRunDid(t *testing.T) {
	toDelete := finding.Finding{Path: "d/A", Action: finding.WouldDelete}
	typed := []Exclusion{{Text: "elsewhere", Typed: true}}
	refused := planOf(toDelete)
	apply(t, Settings{Exclusions: typed}, refused)
	require.True(t, refused.Refused())
	warned := planOf(toDelete)
	apply(t, Settings{Exclusions: []Exclusion{{Text: "elsewhere"}}}, warned)

	for name, test := range map[string]struct {
		reviewed        *finding.Plan
		typed           bool
		refused, warned bool
	}{
		"it matched in another stage": {planOf(toDelete), true, false, false},
		"typed again":                 {refused, true, true, false},
		"inherited":                   {refused, false, true, false},
		"inherited from a warning":    {warned, false, false, true},
	} {
		plan := planOf(toDelete)
		review := NewReview("id", []*finding.Plan{test.reviewed}, []string{"elsewhere"}, nil)
		apply(t, Settings{Exclusions: []Exclusion{{Text: "elsewhere", Typed: test.typed}}, Review: review}, plan)
		assert.Equal(t, test.refused, plan.Refused(), name)
		assert.Equal(t, test.warned, len(plan.Warnings) > 0, name)
	}
}

func TestReview_KeepsAFindingWithoutAFingerprint(t *testing.T) {
	unverifiable := finding.Finding{Path: "a", Action: finding.WouldDelete}
	plan := planOf(unverifiable)
	apply(t, Settings{Review: NewReview("id", []*finding.Plan{planOf(unverifiable)}, nil, nil)}, plan)
	assert.Equal(t, finding.Kept, plan.Findings[0].Action)
	assert.Contains(t, plan.Findings[0].BlockedBy, "no fingerprint")
}
