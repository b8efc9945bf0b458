package datasets

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"scrubber/finding"
	"scrubber/internal/hysds"
	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// Explanation is the evidence and the verdict for one dataset.
type Explanation struct {
	// Verdict is the row that a run gives it. A backed dataset gets one here, too.
	Verdict finding.Finding `json:"verdict"`
	// Location is the key template that the folder fits, and Version the one in its path.
	Location string `json:"location,omitempty"`
	Version  string `json:"version,omitempty"`

	Objects   []store.Object     `json:"objects"`
	Markers   []MarkerEvidence   `json:"markers"`
	Uploads   []finding.Finding  `json:"stale_uploads"`
	Documents []DocumentEvidence `json:"documents"`
	// Task is set where an ID.context.json is proof, or could be.
	Task *TaskEvidence `json:"task,omitempty"`
	// Refusals would stop a purge of this dataset alone.
	Refusals []string `json:"refusals,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// MarkerEvidence is a lock or a publish context, and what it says.
type MarkerEvidence struct {
	store.Object
	hysds.Marker
	// Unreadable is why it says nothing.
	Unreadable string `json:"unreadable,omitempty"`
}

// TaskEvidence is the attempt at a job that made the dataset.
type TaskEvidence struct {
	ID string `json:"id,omitempty"`
	// Torn is the dataset that it died on, if that is the proof.
	Torn string `json:"torn,omitempty"`
	// Meaning says what follows from it, in a sentence.
	Meaning string `json:"meaning"`
}

// DocumentEvidence is a GRQ document that has to do with the dataset.
type DocumentEvidence struct {
	// Name is INDEX/ID.
	Name     string `json:"name"`
	Relation string `json:"relation"`
	Backs    bool   `json:"backs"`
}

// maxMarkersRead bounds the requests for a dataset with a lock on each of its files.
const maxMarkersRead = 20

// Explain runs the survey on the dataset that key is, or is part of. inspect adds what the store knows, as in a run.
func Explain(ctx context.Context, options Options, sources Sources, key string, inspect func(purge.Task)) (*Explanation, error) {
	place, err := locate(ctx, options.Layout, sources.Bucket, key)
	if err != nil {
		return nil, err
	}
	if place.Location == nil || ours(place.Folder+"/") {
		return explainOutsider(place, key), nil
	}
	options.Prefix, options.Types, options.Shard = place.Folder, nil, nil
	s, err := New(options)
	if err != nil {
		return nil, err
	}
	s.seeksProofEverywhere = true
	plan, err := s.Survey(ctx, sources)
	if err != nil {
		return nil, err
	}
	inspect(s.Task(plan))
	fresh, err := s.relist(ctx, []string{place.Folder})
	if err != nil {
		return nil, err
	}
	return s.explain(ctx, plan, fresh[0])
}

// locate takes key for a file if there is one, and else for a folder.
func locate(ctx context.Context, layout *hysds.Layout, bucket Bucket, key string) (hysds.Match, error) {
	if key == "" || strings.HasSuffix(key, "/") {
		return layout.Match(key), nil
	}
	_, err := bucket.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(key, lockSuffix) {
		return layout.Match(key + "/"), nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return hysds.Match{}, err
	}
	return placeOf(layout, key), nil
}

func explainOutsider(place hysds.Match, key string) *Explanation {
	verdict := finding.Finding{Path: key, Class: Unrecognized, Action: finding.Kept}
	switch {
	case ours(key + "/"):
		verdict.Reason, verdict.BlockedBy = "it is a report, lease or journal of the scrubber's own", "every scan skips it"
	case place.Browse:
		verdict.Reason, verdict.BlockedBy = "it lies in a browse location", "browse images are never taken for datasets"
	default:
		verdict.Reason = "it is no dataset and lies in none: the path leaves every location at " + strconv.Quote(place.Folder+"/")
		verdict.BlockedBy = fitsNoLocation
	}
	return &Explanation{Verdict: verdict}
}

func (s *Surveyor) explain(ctx context.Context, plan *finding.Plan, l listed) (*Explanation, error) {
	slices.SortFunc(l.members, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	e := &Explanation{Location: l.cohort.Template, Version: l.cohort.Version, Objects: l.members, Refusals: plan.Refusals}
	e.Warnings = plan.Warnings
	for _, object := range l.members {
		if roleOf(l.folder, object.Key) == roleMarker && len(e.Markers) < maxMarkersRead {
			evidence := MarkerEvidence{Object: object}
			var err error
			if evidence.Marker, err = s.readMarker(ctx, object.Key); err != nil {
				evidence.Unreadable = err.Error()
			}
			e.Markers = append(e.Markers, evidence)
		}
	}
	if err := s.explainDocuments(ctx, e, l.dataset); err != nil {
		return nil, err
	}

	e.Verdict = s.rowlessVerdict(l.dataset)
	for _, row := range plan.Findings {
		if row.Class == StaleUpload {
			e.Uploads = append(e.Uploads, row)
		} else if row.Path == l.folder {
			e.Verdict = row
		}
	}
	if l.hasProductContext && (e.Verdict.Class == Unindexed || s.deadTasks[l.folder] != nil) {
		e.Task = s.explainTask(ctx, l.dataset)
	}
	return e, nil
}

func (s *Surveyor) explainTask(ctx context.Context, d *dataset) *TaskEvidence {
	if task := s.deadTasks[d.folder]; task != nil {
		return &TaskEvidence{task.TaskID, task.torn.folder, "the _publish.context.json of " + task.torn.folder + ", written " + stamp(task.torn.begun) + ", names it too"}
	}
	id, err := s.readTask(ctx, d)
	switch {
	case err != nil:
		return &TaskEvidence{Meaning: "its .context.json cannot be read, and so is no proof: " + err.Error()}
	case id == "":
		return &TaskEvidence{Meaning: "its .context.json names no task"}
	case s.catalog.knows(namesTask, id, ""):
		return &TaskEvidence{ID: id, Meaning: "a GRQ document names it, so it did index its products"}
	}
	return &TaskEvidence{ID: id, Meaning: "no torn upload of it was found in the day after"}
}

// rowlessVerdict words the verdict on a folder that gets no row in a report.
func (s *Surveyor) rowlessVerdict(d *dataset) finding.Finding {
	v := s.classify(d, s.catalog)
	v.keptBy, v.blocked = "a backed dataset is never deleted", false
	switch {
	case !d.holdsFiles():
		return finding.Finding{Path: d.folder, Class: Missing, Action: finding.Kept, Group: d.cohort.Type,
			Reason: "nothing is there", BlockedBy: "there is nothing to delete: check the key"}
	case v.backing != unbacked:
		v.reason = v.backing.String()
	default:
		v.keptBy = "it appeared while it was being explained"
	}
	return v.finding()
}

func (s *Surveyor) explainDocuments(ctx context.Context, e *Explanation, d *dataset) error {
	add := func(evidence DocumentEvidence) {
		if !slices.ContainsFunc(e.Documents, func(other DocumentEvidence) bool { return other.Name == evidence.Name }) {
			e.Documents = append(e.Documents, evidence)
		}
	}
	for _, p := range s.catalog.pointers {
		add(DocumentEvidence{Name: p.document(), Relation: "its URL names " + strconv.Quote(p.key), Backs: true})
	}
	for _, name := range s.catalog.mentioning {
		add(DocumentEvidence{Name: name, Relation: "its metadata, or a URL of it that leads elsewhere, has the dataset's path", Backs: true})
	}
	documents, err := s.lookUp(ctx, s.catalog, s.indices, []*dataset{d})
	for _, document := range documents {
		alone := s.newCatalog()
		alone.add(document, nil)
		evidence := DocumentEvidence{Name: document.Index + "/" + document.ID, Relation: "it has the dataset's id", Backs: alone.backs(d) != unbacked}
		if !evidence.Backs {
			evidence.Relation += ", but the version " + document.Version
		}
		add(evidence)
	}
	return err
}
