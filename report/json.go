package report

import (
	"bufio"
	"bytes"
	"io"

	"scrubber/finding"
)

type jsonHead struct {
	outcome
	Run
	Reports []Report   `json:"reports"`
	Plans   []jsonPlan `json:"plans"`
}

type jsonPlan struct {
	*finding.Plan
	// Refusals take in the limits that the plan exceeds.
	Refusals []string `json:"refusals,omitempty"`
	State    State    `json:"state"`
	Totals   []Total  `json:"totals"`
}

type jsonRow struct {
	Kind finding.Kind `json:"kind"`
	Root string       `json:"root"`
	*finding.Finding
}

// JSON writes the run as one document, with a finding on each line.
func JSON(w io.Writer, run Run, written []Report) error {
	sections := whole(run.Plans)
	head := jsonHead{outcome: digestOf(sections).outcome(), Run: run, Reports: append([]Report{}, written...), Plans: []jsonPlan{}}
	for i, s := range sections {
		d := digestOf(sections[i : i+1])
		head.Plans = append(head.Plans, jsonPlan{Plan: s.plan, Refusals: s.refusals(), State: d.state(), Totals: d.totals()})
	}

	// The findings are spliced into the open head one by one, so that they are never all in memory as text.
	var piece bytes.Buffer
	encoder := newEncoder(&piece)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(head); err != nil {
		return err
	}
	piece.Truncate(piece.Len() - len("\n}\n"))
	piece.WriteString(",\n  \"findings\": [")
	encoder.SetIndent("", "")
	out := bufio.NewWriterSize(w, bufferSize)
	separator := "\n    "
	var row jsonRow
	for plan, f := range rowsOf(sections) {
		piece.WriteString(separator)
		separator, row = ",\n    ", jsonRow{Kind: plan.Kind, Root: plan.Root, Finding: f}
		if err := encoder.Encode(&row); err != nil {
			return err
		}
		piece.Truncate(piece.Len() - len("\n"))
		if _, err := piece.WriteTo(out); err != nil {
			return err
		}
	}
	piece.WriteString("\n  ]\n}\n")
	if _, err := piece.WriteTo(out); err != nil {
		return err
	}
	return out.Flush()
}
