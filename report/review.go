package report

import (
	"bufio"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"scrubber/finding"
	"scrubber/internal/textfile"
)

// separators are those that spreadsheets save with.
const separators = ",;\t|"

// rowKey identifies a CSV row by its stable cells.
type rowKey [sha256.Size]byte

// checkCSV fails unless the file has the plan's rows and nothing else. It allows what a spreadsheet does
// on saving: another encoding mark, separator, quoting, order, and format of numbers and dates.
func checkCSV(path string, stored *Contents) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return compareCSV(file, stored)
}

func compareCSV(file io.Reader, stored *Contents) error {
	layout := columns[stored.Kind]
	in, places, err := readHeader(file, layout)
	if err != nil {
		return err
	}

	sections := whole(stored.Run.Plans)
	planned := func(plan *finding.Plan, row *finding.Finding) rowKey {
		return keyOf(layout, func(i int) string { return cell(layout[i].value(plan, row)) })
	}
	unseen := map[rowKey]int{}
	for plan, row := range rowsOf(sections) {
		unseen[planned(plan, row)]++
	}
	if err := strikeOff(in, layout, places, unseen); err != nil {
		return err
	}
	for plan, row := range rowsOf(sections) {
		if len(unseen) > 0 && unseen[planned(plan, row)] > 0 {
			return fmt.Errorf("the row of %q is gone", row.Path)
		}
	}
	return nil
}

// strikeOff takes each row of the CSV out of unseen, and fails on one that is not there.
func strikeOff(in *csv.Reader, layout []column, places []int, unseen map[rowKey]int) error {
	for {
		record, err := in.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if isBlank(record) {
			continue
		}
		line, _ := in.FieldPos(0)
		for place, text := range record {
			if !slices.Contains(places, place) && strings.TrimSpace(text) != "" {
				return fmt.Errorf("line %d has an added remark, %q", line, text)
			}
		}
		key := keyOf(layout, func(i int) string {
			if places[i] >= len(record) {
				return ""
			}
			return record[places[i]]
		})
		if unseen[key] == 0 {
			return fmt.Errorf("line %d was changed or added, or the file was not saved as UTF-8", line)
		}
		if unseen[key]--; unseen[key] == 0 {
			delete(unseen, key)
		}
	}
}

// readHeader returns a reader of the rows, and where each column of the layout stands in them.
func readHeader(file io.Reader, layout []column) (*csv.Reader, []int, error) {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), bufferSize)
	start, _ := text.Peek(bufferSize) // a read error comes up again below
	in := csv.NewReader(text)
	in.FieldsPerRecord, in.ReuseRecord = -1, true
	in.Comma = textfile.Separator(start, separators)
	var names []string
	for isBlank(names) {
		var err error
		if names, err = in.Read(); err != nil {
			return nil, nil, fmt.Errorf("it has no header: %w", err)
		}
	}
	places := make([]int, len(layout))
	for i, c := range layout {
		places[i] = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), c.name) })
		if places[i] < 0 {
			return nil, nil, fmt.Errorf("its first row does not name the column %s", c.name)
		}
	}
	return in, places, nil
}

func isBlank(record []string) bool {
	return !slices.ContainsFunc(record, func(text string) bool { return strings.TrimSpace(text) != "" })
}

func keyOf(layout []column, cellAt func(int) string) rowKey {
	joined := make([]byte, 0, 512)
	for i, c := range layout {
		if c.stable {
			// Some spreadsheets drop the apostrophe that keeps a cell from being a formula, and all rewrite line ends.
			text := strings.ReplaceAll(strings.TrimPrefix(cellAt(i), "'"), "\r", "")
			joined = append(append(joined, strings.TrimSpace(text)...), 0)
		}
	}
	return sha256.Sum256(joined)
}
