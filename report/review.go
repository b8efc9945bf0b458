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

	"scrubber/internal/finding"
)

// separators are those that spreadsheets save with.
const separators = ",;\t|"

// rowKey identifies a CSV row by its stable cells.
type rowKey [sha256.Size]byte

// checkCSV fails unless the file has the plan's rows and nothing else. It allows what a spreadsheet does
// on saving: another encoding mark, separator, quoting, order, and format of numbers and dates.
func checkCSV(path string, stored *Stored) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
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
		line, _ := in.FieldPos(0)
		blank := true
		for place, text := range record {
			if strings.TrimSpace(text) == "" {
				continue
			}
			if blank = false; !slices.Contains(places, place) {
				return fmt.Errorf("line %d has an added remark, %q", line+1, text)
			}
		}
		if blank {
			continue
		}
		key := keyOf(layout, func(i int) string {
			if places[i] >= len(record) {
				return ""
			}
			return record[places[i]]
		})
		if unseen[key] == 0 {
			return fmt.Errorf("line %d was changed or added, or the file was not saved as UTF-8", line+1)
		}
		if unseen[key]--; unseen[key] == 0 {
			delete(unseen, key)
		}
	}
}

// readHeader returns a reader of the rows, and where each column of the layout stands in them.
func readHeader(file io.Reader, layout []column) (*csv.Reader, []int, error) {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), bufferSize)
	var header string
	for strings.TrimSpace(header) == "" {
		line, err := text.ReadSlice('\n')
		if header = string(line); err != nil {
			break
		}
	}
	at := strings.IndexAny(header, separators)
	if at < 0 {
		return nil, nil, errors.New("it has no header")
	}
	names := strings.Split(strings.ToLower(header), header[at:at+1])
	places := make([]int, len(layout))
	for i, c := range layout {
		places[i] = slices.IndexFunc(names, func(name string) bool { return strings.Trim(name, "\" \r\n") == c.name })
		if places[i] < 0 {
			return nil, nil, fmt.Errorf("its column %s is gone", c.name)
		}
	}
	in := csv.NewReader(text)
	in.Comma, in.FieldsPerRecord, in.ReuseRecord = rune(header[at]), -1, true
	return in, places, nil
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
