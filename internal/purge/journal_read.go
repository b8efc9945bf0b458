package purge

import (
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
	entryOf := map[string]string{}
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
			entryOf[item.Path] = strings.TrimSuffix(file.Key, entrySuffix)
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
			outcome.applyTo(attempts, func(path string) bool { return entryOf[path] == entry })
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
	a.Objects = append(earlier, item.Objects...)
}

func (o outcomeRecord) applyTo(attempts map[string]*attempt, inEntry func(path string) bool) {
	for path, a := range attempts {
		if inEntry(path) {
			a.wavesToPutBack = o.ToPutBack[path]
			a.finished = !slices.Contains(o.Incomplete, path)
		}
	}
	for _, path := range o.Untouched {
		if inEntry(path) {
			delete(attempts, path)
		}
	}
}

// readOtherJournals returns the attempts of all other purges on the wanted paths.
// A journal that is damaged is passed over, so that it does not stand in the way of every restore.
func readOtherJournals(ctx context.Context, s store.Store, except string, wanted func(path string) bool) ([]*attempt, error) {
	files, err := records(ctx, s, JournalsFolder)
	if err != nil {
		return nil, err
	}
	byFolder := map[string][]store.Object{}
	for _, file := range files {
		byFolder[path.Dir(file.Key)] = append(byFolder[path.Dir(file.Key)], file)
	}
	delete(byFolder, except)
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
