package datasets

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"

	"scrubber/grq"
	"scrubber/internal/hysds"
	"scrubber/internal/progress"
)

// sampleSize limits each list of examples that is collected from the documents.
const sampleSize = 32

// documentSet holds what the rules need to know about GRQ's documents. To save memory it stores hashes of facts
// instead of text. A hash collision can make a dataset look backed, but never unbacked, so it only keeps data.
type documentSet struct {
	bucketNames []string
	layout      *hysds.Layout
	seed        maphash.Seed
	facts       map[uint64]struct{}

	// references are the documents' URLs that lead into the scope, or to a folder above it.
	references []reference
	// outsideScope is a sample of the dataset folders that documents name in the rest of the bucket.
	outsideScope []string
	namedBuckets namedBuckets
	// mentionedBy is a sample of the documents that mention trackedFolder, for Explain to show.
	trackedFolder string
	mentionedBy   []string

	// These buffers are reused for each document, so that add does not allocate.
	keys, paths, folders []string
}

// fact is a kind of statement about the documents.
type fact uint8

const (
	hasID            fact = iota // a document has this id
	hasIDAndVersion              // a document has this id and this version, which is "" if it has none
	urlNamesKey                  // a URL names this key
	urlNamesKeyBelow             // a URL names a key below this folder
	mentionsFolder               // metadata, or a URL on any host, ends in this dataset folder or in a key in it
	madeByTask                   // a document was made by this task
)

// reference is one URL of one document. There can be millions, so the rarely used fields are pointers.
type reference struct {
	// key is the key that the URL names when it is read literally.
	key string
	// otherKeys are further readings of the URL. Only a URL with escapes, a query or odd slashes has any.
	otherKeys *[]string
	// id and index identify the document.
	id    string
	index *string
}

func newReference(keys []string, id string, index *string) reference {
	ref := reference{key: strings.Clone(keys[0]), index: index}
	if strings.HasSuffix(ref.key, id) {
		ref.id = ref.key[len(ref.key)-len(id):] // shares the key's memory
	} else {
		ref.id = strings.Clone(id)
	}
	if len(keys) > 1 {
		ref.otherKeys = new(slices.Clone(keys[1:]))
	}
	return ref
}

// allKeys returns every key that the URL can be read as naming.
func (r reference) allKeys() []string {
	if r.otherKeys == nil {
		return []string{r.key}
	}
	return append([]string{r.key}, *r.otherKeys...)
}

func (r reference) documentName() string { return *r.index + "/" + r.id }

func (s *Surveyor) newDocumentSet() *documentSet {
	return &documentSet{
		bucketNames: s.bucketNames,
		layout:      s.Layout,
		seed:        maphash.MakeSeed(),
		facts:       map[uint64]struct{}{},
	}
}

func (set *documentSet) hash(kind fact, subject, version string) uint64 {
	return maphash.Comparable(set.seed, struct {
		kind             fact
		subject, version string
	}{kind, subject, version})
}

// has reports whether a fact holds for a subject. version is "" except for hasIDAndVersion.
func (set *documentSet) has(kind fact, subject, version string) bool {
	_, found := set.facts[set.hash(kind, subject, version)]
	return found
}

// insert records a fact, and reports whether it is new.
func (set *documentSet) insert(kind fact, subject, version string) bool {
	before := len(set.facts)
	set.facts[set.hash(kind, subject, version)] = struct{}{}
	return len(set.facts) > before
}

// hasDocumentFromTask reports whether any document names the task as its maker.
func (set *documentSet) hasDocumentFromTask(taskID string) bool {
	return set.has(madeByTask, taskID, "")
}

// add records the facts of a document. For each URL that names a key which the document's earlier URLs did not,
// it calls onURL, if not nil, with the new keys.
func (set *documentSet) add(document grq.Document, onURL func(keys []string)) {
	set.insert(hasID, document.ID, "")
	set.insert(hasIDAndVersion, document.ID, normalizeVersion(document.Version))
	for _, maker := range document.GeneratedBy {
		set.insert(madeByTask, hysds.TaskOf(maker), "")
	}
	set.keys = set.keys[:0]
	for _, url := range document.URLs {
		before := len(set.keys)
		set.keys = hysds.AppendKeys(set.keys, url, set.bucketNames...)
		newKeys := set.keys[before:]
		set.namedBuckets.add(url, newKeys, set.bucketNames)
		if len(newKeys) > 0 && onURL != nil {
			onURL(newKeys)
		}
		set.addMentions(document, url)
	}
	for _, url := range document.Products {
		set.addMentions(document, url)
	}
	for _, key := range set.keys {
		set.insert(urlNamesKey, key, "")
		for folder := range foldersAbove(key) {
			if !set.insert(urlNamesKeyBelow, folder, "") {
				break // the folders further up were recorded together with this one
			}
		}
	}
}

// addMentions records the dataset folders that a URL ends in, except those that the document names in this bucket.
func (set *documentSet) addMentions(document grq.Document, url string) {
	set.paths = hysds.AppendPaths(set.paths[:0], url)
	set.folders = set.folders[:0]
	for _, path := range set.paths {
		set.folders = set.layout.AppendFolders(set.folders, path)
	}
	for _, folder := range set.folders {
		if slices.Contains(set.keys, folder) {
			continue
		}
		set.insert(mentionsFolder, folder, "")
		if folder == set.trackedFolder && folder != "" && len(set.mentionedBy) < sampleSize {
			set.mentionedBy = append(set.mentionedBy, document.Index+"/"+document.ID)
		}
	}
}

// readDocuments resolves the indices into s.indices, and reads every document of those that are readable.
func (s *Surveyor) readDocuments(ctx context.Context) (*documentSet, error) {
	set := s.newDocumentSet()
	set.trackedFolder = strings.TrimSuffix(s.Prefix, "/")
	var err error
	s.indices, err = s.sources.GRQ.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	meter := progress.Start(s.sources.Progress, "reading GRQ", "documents")
	defer meter.Done()

	indexNames := map[string]*string{} // one copy of each name, shared by all references
	err = s.sources.GRQ.Scan(ctx, readableIndices(s.indices), func(documents []grq.Document) error {
		meter.Add(int64(len(documents)))
		for _, document := range documents {
			if indexNames[document.Index] == nil {
				indexNames[document.Index] = new(strings.Clone(document.Index))
			}
			set.add(document, func(keys []string) {
				s.saveReference(set, keys, document.ID, indexNames[document.Index])
			})
		}
		return nil
	})
	return set, err
}

// saveReference stores the text of a URL's keys if a later step needs more than their hashes.
func (s *Surveyor) saveReference(set *documentSet, keys []string, id string, index *string) {
	dir := keys[0] + "/"
	if isScrubberFolder(dir) {
		return
	}
	inScope := s.scope.shardRange.Contains(keys[0]) && isUnder(dir, s.scope.folders)
	if inScope || s.scope.liesBelow(dir) {
		set.references = append(set.references, newReference(keys, id, index))
		return
	}
	if len(set.outsideScope) < sampleSize {
		if match := s.Layout.Match(dir); match.Location != nil {
			set.outsideScope = append(set.outsideScope, match.Folder)
		}
	}
}

// lookUpByID fetches the documents that have the datasets' ids, adds them to set and returns them.
// Unlike a scan, a lookup also finds documents that were indexed a moment ago.
func (s *Surveyor) lookUpByID(
	ctx context.Context, set *documentSet, indices []grq.Index, datasets []*dataset,
) ([]grq.Document, error) {
	var ids []string
	for _, d := range datasets {
		ids = append(ids, d.ids()...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	documents, err := s.sources.GRQ.Lookup(ctx, readableIndices(indices), ids)
	for _, document := range documents {
		set.add(document, nil)
	}
	return documents, err
}
