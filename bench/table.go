package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// table compares the scrubber with its peers, in Markdown.
type table struct {
	rows [][]string
}

// newTable takes the headings of any columns that the benchmark adds.
func newTable(extra ...string) *table {
	headings := append([]string{"Case", "Program", "Seconds", "Peer's time / ours", "CPU seconds", "Peak MB"}, extra...)
	return &table{rows: [][]string{headings, slices.Repeat([]string{"---"}, len(headings))}}
}

// addPeer adds the row of another program.
func (t *table) addPeer(name, program string, peer measurement, extra ...any) {
	t.add(name, program, peer, "", extra)
}

// addOurs adds a row of the scrubber. If no peer ran, peer is the zero value.
func (t *table) addOurs(name string, ours, peer measurement, extra ...any) {
	ratio := ""
	if peer.Seconds > 0 {
		ratio = fmt.Sprintf("%.2fx", peer.Seconds/ours.Seconds)
	}
	t.add(name, "scrubber", ours, ratio, extra)
}

func (t *table) add(name, program string, m measurement, ratio string, extra []any) {
	row := []string{
		name,
		program,
		fmt.Sprintf("%.2f", m.Seconds),
		ratio,
		fmt.Sprintf("%.2f", m.CPUSeconds),
		fmt.Sprintf("%.0f", m.PeakMB),
	}
	for _, value := range extra {
		row = append(row, fmt.Sprint(value))
	}
	t.rows = append(t.rows, row)
}

func (t *table) print() {
	aligned := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	_ = aligned.Flush()
}
