package main

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"scrubber/finding"
	"scrubber/internal/config"
	"scrubber/internal/datasets"
	"scrubber/internal/display"
	"scrubber/job"
)

func newExplainCommand(cfg *config.Config) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain s3://BUCKET/KEY",
		Short: "Show the evidence and the verdict for one dataset",
		Long: `Explain runs the survey on the dataset that KEY is or lies in, and changes nothing.
Give it the settings of your runs; the URL names the one bucket.
The limits on how much may go judge a whole run, so it cannot show them.`,
		Example: "  scrubber explain s3://my-archive/datasets/slc/v1.1/2024/06/05/S1A_0042 --grq-url http://grq:9200",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			explanation, err := job.Explain(cmd.Context(), newRequest(cmd, cfg), args[0])
			if err != nil {
				return err
			}
			if cfg.JSON {
				return printJSON(cmd.OutOrStdout(), explanation)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), describeExplanation(explanation))
			return err
		},
	}
	cmd.Flags().AddFlagSet(cfg.Flags(config.DatasetsFlags))
	return cmd
}

// objectsShown keeps the verdict on the screen. --json lists them all.
const objectsShown = 12

func describeExplanation(e *datasets.Explanation) string {
	var text strings.Builder
	field := func(label string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&text, "%-11s%s\n", label, display.Printable(line))
			label = ""
		}
	}
	verdict := e.Verdict
	field("Path", verdict.Path)
	if e.Location != "" {
		field("Location", strings.TrimSpace(fmt.Sprintf("%s: %s %s", e.Location, verdict.Group, e.Version)))
		field("Objects", describeObjects(e)...)
		field("Markers", orNone(describeMarkers(e.Markers))...)
		if !verdict.Modified.IsZero() {
			field("Age", "last written "+describeTime(verdict.Modified))
		}
		var uploads, documents []string
		for _, upload := range e.Uploads {
			uploads = append(uploads, fmt.Sprintf("%s: %s (%s)", upload.Path, upload.Reason, upload.Action))
		}
		for _, document := range e.Documents {
			documents = append(documents, document.Name+": "+document.Relation)
		}
		field("Uploads", uploads...)
		field("Documents", orNone(documents)...)
		if e.Task != nil {
			field("Task", cmp.Or(e.Task.ID, "unknown")+": "+e.Task.Meaning)
		}
	}
	field("Verdict", fmt.Sprintf("%s, %s", verdict.Class, verdict.Action))
	field("Rule", verdict.Reason)
	field("Remedy", remedy(verdict)...)
	field("Refused", e.Refusals...)
	field("Warning", e.Warnings...)
	return text.String()
}

func remedy(verdict finding.Finding) []string {
	switch {
	case verdict.Action == finding.WouldDelete:
		return []string{"a run with --auto-purge deletes it. To keep it, index it in GRQ or name it in --exclude"}
	case verdict.Removable():
		return []string{verdict.BlockedBy, "to remove it alone, give scrubber run these settings and " +
			shellescape.Quote("--prefix="+verdict.Path) + ", then run the apply command that it prints"}
	}
	return []string{verdict.BlockedBy}
}

func describeObjects(e *datasets.Explanation) []string {
	lines := []string{fmt.Sprintf("%d, %s in all", e.Verdict.Objects, display.Size(e.Verdict.Bytes))}
	for _, object := range e.Objects[:min(len(e.Objects), objectsShown)] {
		lines = append(lines, fmt.Sprintf("%8s  %s  %s",
			display.Size(object.Size), object.Modified.UTC().Format(time.DateTime), strings.TrimPrefix(object.Key, e.Verdict.Path+"/")))
	}
	if more := len(e.Objects) - objectsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func describeMarkers(markers []datasets.MarkerEvidence) []string {
	var lines []string
	for _, marker := range markers {
		facts := []string{"written " + describeTime(marker.Modified)}
		for _, fact := range [][2]string{{"host", marker.Host}, {"job", marker.PayloadID}, {"task", marker.TaskID}, {"error:", marker.Error}, {"unreadable:", marker.Unreadable}} {
			if fact[1] != "" {
				facts = append(facts, fact[0]+" "+fact[1])
			}
		}
		lines = append(lines, path.Base(marker.Key)+": "+strings.Join(facts, ", "))
	}
	return lines
}

func describeTime(t time.Time) string {
	return t.UTC().Format(time.DateTime) + " UTC (" + humanize.Time(t) + ")"
}

func orNone(lines []string) []string {
	if len(lines) == 0 {
		return []string{"none"}
	}
	return lines
}
