package iceberg

import (
	"bytes"
	"context"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/apache/iceberg-go"

	"scrubber/finding"
)

// flinkManifest starts with a job's ID. Until the job commits, only its checkpoint names the manifest.
var flinkManifest = regexp.MustCompile(`^[0-9a-f]{32}-.*\.avro$`)

// suspects are the would-be orphans by their loose names. Writers put a UUID in every name, so
// a reference with the same name may well mean that file, however the rest of its path is spelled.
type suspects map[string][]*finding.Finding

// block returns one of the rows that it blocked, or nil.
func (s suspects) block(location, why string) *finding.Finding {
	name := looseName(location)
	rows := s[name]
	if len(rows) == 0 {
		return nil
	}
	for _, row := range rows {
		row.Keep(finding.Blocked, why)
	}
	delete(s, name)
	return rows[0]
}

// blockClaimed keeps the orphans that something other than an exact, committed reference lays claim to.
func (o *orphans) blockClaimed(ctx context.Context) error {
	doomed := suspects{}
	for _, row := range o.plan.With(finding.WouldDelete) {
		name := looseName(row.Path)
		doomed[name] = append(doomed[name], row)
	}
	if len(doomed) == 0 {
		return nil
	}
	if err := o.blockMisspelled(ctx, doomed); err != nil {
		return err
	}
	if err := o.blockAhead(ctx, doomed); err != nil {
		return err
	}
	return o.blockPending(ctx, doomed)
}

func (o *orphans) blockMisspelled(ctx context.Context, doomed suspects) error {
	if o.unmatched == 0 {
		return nil
	}
	var elsewhere error
	err := o.eachUnmatched(ctx, func(r reference) {
		if r.role.optional() {
			return
		}
		if p, ok := parsePlace(r.location); ok && p.bucket == "" {
			if target, err := filepath.EvalSymlinks(p.key); err == nil && doomed.block(target, "the metadata names it through a link") != nil {
				return
			}
		}
		row := doomed.block(r.location, "the metadata names a file of this name by another path: check which one readers use")
		if row != nil && elsewhere == nil && !addressOf(r.location).inside(o.folder.address) && !o.options.TrustLocation {
			elsewhere = refusef("its metadata names %s, while the location holds %s, so the table may have been moved or copied. "+
				"--unsafe-trust-location deletes the other orphans and keeps such files", r.location, row.Path)
		}
	})
	record(ctx, o.plan, o.name, elsewhere)
	return err
}

func (o *orphans) blockAhead(ctx context.Context, doomed suspects) error {
	walker := o.maintainer.newWalker(o.options.Ignored, func(r reference) {
		if !o.isListed(addressOf(r.location)) {
			doomed.block(r.location, "metadata newer than the catalog's names it: see the warning")
		}
	})
	walker.lenient = true
	for _, newer := range o.ahead {
		o.warnf("%s is newer than the catalog's version, so what it names is kept. If its commit failed, a writer's next commit "+
			"or --unsafe-ignore-metadata %s frees those files; if not, the catalog is stale", newer.file, path.Base(newer.file))
		if err := walker.walk(ctx, newer); err != nil {
			return err
		}
	}
	return nil
}

func (o *orphans) blockPending(ctx context.Context, doomed suspects) error {
	const why = "a Flink job may hold it in a checkpoint: if that job will never be restored, give its ID to --unsafe-ignore-metadata"
	var pending []string
	for _, stray := range o.strays {
		if flinkManifest.MatchString(path.Base(stray.Key)) && !o.options.Ignored.file(stray.Key) {
			pending = append(pending, o.folder.store.URL()+"/"+stray.Key)
			doomed.block(stray.Key, why)
		}
	}
	named := make([][]string, len(pending))
	err := inParallel(ctx, indices(pending), nil, func(ctx context.Context, i int) error {
		body, err := o.maintainer.storage.read(ctx, pending[i])
		if errors.Is(err, errMissing) {
			return nil
		}
		// The reader must be told which kind to expect. What is neither kind is of no use to Flink either.
		for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
			_, _ = decodeEntries(uncounted(newestFormat, pending[i], content), bytes.NewReader(body), withoutStatistics, func(entry iceberg.ManifestEntry) {
				named[i] = append(named[i], entry.DataFile().FilePath())
			})
		}
		return err
	})
	for _, location := range slices.Concat(named...) {
		doomed.block(location, why)
	}
	return err
}
