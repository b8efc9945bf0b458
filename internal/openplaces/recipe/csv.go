package recipe

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"scrubber/internal/textfile"
)

// readColumns returns the named columns of each row of a CSV file. Rows may be shorter than the header.
func readColumns(file string, names ...string) ([][]string, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))))
	reader.FieldsPerRecord = -1
	reader.Comma = textfile.Separator(text, ",;\t")
	reader.TrimLeadingSpace = reader.Comma != '\t'
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(rows) < 2 {
		return nil, fmt.Errorf("%s needs a header with %s, and rows below it", file, strings.Join(names, ", "))
	}
	picked := make([][]string, len(rows)-1)
	for _, name := range names {
		column := slices.IndexFunc(rows[0], func(title string) bool {
			return strings.EqualFold(strings.TrimSpace(title), name)
		})
		if column < 0 {
			return nil, fmt.Errorf("%s has no column %q in its first line: check that it is the right file", file, name)
		}
		for i, row := range rows[1:] {
			var cell string
			if column < len(row) {
				cell = strings.TrimSpace(row[column])
			}
			picked[i] = append(picked[i], cell)
		}
	}
	return picked, nil
}
