package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
)

// RewriteManifests plans to merge the current snapshot's manifests up to targetSize or, if that is zero, the table's own target.
// It does the merging in memory, so a dry run gives the exact count. The commit deletes nothing.
func (l *Maintainer) RewriteManifests(ctx context.Context, name Name, targetSize int64, options Options) Task {
	return l.newTask(ctx, StageRewrite, name, options, func(plan *finding.Plan) (Task, error) {
		current, err := l.load(ctx, name, nil)
		if err != nil {
			return Task{}, err
		}
		f, err := l.storage.folder(ctx, current.Location())
		if err != nil {
			return Task{}, err
		}
		plan.Root = f.store.URL()
		r := &rewrite{maintainer: l, name: name, plan: plan, ignored: options.Ignored, version: current, snapshotID: rand.Int64N(math.MaxInt64-1) + 1}
		if r.manifests, err = r.currentManifests(ctx); err != nil {
			return Task{}, err
		}
		targetSize = cmp.Or(targetSize, current.Properties().GetInt64(table.ManifestTargetSizeBytesKey, table.ManifestTargetSizeBytesDefault))
		if err := r.merge(ctx, targetSize); err != nil {
			return Task{}, err
		}
		if len(r.merged) == 0 {
			plan.Notes = append(plan.Notes, fmt.Sprintf("%s: manifests %d -> %[2]d, nothing to gain", name, len(r.manifests)))
			return Task{}, nil
		}
		plan.Findings = []finding.Finding{r.row(f)}
		return Task{Rewrite: r.execute}, r.checkWritable()
	})
}

type rewrite struct {
	maintainer *Maintainer
	name       Name
	plan       *finding.Plan
	ignored    Ignored
	snapshotID int64
	// version is what the commit builds on, and manifests are those of its current snapshot.
	version   *version
	manifests []iceberg.ManifestFile
	merged    []part
}

// currentManifests must not take a cut-off list for whole: the commit would make the loss permanent.
func (r *rewrite) currentManifests(ctx context.Context) ([]iceberg.ManifestFile, error) {
	snapshot := r.version.CurrentSnapshot()
	if snapshot == nil {
		return nil, nil
	}
	if snapshot.ManifestList == "" {
		return nil, refusef("its current snapshot has no manifest list: commit once with any current writer")
	}
	manifests, err := r.maintainer.storage.manifestsOf(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	counter := r.maintainer.newWalker(r.ignored, func(reference) {})
	uncounted := slices.DeleteFunc(slices.Clone(manifests), func(m iceberg.ManifestFile) bool { return liveCount(m) != unknown })
	if err := counter.readManifests(ctx, uncounted); err != nil {
		return nil, err
	}
	var files int64
	for _, manifest := range manifests {
		files += max(liveCount(manifest), counter.manifests[manifest.FilePath()])
	}
	return manifests, checkTotals(snapshot, len(manifests), files, r.ignored)
}

func (r *rewrite) merge(ctx context.Context, target int64) error {
	byKind, fields := map[kind][]iceberg.ManifestFile{}, map[int32][]iceberg.NestedField{}
	for _, spec := range r.version.PartitionSpecs() {
		fields[int32(spec.ID())] = spec.PartitionType(schemaFor(r.version, &spec)).FieldList
	}
	for _, manifest := range r.manifests {
		k := kind{manifest.PartitionSpecID(), manifest.ManifestContent(), uuidSigns(manifest, fields[manifest.PartitionSpecID()])}
		byKind[k] = append(byKind[k], manifest)
	}
	inOrder := func(a, b kind) int {
		return cmp.Or(cmp.Compare(a.content, b.content), cmp.Compare(a.spec, b.spec), cmp.Compare(a.uuidSigns, b.uuidSigns))
	}
	for _, k := range slices.SortedFunc(maps.Keys(byKind), inOrder) {
		spec := r.version.PartitionSpecByID(int(k.spec))
		if spec == nil {
			return refusef("%s uses partition spec %d, which the table does not have", byKind[k][0].FilePath(), k.spec)
		}
		if len(byKind[k]) == 1 {
			continue
		}
		merged, err := r.mergeKind(ctx, *spec, byKind[k], target)
		if errors.Is(err, errUnfaithful) {
			r.plan.Warnings = append(r.plan.Warnings, fmt.Sprintf("%s: %d %s manifests of partition spec %d are left as they are, since %v",
				r.name, len(byKind[k]), k.content, k.spec, err))
		} else if err != nil {
			return err
		}
		r.merged = append(r.merged, merged...)
	}
	return nil
}

func (r *rewrite) mergeKind(ctx context.Context, spec iceberg.PartitionSpec, manifests []iceberg.ManifestFile, target int64) ([]part, error) {
	l, err := newLayout(r.version, spec, manifests[0].ManifestContent(), r.snapshotID)
	if err != nil {
		return nil, unfaithful(err)
	}
	m := merger{layout: l, storage: r.maintainer.storage, folder: r.version.metadataFolder(), target: target}
	return m.mergeAll(ctx, manifests)
}

func (r *rewrite) row(f folder) finding.Finding {
	replaced := []string{StageRewrite, r.version.TableUUID().String()}
	for _, merged := range r.merged {
		for _, manifest := range merged.replaces {
			replaced = append(replaced, manifest.FilePath())
		}
	}
	return finding.Finding{
		Path: f.pathOf(addressOf(r.version.metadataFolder())), Class: Manifests, Action: finding.WouldRewrite,
		Reason: r.outcome(), ID: r.name.String(), Fingerprint: fingerprint.Parts(replaced...),
	}
}

func (r *rewrite) outcome() string {
	added, kept := r.nextManifests()
	return fmt.Sprintf("%s: %d -> %d", r.name, len(r.manifests), len(added)+len(kept))
}

// identity tells a manifest from the same file as a later list has given it row IDs.
type identity struct {
	location   string
	firstRowID int64
}

func identify(manifest iceberg.ManifestFile) identity {
	if first := manifest.FirstRowID(); first != nil {
		return identity{manifest.FilePath(), *first}
	}
	return identity{manifest.FilePath(), unknown}
}

// rebase gives up each merge of which another writer has replaced a source.
func (r *rewrite) rebase(ctx context.Context, fresh *version) (err error) {
	if fresh.TableUUID() != r.version.TableUUID() || fresh.Version() != r.version.Version() {
		return errors.New("the table was replaced or upgraded during the run: run again")
	}
	r.version = fresh
	if r.manifests, err = r.currentManifests(ctx); err != nil {
		return err
	}
	present := map[identity]bool{}
	for _, manifest := range r.manifests {
		present[identify(manifest)] = true
	}
	r.merged = slices.DeleteFunc(r.merged, func(merged part) bool {
		return slices.ContainsFunc(merged.replaces, func(source iceberg.ManifestFile) bool { return !present[identify(source)] })
	})
	return nil
}

// nextManifests is the new snapshot's list, in two parts.
func (r *rewrite) nextManifests() (added, kept []iceberg.ManifestFile) {
	replaced := map[string]bool{}
	for _, merged := range r.merged {
		if merged.body != nil {
			added = append(added, merged.ManifestFile)
		}
		for _, source := range merged.replaces {
			replaced[source.FilePath()] = true
		}
	}
	return added, slices.DeleteFunc(slices.Clone(r.manifests), func(m iceberg.ManifestFile) bool { return replaced[m.FilePath()] })
}

func (r *rewrite) execute(ctx context.Context) {
	row := &r.plan.Findings[0]
	if row.Action != finding.WouldRewrite {
		return
	}
	switch err := r.commit(ctx); {
	case err == nil:
		row.Action, row.Reason = finding.Rewritten, r.outcome()
	case errors.Is(err, errOvertaken):
		row.Keep(finding.Kept, err.Error())
	default:
		row.Keep(finding.Blocked, err.Error())
		record(ctx, r.plan, r.name, err)
	}
}
