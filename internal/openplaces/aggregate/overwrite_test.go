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

// newNarrowing returns a project whose roll-up alone holds January, and which has a file for February.
func newNarrowing(t *testing.T) *project {
	p := newProject(t, tables.Monthly)
	p.AutoPurge = true
	p.put(p.key("202101"), rows("v:int,geometry:square", "1,10"))
	p.succeeds(p.rollUp())
	p.put(p.key("202102"), rows("v:int,geometry:square", "2,20"))
	return p
}

// surveyReplace returns the task, and its row for the table that gives way.
func (p *project) surveyReplace() (purge.Task, *finding.Finding) {
	before := p.contents()
	task, err := p.Job.Partitions(p.Context(), aggregate.PartitionOptions{SingleFile: true, How: aggregate.Replace})
	require.NoError(p, err)
	require.Equal(p, before, p.contents())
	row := task.Plan.With(finding.WouldDelete)[0]
	require.Equal(p, aggregate.Overwritten, row.Class)
	return task, row
}

func TestNarrowing_IsARowThatThePurgeCarriesOut(t *testing.T) {
	p := newNarrowing(t)
	old := p.contents()
	task, row := p.surveyReplace()
	assert.Equal(t, p.key("all"), row.Path)
	assert.EqualValues(t, len(old[p.key("all")])+len(old[p.key("all_geo")]), row.Bytes)
	assert.NotZero(t, row.Modified)

	plan := p.succeeds(p.purge(task, nil))

	assert.Len(t, plan.With(finding.Deleted), 2)
	p.hasOnly(p.key("all"), p.key("all_geo"))
	p.holds(p.key("all"), "v,geometry", "2,20")
	entries, err := store.All(t.Context(), p.Store, plan.Journals[0]+"/")
	require.NoError(t, err)
	first, _, err := p.Store.Read(t.Context(), entries[0].Key, 1<<20)
	require.NoError(t, err)
	assert.Contains(t, string(first), p.key("all"))
}

func TestNarrowing_ThatIsKeptChangesNothing(t *testing.T) {
	p := newNarrowing(t)
	task, row := p.surveyReplace()
	row.Keep(finding.Kept, "it is too young")
	assert.Regexp(t, "refused to replace .*_all.parquet: it is too young", p.stops(func() (*finding.Plan, error) { return p.purge(task, nil) }))
}

func TestNarrowing_SparesWhatChangedAfterTheSurvey(t *testing.T) {
	for _, changed := range []string{"all", "202102"} {
		p := newNarrowing(t)
		task, _ := p.surveyReplace()
		p.put(p.key(changed), rows("v:int,geometry:square", "3,30", "4,40"))
		assert.Contains(t, p.stops(func() (*finding.Plan, error) { return p.purge(task, nil) }), "meanwhile: run again")
	}
}

func TestPinnedFilesStay(t *testing.T) {
	p := newProject(t, tables.Parcels)
	p.AutoPurge, p.Table.Retention = true, recipe.Keep
	p.put(addison, rows("v:int", "1"))
	kept := p.succeeds(p.mergeUnits()).With(finding.Kept)
	require.Len(t, kept, 1)
	assert.Contains(t, kept[0].BlockedBy, "save_to.retention")
	p.hasOnly(addison, vermont)

	p = newNarrowing(t)
	p.Table.Retention = recipe.Keep
	assert.Contains(t, p.stops(p.replace), "save_to.retention")
	p.succeeds(p.rollUp())
	p.hasOnly(p.key("all"), p.key("all_geo"), p.key("202102"), p.key("202102_geo"))
}
