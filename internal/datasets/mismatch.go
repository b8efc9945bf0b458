package datasets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"scrubber/finding"
	"scrubber/internal/hysds"
)

// bucketNames returns the bucket's name, and those of --known-as, which may be written as URLs.
func (o Options) bucketNames() ([]string, error) {
	names := []string{o.BucketName}
	for _, given := range o.KnownAs {
		name := given
		if _, rest, isURL := strings.Cut(given, "://"); isURL {
			name = rest
		}
		name = strings.TrimSuffix(name, "/")
		host, _, _ := strings.Cut(name, ":")
		if host == "" || strings.ContainsAny(name, "/@* ") {
			return nil, fmt.Errorf("--known-as takes the plain name of a bucket or a host, with no path, user or pattern, such as %s-old or cdn.example.org", o.BucketName)
		}
		names = append(names, host)
	}
	return names, nil
}

// whereabouts says which buckets the documents' URLs name. The scrubber's own reports do not count.
type whereabouts struct {
	namesThis bool
	// other is the first other bucket or host.
	other string
}

// note takes a URL, whether it can be read as naming a key of this bucket, and the bucket's names.
func (w *whereabouts) note(url string, hasKeys bool, names []string) {
	if w.namesThis || !hasKeys && w.other != "" || ours(url+"/") {
		return
	}
	if w.namesThis = hasKeys && hysds.NamesBucket(url, names...); !w.namesThis && w.other == "" {
		w.other = strings.Clone(hysds.BucketOf(url))
	}
}

// Mismatch is a sign that the settings do not describe the GRQ of this bucket. It refuses a purge.
type Mismatch struct{ Problem, Remedy string }

func (s *Surveyor) mismatches(ctx context.Context, urls whereabouts) ([]Mismatch, error) {
	unmatched, err := s.sources.GRQ.Unmatched(ctx)
	var found []Mismatch
	for _, name := range unmatched {
		found = append(found, Mismatch{"--grq-index " + name + " matches no index or alias", "correct the name, or leave it out"})
	}
	if !urls.namesThis && urls.other != "" {
		found = append(found, Mismatch{
			fmt.Sprintf("GRQ's documents name other buckets, such as %q, and none names %s", urls.other, s.BucketName),
			"check that --grq-url is not another venue's, or if that is another name of this bucket give it with --known-as",
		})
	}
	return found, err
}

// reportMismatches refuses a plan that has orphans, blocked ones too, since each may be the mismatch's doing. Any other gets warnings.
func (s *Surveyor) reportMismatches(ctx context.Context, plan *finding.Plan, j *judgement) error {
	mismatches, err := s.mismatches(ctx, s.catalog.whereabouts)
	s.mismatched = mismatches
	list := &plan.Warnings
	if slices.ContainsFunc(j.rows, verdict.orphaned) || len(j.staleUploads) > 0 {
		list = &plan.Refusals
	}
	for _, mismatch := range mismatches {
		*list = append(*list, mismatch.Problem+": "+mismatch.Remedy)
	}
	return err
}
