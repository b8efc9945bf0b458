package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"scrubber/finding"
	"scrubber/internal/display"
)

// These limits keep the page small. The CSV has every finding.
const (
	pageLargestFindings = 25
	pageKeptFindings    = 200
	pageReasons         = 30
	pageMessages        = 100
)

// dollarsPerGiBMonth is the list price of S3 Standard in us-east-1, for the first 50 TB.
const dollarsPerGiBMonth = 0.023

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":         display.Printable,
		"size":         display.Size,
		"number":       display.Number,
		"count":        display.Count,
		"cost":         monthlyCost,
		"date":         formatDate,
		"time":         formatTime,
		"splitAtFlags": splitAtFlags,
		"label":        func(action finding.Action) string { return strings.ReplaceAll(string(action), "_", " ") },
		"first":        func(texts []string) []string { return texts[:min(len(texts), pageMessages)] },
		"more":         func(texts []string) int { return max(0, len(texts)-pageMessages) },
	}).Parse(pageSource))
})

// page is the data for page.html.
type page struct {
	outcome
	ID, Title   string
	Where, When string
	Run         Run
	Duration    time.Duration
	Tiles       []tile
	Chart       *chart
	Found       Amount
	Largest     []*finding.Finding
	Kept        []keptGroup
	OtherKept   Amount
	StorageNote string
	AutoPurge   bool
	Commands    Commands
	Journals    []string
	Price       float64
}

// tile is one of the large figures at the top of the page. Detail and Cost are the two lines below the figure.
type tile struct {
	Label, Size, Detail, Cost string
}

// keptGroup is a reason for keeping data, with the largest findings that it keeps.
type keptGroup struct {
	*reasonGroup
	Largest []*finding.Finding
	// More is the number of findings that are not in Largest.
	More int64
}

func (doc *document) writePage(w io.Writer) error {
	s := doc.stats
	data := page{
		outcome:     s.outcome(),
		ID:          doc.id,
		Title:       doc.title(),
		Where:       s.describeRoots(),
		When:        doc.run.Started.UTC().Format("2 January 2006, 15:04 UTC"),
		Run:         doc.run,
		Duration:    doc.run.duration(),
		Tiles:       s.tiles(),
		Chart:       newChart(s.views),
		Found:       s.sumAll(),
		StorageNote: s.storageNote(),
		AutoPurge:   s.executed(),
		Commands:    doc.commands(doc.id),
		Journals:    s.journalURLs(),
		Price:       dollarsPerGiBMonth,
	}
	for _, f := range findingsOf(s.views) {
		data.Largest = insertBySize(data.Largest, f, pageLargestFindings)
	}
	data.Kept, data.OtherKept = s.keptGroups()
	return pageTemplate().Execute(w, data)
}

func (doc *document) title() string {
	format := kinds[doc.subset.kind]
	if format.perType && doc.subset.name != allTypes {
		return format.title + ": " + doc.subset.name
	}
	return format.title
}

func (s *stats) tiles() []tile {
	var tiles []tile
	add := func(label string, bytes int64, detail, cost string) {
		tiles = append(tiles, tile{Label: label, Size: display.Size(bytes), Detail: detail, Cost: cost})
	}
	addFindings := func(label string, actions ...finding.Action) {
		if sum := s.sum(actions...); sum.Count > 0 {
			add(label, sum.Bytes, display.Count(sum.Count, "finding"), monthlyCost(sum.Bytes)+" a month")
		}
	}

	addFindings("Could not be deleted", finding.Failed)
	addFindings("Put back", finding.PutBack)
	if freed := s.removed.FreedBytes; freed > 0 {
		add("Freed", freed, "permanently deleted", "saves "+monthlyCost(freed)+" a month")
	}
	if hidden := s.removed.HiddenBytes; hidden > 0 {
		detail := "stored until it expires"
		if until := s.trashUntil(); !until.IsZero() && !s.versioned() {
			detail = "in the trash until " + formatDate(until)
		}
		add("Hidden", hidden, detail, monthlyCost(hidden)+" a month")
	}
	if s.executed() {
		addFindings("Still to delete", finding.WouldDelete)
	} else {
		addFindings("Would be deleted", finding.WouldDelete)
	}
	addFindings("For review", finding.Review)
	addFindings("Blocked", finding.Blocked)
	addFindings("Kept or reported", finding.Kept, finding.Locked, finding.Reported)

	var healthy Amount
	for _, total := range s.counted() {
		healthy.add(total.Amount)
	}
	if healthy.Count > 0 {
		add("Healthy", healthy.Bytes, display.Count(healthy.Objects, "object"), "left untouched")
	}
	return tiles
}

// keptGroups returns the groups that the page lists, and the sum of the kept findings that are in none of them.
func (s *stats) keptGroups() ([]keptGroup, Amount) {
	top, others := s.topReasons(pageReasons)
	groups := make([]keptGroup, len(top))
	byReason := map[reasonKey]*keptGroup{}
	for i, reason := range top {
		groups[i].reasonGroup = reason
		byReason[reasonKey{reason.Action, reason.Reason}] = &groups[i]
	}
	for _, f := range findingsOf(s.views) {
		if group := byReason[reasonKey{f.Action, f.BlockedBy}]; group != nil {
			group.Largest = insertBySize(group.Largest, f, pageKeptFindings/len(groups))
			group.More = group.Count - int64(len(group.Largest))
		}
	}
	return groups, others
}

// insertBySize adds a finding to a list that is sorted largest first, and cuts the list to limit findings.
func insertBySize(largest []*finding.Finding, added *finding.Finding, limit int) []*finding.Finding {
	if len(largest) == limit && sortSize(added) <= sortSize(largest[limit-1]) {
		return largest
	}
	// A tie compares as -1, which inserts the new finding after the others of its size.
	i, _ := slices.BinarySearchFunc(largest, added, func(listed, added *finding.Finding) int {
		return cmp.Or(cmp.Compare(sortSize(added), sortSize(listed)), -1)
	})
	largest = slices.Insert(largest, i, added)
	return largest[:min(len(largest), limit)]
}

// sortSize is the size by which the page sorts a finding. A manifest rewrite has no size,
// but it matters more than any single file, so it sorts first.
func sortSize(f *finding.Finding) int64 {
	if f.Action == finding.WouldRewrite || f.Action == finding.Rewritten {
		return math.MaxInt64
	}
	return f.Bytes
}

func monthlyCost(bytes int64) string {
	dollars := float64(bytes) / (1 << 30) * dollarsPerGiBMonth
	switch {
	case bytes == 0:
		return "$0"
	case dollars < 0.01:
		return "< $0.01"
	case dollars < 100:
		return fmt.Sprintf("$%.2f", dollars)
	}
	return "$" + display.Number(int64(dollars+0.5))
}

// textThenFlag is a piece of a message, and the command-line flag that follows it, if there is one.
type textThenFlag struct{ Text, Flag string }

var textThenFlagPattern = regexp.MustCompile(`(?s)(.*?)(?:\B(--[a-z][a-z0-9-]*)|$)`)

// splitAtFlags separates the flags in a message from its text, so that the page never breaks a flag across lines.
func splitAtFlags(message string) []textThenFlag {
	var pieces []textThenFlag
	for _, match := range textThenFlagPattern.FindAllStringSubmatch(display.Printable(message), -1) {
		pieces = append(pieces, textThenFlag{Text: match[1], Flag: match[2]})
	}
	return pieces
}

func formatDate(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateOnly)
}
