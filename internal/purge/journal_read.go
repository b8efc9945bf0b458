package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

// journalsAtOnce is low because one journal may be large.
const journalsAtOnce = 8

// attempt is a journal's item read back: what one purge set out to do to one finding.
type attempt struct {
	journalItem
	journal string
	// announced is when its first entry was stored, by the storage's clock.
	announced time.Time
	// listsAll is false in format 1, which lacks the waves that the purge did not get to.
	listsAll bool
	// finished says that the purge recorded its removal.
	finished bool
	// wavesToPutBack is from the outcome's ToPutBack.
	wavesToPutBack int
	// markers are the delete markers that its purge recorded, by key.
	markers map[string]string
}

// readJournal returns the attempts on the wanted paths, in key order, without those known to have deleted nothing.
func readJournal(ctx context.Context, s store.Store, folder string, wanted func(path string) bool) ([]*attempt, error) {
	files, err := records(ctx, s, folder+"/")
	if err != nil {
		return nil, err
	}
	return readJournalFiles(ctx, s, files, wanted)
}

func readJournalFiles(ctx context.Context, s store.Store, files []store.Object, wanted func(path string) bool) ([]*attempt, error) {
	attempts, markers := map[string]*attempt{}, map[string]string{}
	pathsOf := map[string][]string{}
	for _, file := range files {
		if strings.HasSuffix(file.Key, markersSuffix) || strings.HasSuffix(file.Key, outcomeSuffix) {
			continue
		}
		entry, err := readRecord[journalEntry](ctx, s, file.Key)
		if err != nil {
			return nil, err
		}
		for _, item := range slices.DeleteFunc(entry.Items, func(item journalItem) bool { return !wanted(item.Path) }) {
			if attempts[item.Path] == nil {
				attempts[item.Path] = &attempt{journal: path.Dir(file.Key), announced: file.Modified, markers: markers}
			}
			attempts[item.Path].add(entry, item)
			pathsOf[file.Key] = append(pathsOf[file.Key], item.Path)
		}
	}
	if len(attempts) == 0 {
		return nil, nil
	}
	for _, file := range files {
		if entry, isOutcome := strings.CutSuffix(file.Key, outcomeSuffix); isOutcome {
			outcome, err := readRecord[outcomeRecord](ctx, s, file.Key)
			if err != nil {
				return nil, err
			}
			outcome.applyTo(attempts, pathsOf[entry+entrySuffix])
		} else if strings.HasSuffix(file.Key, markersSuffix) {
			record, err := readRecord[markerRecord](ctx, s, file.Key)
			if err != nil {
				return nil, err
			}
			maps.Copy(markers, record.Markers)
		}
	}
	return slices.SortedFunc(maps.Values(attempts), func(a, b *attempt) int { return strings.Compare(a.Path, b.Path) }), nil
}

func (a *attempt) add(entry journalEntry, item journalItem) {
	if entry.Format > 1 {
		a.journalItem, a.listsAll = item, true
		return
	}
	for i := range item.Objects {
		item.Objects[i].Wave = entry.Wave
	}
	// An item whose first try came too late was confirmed and announced again.
	earlier := slices.DeleteFunc(a.Objects, func(o journalObject) bool { return o.Wave >= entry.Wave })
	a.journalItem = item
	a.Objects = slices.Concat(earlier, item.Objects)
}

// applyTo takes the paths of the outcome's own entry.
func (o outcomeRecord) applyTo(attempts map[string]*attempt, paths []string) {
	for _, path := range paths {
		if a := attempts[path]; a == nil || slices.Contains(o.Untouched, path) {
			delete(attempts, path)
		} else {
			a.wavesToPutBack, a.finished = o.ToPutBack[path], !slices.Contains(o.Incomplete, path)
		}
	}
}

// latestAttempts returns, in key order, the last attempt of some journals on each wanted path.
// Its error is for the journals that cannot be read, and comes beside the attempts of the others.
func latestAttempts(ctx context.Context, s store.Store, journals []string, options RestoreOptions) ([]*attempt, error) {
	found, failures := make([][]*attempt, len(journals)), make([]error, len(journals))
	err := parallel.Each(ctx, journalsAtOnce, len(journals), func(ctx context.Context, i int) error {
		switch files, err := records(ctx, s, journals[i]+"/"); {
		case err != nil:
			return err
		case len(files) == 0 && !options.MayBeEmpty:
			failures[i] = fmt.Errorf("%s/%s holds no journal entries: that purge deleted nothing, or the name is wrong", s.URL(), journals[i])
		default:
			found[i], failures[i] = readJournalFiles(ctx, s, files, options.Wanted)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	attempts := slices.Concat(found...)
	slices.SortFunc(attempts, func(a, b *attempt) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), b.announced.Compare(a.announced))
	})
	return slices.CompactFunc(attempts, func(a, b *attempt) bool { return a.Path == b.Path }), errors.Join(failures...)
}

// listJournals returns the files of every journal, by its folder.
func listJournals(ctx context.Context, s store.Store) (map[string][]store.Object, error) {
	files, err := records(ctx, s, JournalsFolder)
	byFolder := map[string][]store.Object{}
	for _, file := range files {
		byFolder[path.Dir(file.Key)] = append(byFolder[path.Dir(file.Key)], file)
	}
	return byFolder, err
}

// readAllJournals returns the attempts of every purge on the wanted paths.
// A journal that is damaged is passed over, so that it does not stand in the way of every restore.
func readAllJournals(ctx context.Context, s store.Store, wanted func(path string) bool) ([]*attempt, error) {
	byFolder, err := listJournals(ctx, s)
	if err != nil {
		return nil, err
	}
	folders := slices.Sorted(maps.Keys(byFolder))
	attempts := make([][]*attempt, len(folders))
	err = parallel.Each(ctx, journalsAtOnce, len(folders), func(ctx context.Context, i int) (err error) {
		if attempts[i], err = readJournalFiles(ctx, s, byFolder[folders[i]], wanted); errors.Is(err, errUnreadable) {
			slog.Warn("what this journal's purge removed cannot be brought back", "cause", err)
			return nil
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the other journals: %w", err)
	}
	return slices.Concat(attempts...), nil
}
