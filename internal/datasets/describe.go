package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"scrubber/finding"
)

// describe adds what gets no row: the healthy data, and what the reader should know about the survey.
func (s *Surveyor) describe(plan *finding.Plan, j *judgement) {
	for _, tally := range j.counted {
		plan.Counted = append(plan.Counted, *tally)
	}
	slices.SortFunc(plan.Counted, func(a, b finding.Tally) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), cmp.Compare(a.Class, b.Class))
	})
	if j.browse.objects > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("%d objects in browse locations were passed over", j.browse.objects))
	}
	plan.Notes = append(plan.Notes, s.namedFromAbove(j)...)
	if s.sources.Inventory != nil {
		plan.Notes = append(plan.Notes, "backed datasets are counted from the inventory of "+stamp(s.sources.Inventory.Created.Unix())+"; all others were listed live. "+
			"Before it deletes an unindexed dataset, apply counts its neighbours live, and may then keep it")
	}

	for _, doubt := range s.Layout.InvalidEntries {
		plan.Warnings = append(plan.Warnings, doubt.String())
	}
	if s.Shard != nil {
		return // one shard may well meet nothing
	}
	for _, wanted := range s.Types {
		if !slices.ContainsFunc(j.backed.Days, func(row dayCount) bool { return row.Cohort.Type == wanted }) &&
			!slices.ContainsFunc(j.rows, func(v verdict) bool { return v.cohort.Type == wanted }) {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("no dataset of the type %q was found: check --dataset-type, in which letter case counts", wanted))
		}
	}
	if len(j.datasets) == 0 && len(s.Types) == 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("no dataset lies under %q: if there should be some, check --datasets and --prefix", s.scope.folders))
	}
}

// maxNamedFromAbove keeps the notes readable.
const maxNamedFromAbove = 20

func (s *Surveyor) namedFromAbove(j *judgement) []string {
	if len(j.fromAbove) == 0 {
		return nil
	}
	documents := map[string]string{}
	for _, p := range s.catalog.pointers {
		for _, key := range p.readings() {
			if j.fromAbove[key] > 0 {
				documents[key] = "the document " + p.document()
			}
		}
	}
	var notes []string
	for i, folder := range slices.Sorted(maps.Keys(j.fromAbove)) {
		if i == maxNamedFromAbove {
			return append(notes, fmt.Sprintf("%d more folders back datasets from above: scrubber explain names the document of any one", len(j.fromAbove)-i))
		}
		notes = append(notes, fmt.Sprintf("%d datasets are backed only by %s, which names the folder %q above them",
			j.fromAbove[folder], cmp.Or(documents[folder], "a document"), folder+"/"))
	}
	return notes
}

const fitsNoLocation = "it fits no publish location: if it holds datasets, give their layout with --datasets"

func (a *archive) strayFindings() []finding.Finding {
	var rows []finding.Finding
	for folder, sum := range a.strays {
		rows = append(rows, finding.Finding{
			Path: folder, Class: Unrecognized, Action: finding.Kept, BlockedBy: fitsNoLocation,
			Reason:  "objects in this folder belong to no dataset",
			Objects: sum.objects, Bytes: sum.bytes, Modified: sum.newest,
		})
	}
	for _, lock := range a.strayLocks {
		rows = append(rows, finding.Finding{
			Path: lock.Key, Class: Unrecognized, Action: finding.Kept, BlockedBy: fitsNoLocation,
			Reason:  "an Osaka lock from " + stamp(lock.Modified.Unix()) + " outside any dataset: an upload here never finished",
			Objects: 1, Bytes: lock.Size, Modified: lock.Modified,
		})
	}
	return rows
}
