package report

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"scrubber/finding"
)

// Dataset is the name of reports in Tosca, and the start of their IDs.
const Dataset = "orphaned_datasets_report"

// The files of a report are its ID and one of these.
const (
	csvSuffix     = ".csv"
	planSuffix    = ".plan.jsonl"
	pageSuffix    = ".html"
	metSuffix     = ".met.json"
	datasetSuffix = ".dataset.json"
)

const (
	idTimeLayout = "20060102150405"
	// maxNameLength keeps a type, a bucket or a shard, and a suffix within the 255 bytes of a file name.
	maxNameLength = 80
	bufferSize    = 256 << 10
)

// ID names the report of a moment. The name, such as a dataset type, must be fit for a folder's.
func ID(at time.Time, name string) string {
	return Dataset + "-" + at.UTC().Format(idTimeLayout) + "-" + name
}

// Report is one report on disk.
type Report struct {
	ID   string       `json:"id"`
	Dir  string       `json:"dir"`
	Kind finding.Kind `json:"kind"`
	// Type is the dataset type as HySDS spells it, "all", "recipes" or "iceberg".
	Type string `json:"type"`
	// Bucket is set for datasets, in a run of several buckets.
	Bucket string `json:"bucket,omitempty"`
	State  State  `json:"state"`
	// WouldDelete and Review are what apply would take on.
	WouldDelete Amount `json:"would_delete"`
	Review      Amount `json:"review"`
	// Restorable says that the run hid objects, in the trash or on a versioned bucket.
	Restorable bool     `json:"restorable"`
	Commands   Commands `json:"commands,omitzero"`
	// URLs lead to the published copy, if there is one.
	URLs []string `json:"urls,omitempty"`

	// source lets Publish write it again under another ID.
	source *document
}

func (w Report) file(suffix string) string {
	return filepath.Join(w.Dir, w.ID+suffix)
}

// CheckWritable makes outDir and proves that a report can be written there, so that no purge goes unreported.
func CheckWritable(outDir string) error {
	probe, err := "", os.MkdirAll(filepath.Clean(outDir), 0o777)
	if err == nil {
		probe, err = os.MkdirTemp(filepath.Clean(outDir), ".scrubber-probe-")
	}
	if err == nil {
		err = errors.Join(os.WriteFile(filepath.Join(probe, "probe"), []byte{0}, 0o600), removeOwn(probe))
	}
	if err != nil {
		return fmt.Errorf("cannot write reports to %s: %w; choose another folder with --out", outDir, err)
	}
	return nil
}

// Write puts the run's reports into outDir: one for each dataset type, one for recipes and one for Iceberg.
// Each appears whole or not at all, and never over an earlier one. One that fails does not stop the others,
// which are returned beside the error.
func Write(outDir string, run Run) ([]Report, error) {
	if err := CheckWritable(outDir); err != nil {
		return nil, err
	}
	var written []Report
	var errs []error
	for _, p := range split(run) {
		one, err := writePart(outDir, run, p, run.Started)
		if err != nil {
			errs = append(errs, fmt.Errorf("write the %s report to %s: %w", p.name, outDir, err))
			continue
		}
		written = append(written, one)
	}
	return written, errors.Join(errs...)
}

// document is one report on its way to disk.
type document struct {
	id     string
	run    Run
	part   *part
	digest *digest
}

func writePart(outDir string, run Run, p *part, earliest time.Time) (Report, error) {
	name := safeName(p.name)
	if p.bucket != "" {
		name += "-" + safeName(p.bucket)
	}
	if run.Shard != "" {
		name += "-" + safeName(run.Shard)
	}
	id, draft, err := reserve(outDir, name, earliest)
	if err != nil {
		return Report{}, err
	}
	doc := &document{id: id, run: run, part: p, digest: digestOf(p.sections)}
	var files errgroup.Group
	for suffix, write := range map[string]func(io.Writer) error{
		csvSuffix: doc.writeCSV, planSuffix: doc.writePlan, pageSuffix: doc.writePage,
		metSuffix: doc.writeMet, datasetSuffix: doc.writeDataset,
	} {
		files.Go(func() error { return writeFile(filepath.Join(draft, id+suffix), write) })
	}
	dir := filepath.Join(outDir, id)
	if err = files.Wait(); err == nil {
		err = os.Rename(draft, dir)
	}
	if err != nil {
		return Report{}, errors.Join(err, removeOwn(draft))
	}
	return Report{
		ID: id, Dir: dir, Kind: p.kind, Type: p.name, Bucket: p.bucket, State: doc.digest.state(), Commands: doc.commands(dir),
		WouldDelete: doc.digest.with(finding.WouldDelete), Review: doc.digest.with(finding.Review), Restorable: doc.digest.restorable(),
		source: doc,
	}, nil
}

// reserve takes the first free ID from earliest on, a second at a time, and makes its draft folder.
// The draft's name is not the ID, so a HySDS worker never publishes half a report.
func reserve(outDir, name string, earliest time.Time) (id, draft string, err error) {
	for at := earliest; ; at = at.Add(time.Second) {
		id = ID(at, name)
		// The draft comes first: a rival holds either it or, after one atomic rename, the report.
		draft = filepath.Join(outDir, "."+id+".draft")
		if err := os.Mkdir(draft, 0o777); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", "", err
		}
		_, taken := os.Lstat(filepath.Join(outDir, id))
		if errors.Is(taken, fs.ErrNotExist) {
			return id, draft, nil
		}
		if err := errors.Join(taken, removeOwn(draft)); err != nil {
			return "", "", err
		}
	}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_.-]|\.$`)

// safeName makes text fit for a folder name and a URL. A name that had to change ends in a hash of the original.
func safeName(text string) string {
	name := unsafeInName.ReplaceAllString(text, "_")
	if name == text && len(name) <= maxNameLength {
		return name
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.*s-%x", maxNameLength-9, name, sum[:4])
}

func removeOwn(dir string) error {
	return os.RemoveAll(dir) //nolint:forbidigo // only folders that this process has just made
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, bufferSize)
	if err = write(buffered); err == nil {
		err = errors.Join(buffered.Flush(), file.Sync())
	}
	return errors.Join(err, file.Close())
}
