package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"scrubber/finding"
)

// column is one column of a report's CSV.
type column struct {
	name  string
	value func(*finding.Plan, *finding.Finding) string
	// stable marks text that a spreadsheet leaves as it is, unlike numbers, dates and IDs that look like them.
	stable bool
}

var (
	classColumn     = column{"class", func(_ *finding.Plan, f *finding.Finding) string { return string(f.Class) }, true}
	actionColumn    = column{"action", func(_ *finding.Plan, f *finding.Finding) string { return string(f.Action) }, true}
	pathColumn      = column{"path", func(_ *finding.Plan, f *finding.Finding) string { return f.Path }, true}
	blockedByColumn = column{"blocked_by", func(_ *finding.Plan, f *finding.Finding) string { return f.BlockedBy }, true}
	objectsColumn   = column{"objects", func(_ *finding.Plan, f *finding.Finding) string { return strconv.FormatInt(f.Objects, 10) }, false}
	bytesColumn     = column{"size_bytes", func(_ *finding.Plan, f *finding.Finding) string { return strconv.FormatInt(f.Bytes, 10) }, false}
	modifiedColumn  = column{"last_modified", func(_ *finding.Plan, f *finding.Finding) string { return timestamp(f.Modified) }, false}
)

func idCell(_ *finding.Plan, f *finding.Finding) string     { return f.ID }
func reasonCell(_ *finding.Plan, f *finding.Finding) string { return f.Reason }

var columns = map[finding.Kind][]column{
	finding.Datasets: {
		{"bucket", bucketCell, true}, {"key", keyCell, true}, {"data_set_id", idCell, false}, {"purge_reason", reasonCell, true},
		classColumn, actionColumn, objectsColumn, bytesColumn, modifiedColumn, blockedByColumn,
	},
	finding.Recipes: {
		pathColumn,
		{"bucket", func(_ *finding.Plan, f *finding.Finding) string { return f.Group }, true},
		classColumn, actionColumn,
		{"size_mb", mebibytesCell, false}, {"recipe_id", idCell, false},
		{"admin_id", func(_ *finding.Plan, f *finding.Finding) string { return f.AdminID }, false},
		blockedByColumn,
	},
	finding.Iceberg: {
		{"table", idCell, true},
		{"root", func(p *finding.Plan, _ *finding.Finding) string { return p.Root }, true},
		pathColumn, classColumn, actionColumn, objectsColumn, bytesColumn, modifiedColumn, {"reason", reasonCell, true}, blockedByColumn,
	},
}

func bucketAndPrefix(root string) (bucket, prefix string) {
	bucket, prefix, _ = strings.Cut(strings.TrimPrefix(root, "s3://"), "/")
	return bucket, prefix
}

func bucketCell(p *finding.Plan, _ *finding.Finding) string {
	bucket, _ := bucketAndPrefix(p.Root)
	return bucket
}

func keyCell(p *finding.Plan, f *finding.Finding) string {
	if _, prefix := bucketAndPrefix(p.Root); prefix != "" {
		return prefix + "/" + f.Path
	}
	return f.Path
}

func mebibytesCell(_ *finding.Plan, f *finding.Finding) string {
	return strconv.FormatFloat(float64(f.Bytes)/(1<<20), 'f', 3, 64)
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// cell makes text safe to open in a spreadsheet: valid UTF-8 that is never run as a formula.
func cell(text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if bare := strings.TrimLeft(text, " \n"); bare != "" && strings.IndexByte("=+-@\t\r", bare[0]) >= 0 {
		return "'" + text
	}
	return text
}

func (doc *document) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	layout := columns[doc.part.kind]
	record := make([]string, len(layout))
	for i, c := range layout {
		record[i] = c.name
	}
	if err := out.Write(record); err != nil {
		return err
	}
	for plan, row := range rowsOf(doc.part.sections) {
		for i, c := range layout {
			record[i] = cell(c.value(plan, row))
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}
