package hysds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Layout says which folders of one bucket are datasets.
type Layout struct {
	// Entries are what the layout was made from.
	Entries []Entry
	// InvalidEntries are the entries that could not be understood.
	InvalidEntries []InvalidEntry
	bucket         string
	// locations come in the order in which they win a tie: the longer fixed prefix, publish before browse, then as in the file.
	locations []*Location
	outlines  outlines
}

// InvalidEntry is an entry that could not be understood. Nothing under its prefix may be deleted.
type InvalidEntry struct {
	Entry  string
	Type   string
	Prefix string
	Cause  string
}

func (d InvalidEntry) String() string {
	return fmt.Sprintf("the datasets.json entry %s cannot be understood (%s), so nothing under %q is deleted", d.Entry, d.Cause, d.Prefix)
}

// NewLayout compiles the entries that publish to bucket. One whose bucket is left as {{ }} does.
func NewLayout(entries []Entry, bucket string) *Layout {
	layout := &Layout{Entries: entries, bucket: bucket}
	for i := range entries {
		layout.add(i, entries[i].Publish.Location, false)
		layout.add(i, entries[i].Browse.Location, true)
	}
	slices.SortStableFunc(layout.locations, func(a, b *Location) int {
		return cmp.Or(len(b.prefix)-len(a.prefix), rank(a)-rank(b))
	})
	layout.outlines = outlinesOf(layout.locations)
	return layout
}

func rank(l *Location) int {
	if l.browse {
		return 1
	}
	return 0
}

func (l *Layout) add(index int, location string, browse bool) {
	bucket, template, onS3 := splitLocation(location, l.bucket)
	if !onS3 || !mayBe(bucket, l.bucket) {
		return
	}
	entry := &l.Entries[index]
	// HySDS once read ${x} as it now reads {x}. Today the same file leaves the dollar sign in the key.
	for _, spelling := range slices.Compact([]string{template, strings.ReplaceAll(template, "${", "{")}) {
		compiled, err := newLocation(entry, spelling, browse)
		if err == nil {
			l.locations = append(l.locations, compiled)
			continue
		}
		name := fmt.Sprintf("%d (%s)", index+1, cmp.Or(entry.IPath, entry.Type))
		if doubt := (InvalidEntry{Entry: name, Type: entry.Type, Prefix: compiled.prefix, Cause: err.Error()}); !slices.Contains(l.InvalidEntries, doubt) {
			l.InvalidEntries = append(l.InvalidEntries, doubt)
		}
	}
}

// Match is what the layout makes of a folder.
type Match struct {
	// Folder has no trailing slash. It is the dataset, or else the level at which the path leaves every location.
	Folder string
	// Location is nil unless Folder is a dataset.
	Location *Location
	// Browse says that the folder holds browse images.
	Browse bool
}

// Match returns the deepest folder, at or above dir, that fits a location. Dir is empty or ends in a slash.
func (l *Layout) Match(dir string) Match {
	var best *Location
	bestLength, followed := 0, 0
	for _, location := range l.locations {
		length, whole := location.follow(dir)
		if whole && (length > bestLength || length == bestLength && location.outranks(best, dir[:length-1])) && !l.reserved(dir[:length], location) {
			best, bestLength = location, length
		} else if !whole {
			followed = max(followed, length)
		}
	}
	switch {
	case best == nil:
		return Match{Folder: strings.TrimSuffix(dir[:followed+strings.IndexByte(dir[followed:], '/')+1], "/")}
	case best.browse:
		return Match{Folder: dir[:bestLength-1], Browse: true}
	}
	return Match{Folder: dir[:bestLength-1], Location: best}
}

// reserved reports whether a folder that fits a location is really part of another one's fixed prefix, or lies among browse images.
func (l *Layout) reserved(folder string, fitting *Location) bool {
	for _, other := range l.locations {
		if len(other.prefix) <= len(fitting.prefix) {
			break
		}
		if strings.HasPrefix(other.prefix, folder) || other.browse && strings.HasPrefix(folder, other.prefix) {
			return true
		}
	}
	return slices.ContainsFunc(l.InvalidEntries, func(doubt InvalidEntry) bool { return strings.HasPrefix(doubt.Prefix, folder) })
}

// Type returns the dataset's type.
func (p Match) Type() string { return p.Location.typeOf(p.Folder) }

// Version returns the version in the dataset's path, if it has one, and whether its document must carry the same.
func (p Match) Version() (version string, inDocument bool) {
	if version = p.Location.value(p.Folder, "version"); version != "" {
		return version, p.Location.documentVersion
	}
	return p.Location.value(p.Folder, "dataset[version]"), true
}

// InvalidEntryFor returns the entry, if any, that forbids deleting key.
func (l *Layout) InvalidEntryFor(key string) (InvalidEntry, bool) {
	for _, doubt := range l.InvalidEntries {
		if strings.HasPrefix(key, doubt.Prefix) {
			return doubt, true
		}
	}
	return InvalidEntry{}, false
}

// Prefixes returns the folders that hold the datasets of the given types, or of all types if none is given.
func (l *Layout) Prefixes(types []string) ([]string, error) {
	if len(types) == 0 {
		types = []string{""}
	}
	var prefixes []string
	for _, wanted := range types {
		before := len(prefixes)
		for _, location := range l.locations {
			if !location.browse && (wanted == "" || wanted == location.entry.Type || location.typeVaries()) {
				prefixes = append(prefixes, location.Prefix(wanted, ""))
			}
		}
		for _, doubt := range l.InvalidEntries {
			if wanted == "" || wanted == doubt.Type {
				prefixes = append(prefixes, doubt.Prefix)
			}
		}
		if len(prefixes) == before {
			return nil, l.notPublished(wanted)
		}
	}
	slices.Sort(prefixes)
	return slices.Compact(prefixes), nil
}

// Publishes reports whether a dataset type can lie in the bucket.
func (l *Layout) Publishes(datasetType string) bool {
	_, err := l.Prefixes([]string{datasetType})
	return err == nil
}

func (l *Layout) notPublished(wanted string) error {
	if types := l.Types(); len(types) > 0 {
		return fmt.Errorf("no entry of the datasets.json publishes the type %q to the bucket %s: --dataset-type takes %s", wanted, l.bucket, strings.Join(types, ", "))
	}
	return fmt.Errorf("no entry of the datasets.json publishes to the bucket %s: check --bucket and --datasets", l.bucket)
}

// Types returns the dataset types that the entries publish to the bucket under a fixed name, sorted.
func (l *Layout) Types() []string {
	var types []string
	for _, location := range l.locations {
		if !location.browse && !location.typeVaries() {
			types = append(types, location.entry.Type)
		}
	}
	slices.Sort(types)
	return slices.Compact(types)
}
