package merge

import (
	"fmt"
	"slices"
	"strings"

	"scrubber/internal/dataroot"
)

// emptyDetailKey says more about an empty table's reason.
const emptyDetailKey = "openplaces:empty_detail"

// mergedFooter keeps the entries on which the sources that have them agree: any other would be untrue of some rows.
func (r *run) mergedFooter() (map[string]string, error) {
	footer, disputed := map[string]string{}, []string{dataroot.EmptyReasonKey, emptyDetailKey}
	for _, s := range r.sources {
		for key, value := range s.table.Footer {
			if earlier, known := footer[key]; known && earlier != value {
				disputed = append(disputed, key)
			}
			footer[key] = value
		}
	}
	for _, key := range disputed {
		delete(footer, key)
	}
	footer[dataroot.CoverageKey] = r.result.Coverage.String()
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
