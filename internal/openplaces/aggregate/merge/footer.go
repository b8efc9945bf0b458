package merge

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"scrubber/internal/openplaces/aggregate/table"
	"scrubber/internal/openplaces/dataroot"
)

const (
	// emptyDetailKey says more about an empty table's reason.
	emptyDetailKey = "openplaces:empty_detail"
	// ownPrefix starts the keys of the scrubber's marks, each of which is true only of the file that got it.
	ownPrefix = "scrubber:"
	// unrecordedKey marks a roll-up that has rows of partitions that its coverage may lack. Its value is the version of this mark.
	unrecordedKey = ownPrefix + "unrecorded_rows"
	// replacedKey lists a fingerprint for each input of the replace that made a roll-up.
	replacedKey = ownPrefix + "replaced_from_v1"
)

// HasUnrecordedRows reports whether a roll-up may hold more than its coverage says.
func HasUnrecordedRows(t *table.Table) bool {
	return t.Rows > 0 && (len(t.Coverage) == 0 || t.Footer[unrecordedKey] != "")
}

// fingerprint changes whenever one of the input's files does.
func (in Input) fingerprint() string {
	return strconv.FormatUint(xxh3.HashString(in.ID+"/"+in.Version()), 36)
}

func (m Merge) fingerprints() string {
	var all []string
	for _, input := range m.Inputs {
		all = append(all, input.fingerprint())
	}
	return strings.Join(all, " ")
}

// Version is a text that changes whenever a file of the output or of an input does.
func (m Merge) Version() string { return m.Target.Version() + " " + m.fingerprints() }

// Leftovers reports whether the inputs are some, but not all, of the very files that replaced Previous: what an unfinished purge leaves.
func (m Merge) Leftovers() bool {
	if m.Previous == nil {
		return false
	}
	merged := strings.Fields(m.Previous.Footer[replacedKey])
	return len(m.Inputs) < len(merged) && !slices.ContainsFunc(m.Inputs, func(in Input) bool { return !slices.Contains(merged, in.fingerprint()) })
}

// mark adds to the footer of a roll-up of partitions what a later replace must know.
func (r *run) mark(footer map[string]string) {
	switch {
	case r.Replace:
		footer[replacedKey] = r.fingerprints()
	case r.Previous != nil:
		if merged := r.Previous.Footer[replacedKey]; merged != "" {
			footer[replacedKey] = merged
		}
		if HasUnrecordedRows(r.Previous) {
			footer[unrecordedKey] = "1"
		}
	}
}

// mergedFooter keeps the entries on which the sources that have them agree: any other would be untrue of some rows.
func (r *run) mergedFooter() (map[string]string, error) {
	footer, disputed := map[string]string{}, []string{dataroot.EmptyReasonKey, emptyDetailKey}
	for _, s := range r.sources {
		for key, value := range s.table.Footer {
			if earlier, known := footer[key]; known && earlier != value || strings.HasPrefix(key, ownPrefix) {
				disputed = append(disputed, key)
			}
			footer[key] = value
		}
	}
	for _, key := range disputed {
		delete(footer, key)
	}
	footer[dataroot.CoverageKey] = r.result.Coverage.String()
	if r.UnitColumn == "" {
		r.mark(footer)
	}
	if r.rows() > 0 {
		return footer, nil
	}
	return footer, r.explainEmpty(footer)
}

// explainEmpty passes on why the inputs are empty. To openplaces, an empty table with no reason has not been built.
func (r *run) explainEmpty(footer map[string]string) error {
	var details []string
	for _, input := range r.Inputs {
		reason := input.Footer[dataroot.EmptyReasonKey]
		if reason == "" && r.Previous != nil && r.Previous.Rows > 0 {
			return fmt.Errorf("%s is empty and gives no reason, and would leave %s with none of its %d rows: build it again",
				input.Name(), r.Target.Name(), r.Previous.Rows)
		}
		details = append(details, strings.TrimSuffix(input.ID+": "+reason+": "+input.Footer[emptyDetailKey], ": "))
	}
	if !slices.ContainsFunc(r.Inputs, func(in Input) bool { return in.Footer[dataroot.EmptyReasonKey] == "" }) {
		footer[dataroot.EmptyReasonKey], footer[emptyDetailKey] = r.Inputs[0].Footer[dataroot.EmptyReasonKey], strings.Join(details, "; ")
	}
	return nil
}
