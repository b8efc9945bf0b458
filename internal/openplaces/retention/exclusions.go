package retention

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"scrubber/internal/exclude"
	"scrubber/internal/finding"
	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/store"
)

// Exclusions are the operator's --exclude globs for one data root. They are not safe for concurrent use.
type Exclusions struct {
	// readings has a matcher for each way to spell a path, since a matcher is fast only within one folder.
	readings []reading
}

type reading struct {
	prefix string
	*exclude.Matcher
}

// NewExclusions lets a glob name a recipe, or a file or folder by its name, its URL or absolute path,
// or its path from the root, the S3 bucket or the current folder.
func NewExclusions(texts []string, rootURL string) (*Exclusions, error) {
	if len(texts) == 0 {
		return &Exclusions{}, nil
	}
	withoutScheme := func(url string) string {
		if _, rest, found := strings.Cut(url, "://"); found {
			return rest
		}
		return url
	}
	globs, err := exclude.Compile(texts, func(url string) []string { return []string{withoutScheme(url)} })
	if err != nil {
		return nil, err
	}
	whole := withoutScheme(rootURL)
	_, nearer, _ := strings.Cut(whole, "/")
	if here, err := os.Getwd(); err == nil && whole == rootURL {
		nearer, _ = filepath.Rel(here, whole)
	}
	e := &Exclusions{}
	for _, prefix := range []string{"", whole, nearer} {
		e.readings = append(e.readings, reading{strings.TrimLeft(strings.TrimSuffix(prefix, "/")+"/", "/"), globs.Matcher()})
	}
	return e, nil
}

// match tries every name, so that each glob that fits counts as used.
func (e *Exclusions) match(row *finding.Finding, files []store.Object) (matched bool) {
	if e == nil || len(e.readings) == 0 {
		return false
	}
	keys := []string{row.Path, dataroot.Stem(row.Path)}
	if isParquet(row.Path) && row.Objects > 1 {
		keys = append(keys, dataroot.GeoKey(row.Path), dataroot.SimplifiedKey(row.Path))
	}
	for _, file := range files {
		keys = append(keys, file.Key)
	}
	for _, r := range e.readings {
		for _, key := range keys {
			matched = r.Match(r.prefix+key) || matched
		}
	}
	return row.ID != "" && e.readings[0].Match(row.ID) || matched
}

// Unmatched returns the globs that fit nothing that was surveyed, and no row of some other plans either.
func (e *Exclusions) Unmatched(plans []*finding.Plan) (globs []string) {
	for _, plan := range plans {
		for i := range plan.Findings {
			e.match(&plan.Findings[i], nil)
		}
	}
	misses := map[string]int{}
	for _, r := range e.readings {
		for _, glob := range slices.Compact(slices.Sorted(slices.Values(r.Unused()))) {
			if misses[glob]++; misses[glob] == len(e.readings) {
				globs = append(globs, glob)
			}
		}
	}
	return globs
}
