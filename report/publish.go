package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"scrubber/grq"
	"scrubber/internal/store"
)

// What the report's entry in datasets.json says of it. Tosca's facets go by these.
const (
	ipath       = "ariamh::data/Orphaned_Datasets_Report"
	datasetType = "result"
	level       = "l1"
)

// maxReissues is far more than the runs that can share one second.
const maxReissues = 100

// Location is where one report is published.
type Location struct {
	Store store.Store
	// Folder has no trailing slash.
	Folder string
	// URLs lead to Folder.
	URLs []string
}

// Catalog is the deployment that reports are published to.
type Catalog interface {
	Locate(ctx context.Context, id string) (Location, error)
	// Has reports whether GRQ holds a document with this ID.
	Has(ctx context.Context, id string) (bool, error)
	Index(ctx context.Context, record grq.Record) error
}

var errTaken = errors.New("an earlier report has this ID")

// Publish uploads a report and then indexes it, so that Tosca never links to half of one. It sets report.URLs.
// If another run has published the same ID, the report is first given the next free one, on disk too.
func Publish(ctx context.Context, catalog Catalog, report *Written) error {
	location, err := claim(ctx, catalog, *report)
	for reissues := 0; errors.Is(err, errTaken) && reissues < maxReissues; reissues++ {
		if err = reissue(report); err == nil {
			location, err = claim(ctx, catalog, *report)
		}
	}
	// To HySDS it is the .dataset.json that makes a folder a dataset, so that goes last.
	for _, suffix := range []string{csvSuffix, planSuffix, pageSuffix, datasetSuffix} {
		if err == nil {
			err = upload(ctx, location, *report, suffix)
		}
	}
	if err != nil {
		return fmt.Errorf("upload %s: %w", report.ID, err)
	}

	record, err := recordOf(*report, location.URLs)
	if err == nil {
		err = catalog.Index(ctx, record)
	}
	if err != nil {
		return fmt.Errorf("the report is in %s/%s, but Tosca will not show it: %w", location.Store.URL(), location.Folder, err)
	}
	report.URLs = location.URLs
	return nil
}

// claim makes the report's location its own, by uploading the first file.
func claim(ctx context.Context, catalog Catalog, report Written) (Location, error) {
	location, err := catalog.Locate(ctx, report.ID)
	if err != nil {
		return location, err
	}
	// A run on another bucket shares only GRQ with this one.
	indexed, err := catalog.Has(ctx, report.ID)
	if err != nil {
		return location, err
	}
	// The listing covers stores that ignore the condition of a write.
	earlier, err := store.All(ctx, location.Store, location.Folder+"/")
	if err != nil {
		return location, err
	}
	if indexed || len(earlier) > 0 {
		return location, errTaken
	}
	if err = upload(ctx, location, report, metSuffix); errors.Is(err, store.ErrChanged) {
		err = errTaken
	}
	return location, err
}

func upload(ctx context.Context, to Location, report Written, suffix string) error {
	file, err := os.Open(report.file(suffix))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = to.Store.Write(ctx, to.Folder+"/"+report.ID+suffix, file, store.Condition{Absent: true})
	return err
}

// reissue replaces a report on disk by the same one under a later ID.
func reissue(report *Written) error {
	stamp, err := time.Parse(idTimeLayout, report.ID[len(Dataset)+1:][:len(idTimeLayout)])
	if err != nil {
		return err
	}
	again, err := writePart(filepath.Dir(report.Dir), report.source.run, report.source.part, stamp.Add(time.Second))
	if err != nil {
		return err
	}
	old := report.Dir
	*report = again
	return removeOwn(old)
}

// recordOf builds the GRQ document from the report's files, as a HySDS worker would.
func recordOf(report Written, urls []string) (grq.Record, error) {
	record := grq.Record{ID: report.ID, IPath: ipath, Type: datasetType, Level: level, URLs: urls}
	dataset, err := os.ReadFile(report.file(datasetSuffix))
	if err == nil {
		record.Metadata, err = os.ReadFile(report.file(metSuffix))
	}
	if err == nil {
		err = json.Unmarshal(dataset, &record)
	}
	return record, err
}
