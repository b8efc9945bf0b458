package report

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"scrubber/finding"
)

// A plan file is JSON lines: a planHead, the planRows of each plan in turn, and a seal over all that came before.
const (
	planFormat = "scrubber-plan"
	sealLine   = `{"sha256":"%x"}` + "\n"
	// maxPlanLine is far above a head with the layouts and notes of the largest deployments.
	maxPlanLine = 256 << 20
	// minPlanRow is below the length of any row, so a damaged count cannot claim more memory than the file warrants.
	minPlanRow = 64
)

var errNewerFormat = errors.New("written by a newer scrubber")

type planVersion struct {
	Format  string `json:"format"`
	Version int    `json:"format_version"`
}

type planHead struct {
	planVersion
	ID    string       `json:"id"`
	Kind  finding.Kind `json:"kind"`
	Type  string       `json:"type"`
	Run   Run          `json:"run"`
	Types []string     `json:"types,omitempty"`
	Basis basis        `json:"layout"`
	Plans []planEntry  `json:"plans"`
}

// basis is what apply needs of the run besides its settings and rows.
type basis struct {
	Entries json.RawMessage `json:"entries,omitempty"`
	Totals  finding.Totals  `json:"totals"`
}

type planEntry struct {
	finding.Plan
	RootBytes []byte `json:"root_bytes,omitempty"`
	Rows      int    `json:"rows"`
}

type planRow struct {
	finding.Finding
	// NameBytes repeats the names exactly when one is not UTF-8, which JSON text cannot hold.
	NameBytes [][]byte `json:"name_bytes,omitempty"`
}

func (r *planRow) names() [6]*string {
	return [...]*string{&r.Path, &r.ID, &r.Group, &r.AdminID, &r.UploadID, &r.Fingerprint}
}

func (r *planRow) set(f *finding.Finding) {
	r.Finding, r.NameBytes = *f, nil
	names := r.names()
	if slices.ContainsFunc(names[:], func(name *string) bool { return !utf8.ValidString(*name) }) {
		for _, name := range names {
			r.NameBytes = append(r.NameBytes, []byte(*name))
		}
	}
}

func (r *planRow) get() finding.Finding {
	if names := r.names(); len(r.NameBytes) == len(names) {
		for i, name := range names {
			*name = string(r.NameBytes[i])
		}
	}
	return r.Finding
}

func (doc *document) planHead() planHead {
	head := planHead{
		planVersion: planVersion{planFormat, formatVersion},
		ID:          doc.id, Kind: doc.part.kind, Type: doc.part.name, Run: doc.run,
	}
	if doc.part.kind == finding.Datasets {
		head.Basis.Entries = doc.run.Layout
		if doc.part.name != allTypes {
			head.Types = []string{doc.part.name}
		}
	}
	for _, s := range doc.part.sections {
		entry := planEntry{Plan: *s.plan, Rows: len(s.rows)}
		entry.Counted, entry.Refusals = s.counted, s.refusals()
		if s.plan.Totals.Types != nil { // the plans of one report share them
			head.Basis.Totals = s.plan.Totals
		}
		if !utf8.ValidString(entry.Root) {
			entry.RootBytes = []byte(entry.Root)
		}
		head.Plans = append(head.Plans, entry)
	}
	return head
}

func (doc *document) writePlan(w io.Writer) error {
	sum := sha256.New()
	sealed := bufio.NewWriterSize(io.MultiWriter(w, sum), bufferSize)
	out := newEncoder(sealed)
	if err := out.Encode(doc.planHead()); err != nil {
		return err
	}
	var row planRow
	for _, f := range rowsOf(doc.part.sections) {
		row.set(f)
		if err := out.Encode(&row); err != nil {
			return err
		}
	}
	if err := sealed.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(w, sealLine, sum.Sum(nil))
	return err
}

// readPlan returns a plan file's contents only if it is whole and unchanged.
// Line endings do not count, so a copy that a transfer turned into CRLF still opens.
func readPlan(r io.Reader, size int64) (*Contents, error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, bufferSize), maxPlanLine)
	sum := sha256.New()
	next := func(into any) error {
		if !lines.Scan() {
			return errors.Join(lines.Err(), errors.New("it is cut off"))
		}
		sum.Write(lines.Bytes())
		sum.Write([]byte{'\n'})
		return json.Unmarshal(lines.Bytes(), into)
	}

	var first json.RawMessage
	if err := next(&first); err != nil {
		return nil, err
	}
	head, err := parseHead(first)
	if err != nil {
		return nil, err
	}
	stored := &Contents{ID: head.ID, Kind: head.Kind, Type: head.Type, Run: head.Run}
	stored.Run.Types, stored.Run.Layout = head.Types, head.Basis.Entries
	for _, entry := range head.Plans {
		plan := entry.Plan
		plan.Totals = head.Basis.Totals
		if entry.RootBytes != nil {
			plan.Root = string(entry.RootBytes)
		}
		plan.Findings = slices.Grow(plan.Findings, max(0, min(entry.Rows, int(size/minPlanRow))))
		for range entry.Rows {
			var row planRow
			if err := next(&row); err != nil {
				return nil, err
			}
			plan.Findings = append(plan.Findings, row.get())
		}
		stored.Run.Plans = append(stored.Run.Plans, &plan)
	}

	seal := bytes.TrimSpace(fmt.Appendf(nil, sealLine, sum.Sum(nil)))
	if !lines.Scan() || !bytes.Equal(lines.Bytes(), seal) {
		return nil, errors.New("its checksum is missing or wrong")
	}
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) > 0 {
			return nil, errors.New("there is text after its checksum")
		}
	}
	return stored, lines.Err()
}

// parseHead reads the version alone first: the rest of a newer head may have another shape.
func parseHead(line []byte) (head planHead, err error) {
	if err := json.Unmarshal(line, &head.planVersion); err != nil || head.Format != planFormat || head.Version < 1 {
		return head, errors.New("it is no plan file")
	}
	if head.Version > formatVersion {
		return head, fmt.Errorf("%w, in format %d, and this one reads up to %d", errNewerFormat, head.Version, formatVersion)
	}
	if err := json.Unmarshal(line, &head); err != nil {
		return head, err
	}
	if columns[head.Kind] == nil {
		return head, fmt.Errorf("its kind %q is unknown", head.Kind)
	}
	return head, nil
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}
