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

// How much of each list the page shows. The CSV has every row.
const (
	pageLargest  = 25
	pageHeld     = 200
	pageReasons  = 30
	pageMessages = 100
)

// dollarsPerGiBMonth is the list price of S3 Standard in us-east-1, for the first 50 TB.
const dollarsPerGiBMonth = 0.023

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text": display.Printable, "size": display.Size, "number": display.Number, "count": display.Count, "cost": monthlyCost, "day": day, "prose": prose, "moment": moment,
		"label": func(action finding.Action) string { return strings.ReplaceAll(string(action), "_", " ") },
		"first": func(texts []string) []string { return texts[:min(len(texts), pageMessages)] },
		"more":  func(texts []string) int { return max(0, len(texts)-pageMessages) },
	}).Parse(pageSource))
})

// page is what page.html shows.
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
	Held        []heldGroup
	OtherHeld   Amount
	Destination string
	AutoPurge   bool
	Commands    Commands
	Journals    []string
	Price       float64
}

// tile is one headline figure.
type tile struct {
	Label, Value, Count, Cost string
}

// heldGroup is a reason with its largest findings.
type heldGroup struct {
	*reason
	Rows []*finding.Finding
	More int64
}

func (doc *document) writePage(w io.Writer) error {
	d := doc.digest
	p := page{
		outcome: d.outcome(), ID: doc.id, Title: doc.title(), Run: doc.run, Duration: doc.run.duration(),
		Where: d.where(), When: doc.run.Started.UTC().Format("2 January 2006, 15:04 UTC"),
		Tiles: d.tiles(), Chart: chartOf(d), Found: d.all(), Destination: d.destination(), Commands: doc.commands(doc.id),
		AutoPurge: d.executed(), Price: dollarsPerGiBMonth,
		Journals: d.gather(func(s *section) []string {
			var urls []string
			for _, key := range s.plan.Journals {
				urls = append(urls, s.plan.Root+"/"+key)
			}
			return urls
		}),
	}
	for _, row := range rowsOf(d.sections) {
		p.Largest = keepLargest(p.Largest, row, pageLargest)
	}
	p.Held, p.OtherHeld = d.held()
	return pageTemplate().Execute(w, p)
}

func (doc *document) title() string {
	switch {
	case doc.part.kind == finding.Recipes:
		return "Recipe outputs"
	case doc.part.kind == finding.Iceberg:
		return "Iceberg tables"
	case doc.part.name == allTypes:
		return "Orphaned datasets"
	}
	return "Orphaned datasets: " + doc.part.name
}

func (d *digest) tiles() []tile {
	var tiles []tile
	add := func(label string, a Amount) {
		if a.Count > 0 {
			tiles = append(tiles, tile{label, display.Size(a.Bytes), display.Count(a.Count, "finding"), monthlyCost(a.Bytes) + " a month"})
		}
	}
	add("Could not be deleted", d.with(finding.Failed))
	add("Put back", d.with(finding.PutBack))
	if freed := d.removed.FreedBytes; freed > 0 {
		tiles = append(tiles, tile{"Freed", display.Size(freed), "gone for good", "saves " + monthlyCost(freed) + " a month"})
	}
	if hidden := d.removed.HiddenBytes; hidden > 0 {
		stored := "stored until it expires"
		if until := d.trashUntil(); !until.IsZero() && !d.versioned() {
			stored = "in the trash until " + day(until)
		}
		tiles = append(tiles, tile{"Hidden", display.Size(hidden), stored, monthlyCost(hidden) + " a month"})
	}
	if d.executed() {
		add("Still to delete", d.with(finding.WouldDelete))
	} else {
		add("Would be deleted", d.with(finding.WouldDelete))
	}
	add("For review", d.with(finding.Review))
	add("Blocked", d.with(finding.Blocked))
	kept := d.with(finding.Kept)
	kept.add(d.with(finding.Locked))
	kept.add(d.with(finding.Reported))
	add("Kept or reported", kept)
	var healthy Amount
	for _, total := range d.counted() {
		healthy.add(total.Amount)
	}
	if healthy.Count > 0 {
		tiles = append(tiles, tile{"Healthy", display.Size(healthy.Bytes), display.Count(healthy.Objects, "object"), "left untouched"})
	}
	return tiles
}

func (d *digest) held() ([]heldGroup, Amount) {
	top, rest := d.reasons(pageReasons)
	groups := make([]heldGroup, len(top))
	byCause := map[actionWhy]*heldGroup{}
	for i, cause := range top {
		groups[i].reason = cause
		byCause[actionWhy{cause.Action, cause.Why}] = &groups[i]
	}
	for _, row := range rowsOf(d.sections) {
		if group := byCause[actionWhy{row.Action, row.BlockedBy}]; group != nil {
			group.Rows = keepLargest(group.Rows, row, pageHeld/len(groups))
			group.More = group.Count - int64(len(group.Rows))
		}
	}
	return groups, rest
}

// keepLargest adds row to a list, largest first, of at most limit rows.
func keepLargest(rows []*finding.Finding, row *finding.Finding, limit int) []*finding.Finding {
	if len(rows) == limit && weight(row) <= weight(rows[limit-1]) {
		return rows
	}
	at, _ := slices.BinarySearchFunc(rows, row, func(held, row *finding.Finding) int {
		return cmp.Or(cmp.Compare(weight(row), weight(held)), -1)
	})
	rows = slices.Insert(rows, at, row)
	return rows[:min(len(rows), limit)]
}

// weight puts manifest rewrites first: they have no size, yet matter more than any one file.
func weight(row *finding.Finding) int64 {
	if row.Action == finding.WouldRewrite || row.Action == finding.Rewritten {
		return math.MaxInt64
	}
	return row.Bytes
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

// phrase is a stretch of a sentence, and the flag that follows it, if any.
type phrase struct{ Text, Flag string }

var flagInProse = regexp.MustCompile(`(?s)(.*?)(?:\B(--[a-z][a-z0-9-]*)|$)`)

// prose picks the flags out of a sentence, so that the page never breaks one across lines.
func prose(text string) []phrase {
	var phrases []phrase
	for _, match := range flagInProse.FindAllStringSubmatch(display.Printable(text), -1) {
		phrases = append(phrases, phrase{Text: match[1], Flag: match[2]})
	}
	return phrases
}

func day(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.DateOnly)
}
