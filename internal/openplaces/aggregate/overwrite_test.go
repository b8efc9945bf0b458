package aggregate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/finding"
	"scrubber/internal/openplaces/aggregate"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/purge"
	"scrubber/internal/store"
	"scrubber/internal/testenv/tables"
)

// newLossyReplace returns a project in which a replace would lose January: only the roll-up has that month,
// and the only input is February.
func newLossyReplace(t *testing.T) *project {
	p := newProject(t, tables.Monthly)
	p.AutoPurge = true
	p.put(p.key("202101"), rows("v:int,geometry:square", "1,10"))
	p.requireSuccess(p.rollUp())
	p.put(p.key("202102"), rows("v:int,geometry:square", "2,20"))
	return p
}

// surveyReplace runs a replace without the purge. It returns the task, and the finding for the table to overwrite.
func (p *project) surveyReplace() (purge.Task, *finding.Finding) {
	before := p.contents()
	task, err := p.Job.Partitions(p.Context(), aggregate.PartitionOptions{SingleFile: true, How: aggregate.Replace})
	require.NoError(p, err)
	require.Equal(p, before, p.contents())
	overwritten := task.Plan.With(finding.WouldDelete)[0]
	require.Equal(p, aggregate.Overwritten, overwritten.Class)
	return task, overwritten
}

func TestOverwrite_IsExecutedByThePurge(t *testing.T) {
	p := newLossyReplace(t)
	old := p.contents()
	task, overwritten := p.surveyReplace()
	assert.Equal(t, p.key("all"), overwritten.Path)
	assert.EqualValues(t, len(old[p.key("all")])+len(old[p.key("all_geo")]), overwritten.Bytes)
	assert.NotZero(t, overwritten.Modified)

	plan := p.requireSuccess(p.purge(task, nil))

	assert.Len(t, plan.With(finding.Deleted), 2)
	p.requireFiles(p.key("all"), p.key("all_geo"))
	p.requireTable(p.key("all"), "v,geometry", "2,20")
	entries, err := store.All(t.Context(), p.Store, plan.Journals[0]+"/")
	require.NoError(t, err)
	first, _, err := p.Store.Read(t.Context(), entries[0].Key, 1<<20)
	require.NoError(t, err)
	assert.Contains(t, string(first), p.key("all"))
}

func TestOverwrite_KeptFindingChangesNothing(t *testing.T) {
	p := newLossyReplace(t)
	task, overwritten := p.surveyReplace()
	overwritten.Keep(finding.Kept, "it is too young")
	assert.Regexp(t, "refused to replace .*_all.parquet: it is too young", p.requireStop(func() (*finding.Plan, error) { return p.purge(task, nil) }))
}

func TestOverwrite_FailsIfAFileChangedAfterTheSurvey(t *testing.T) {
	for _, changed := range []string{"all", "202102"} {
		p := newLossyReplace(t)
		task, _ := p.surveyReplace()
		p.put(p.key(changed), rows("v:int,geometry:square", "3,30", "4,40"))
		assert.Contains(t, p.requireStop(func() (*finding.Plan, error) { return p.purge(task, nil) }), "meanwhile: run again")
	}
}

func TestPinnedFilesAreKept(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.AutoPurge = true
	p.Table.Retention = recipe.Keep
	p.put(addison, rows("v:int", "1"))
	kept := p.requireSuccess(p.mergeUnits()).With(finding.Kept)
	require.Len(t, kept, 1)
	assert.Contains(t, kept[0].BlockedBy, "save_to.retention")
	p.requireFiles(addison, vermont)

	p = newLossyReplace(t)
	p.Table.Retention = recipe.Keep
	assert.Contains(t, p.requireStop(p.replace), "save_to.retention")
	p.requireSuccess(p.rollUp())
	p.requireFiles(p.key("all"), p.key("all_geo"), p.key("202102"), p.key("202102_geo"))
}
