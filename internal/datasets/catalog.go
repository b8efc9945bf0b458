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

// catalog answers whether a document backs a dataset. It holds hashes, not text: a collision can only keep data.
type catalog struct {
	// bucket is its own name, and the others that it is known by.
	bucket []string
	layout *hysds.Layout
	seed   maphash.Seed
	facts  map[uint64]struct{}
	// pointers are the documents' URLs that lead into the scope or above it.
	pointers []pointer
	// elsewhere is a sample of the datasets that documents name in the rest of the bucket.
	elsewhere   []string
	whereabouts whereabouts
	// mentioning are the documents that mention the folder watched, which explain has to name.
	watched    string
	mentioning []string

	// These are used again for each document.
	keys, paths, folders []string
}

// pointer is one URL of one document, by its literal reading.
type pointer struct {
	key, id string
	index   *string
	// otherReadings are rare: only a URL with escapes, a query or odd slashes has any.
	otherReadings *[]string
}

// fact is a kind of statement about GRQ.
type fact uint8

const (
	hasID          fact = iota // some document has this id
	hasIDAtVersion             // ... and this version, or with "", none
	names                      // some URL names this key
	namesBelow                 // some URL names a key below this folder
	mentions                   // some URL on any host, or some metadata, ends in this dataset's folder or in a key in it
	namesTask                  // some document was made by this task
)

// backing is the strongest way in which a document vouches for a dataset.
type backing int

const (
	unbacked backing = iota
	backedFromAbove
	backedByMention
	backedByID
	backedByURL
)

func (b backing) String() string {
	return [...]string{
		unbacked:        "no GRQ document names it or has its id",
		backedFromAbove: "a GRQ document's URL names a folder above it",
		backedByMention: "a GRQ document has its path in its metadata, or in a URL that leads elsewhere",
		backedByID:      "a GRQ document has its id",
		backedByURL:     "a GRQ document's URL names the folder, or something in it",
	}[b]
}

const sampleSize = 32

func (s *Surveyor) newCatalog() *catalog {
	return &catalog{bucket: s.names, layout: s.Layout, seed: maphash.MakeSeed(), facts: map[uint64]struct{}{}}
}

func (c *catalog) hash(kind fact, subject, detail string) uint64 {
	return maphash.Comparable(c.seed, struct {
		kind            fact
		subject, detail string
	}{kind, subject, detail})
}

func (c *catalog) knows(kind fact, subject, detail string) bool {
	_, known := c.facts[c.hash(kind, subject, detail)]
	return known
}

// learn reports whether the fact is new.
func (c *catalog) learn(kind fact, subject, detail string) bool {
	before := len(c.facts)
	c.facts[c.hash(kind, subject, detail)] = struct{}{}
	return len(c.facts) > before
}

// plainVersion makes v1.0, V1.0 and 1.0 the same version.
func plainVersion(version string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
}

// add learns a document, and calls seen with the readings of each URL that names something new to it.
func (c *catalog) add(document grq.Document, seen func(readings []string)) {
	c.learn(hasID, document.ID, "")
	c.learn(hasIDAtVersion, document.ID, plainVersion(document.Version))
	for _, maker := range document.GeneratedBy {
		c.learn(namesTask, hysds.TaskOf(maker), "")
	}
	c.keys = c.keys[:0]
	for _, url := range document.URLs {
		known := len(c.keys)
		c.keys = hysds.AppendKeys(c.keys, url, c.bucket...)
		c.whereabouts.note(url, len(c.keys) > known, c.bucket)
		if len(c.keys) > known && seen != nil {
			seen(c.keys[known:])
		}
		c.addMentions(document, url)
	}
	for _, url := range document.Products {
		c.addMentions(document, url)
	}
	for _, key := range c.keys {
		c.learn(names, key, "")
		for folder := range above(key) {
			if !c.learn(namesBelow, folder, "") {
				break
			}
		}
	}
}

// addMentions learns the dataset folders that a URL ends in, besides those that the document names outright.
func (c *catalog) addMentions(document grq.Document, url string) {
	c.paths, c.folders = hysds.AppendPaths(c.paths[:0], url), c.folders[:0]
	for _, path := range c.paths {
		c.folders = c.layout.AppendFolders(c.folders, path)
	}
	for _, folder := range c.folders {
		if slices.Contains(c.keys, folder) {
			continue
		}
		c.learn(mentions, folder, "")
		if folder == c.watched && folder != "" && len(c.mentioning) < sampleSize {
			c.mentioning = append(c.mentioning, document.Index+"/"+document.ID)
		}
	}
}

// above yields the folders above a key, nearest first, down to the bucket's top.
func above(key string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		for key != "" {
			if key = key[:max(0, strings.LastIndexByte(key, '/'))]; !yield(key) {
				return
			}
		}
	}
}

func (c *catalog) backs(d *dataset) backing {
	if c.knows(names, d.folder, "") || c.knows(namesBelow, d.folder, "") {
		return backedByURL
	}
	version := plainVersion(d.cohort.DocumentVersion)
	for _, id := range d.ids() {
		if c.knows(hasIDAtVersion, id, version) || c.knows(hasIDAtVersion, id, "") || version == "" && c.knows(hasID, id, "") {
			return backedByID
		}
	}
	if c.knows(mentions, d.folder, "") {
		return backedByMention
	}
	if _, named := c.namedAbove(d.folder); named {
		return backedFromAbove
	}
	return unbacked
}

// namedAbove returns the nearest folder above key that a document names.
func (c *catalog) namedAbove(key string) (string, bool) {
	for folder := range above(key) {
		if c.knows(names, folder, "") {
			return folder, true
		}
	}
	return "", false
}

// readCatalog reads every document of the readable indices.
func (s *Surveyor) readCatalog(ctx context.Context) (*catalog, error) {
	c := s.newCatalog()
	c.watched = strings.TrimSuffix(s.Prefix, "/")
	var err error
	if s.indices, err = s.sources.GRQ.Resolve(ctx); err != nil {
		return nil, err
	}
	meter := progress.Start(s.sources.Progress, "reading GRQ", "documents")
	defer meter.Done()

	indexNames := map[string]*string{}
	err = s.sources.GRQ.Scan(ctx, readable(s.indices), func(documents []grq.Document) error {
		meter.Add(int64(len(documents)))
		for _, document := range documents {
			if indexNames[document.Index] == nil {
				indexNames[document.Index] = new(strings.Clone(document.Index))
			}
			c.add(document, func(readings []string) {
				s.remember(c, readings, document.ID, indexNames[document.Index])
			})
		}
		return nil
	})
	return c, err
}

// remember keeps the text of a URL where a later step may have to name it.
func (s *Surveyor) remember(c *catalog, readings []string, id string, index *string) {
	dir := readings[0] + "/"
	switch {
	case ours(dir):
	case dir == "/" || s.scope.share.Contains(readings[0]) && under(dir, s.scope.folders) ||
		slices.ContainsFunc(s.scope.folders, func(folder string) bool { return strings.HasPrefix(folder, dir) }):
		p := pointer{key: strings.Clone(readings[0]), index: index}
		if strings.HasSuffix(p.key, id) {
			p.id = p.key[len(p.key)-len(id):]
		} else {
			p.id = strings.Clone(id)
		}
		if len(readings) > 1 {
			p.otherReadings = new(slices.Clone(readings[1:]))
		}
		c.pointers = append(c.pointers, p)
	case len(c.elsewhere) < sampleSize:
		if place := s.Layout.Match(dir); place.Location != nil {
			c.elsewhere = append(c.elsewhere, place.Folder)
		}
	}
}

func (p pointer) readings() []string {
	if p.otherReadings == nil {
		return []string{p.key}
	}
	return append([]string{p.key}, *p.otherReadings...)
}

func (p pointer) document() string { return *p.index + "/" + p.id }

func readable(indices []grq.Index) []string {
	var open []string
	for _, index := range indices {
		if index.Problem == "" {
			open = append(open, index.Name)
		}
	}
	return open
}

// lookUp adds the documents that have the datasets' ids. Unlike a scan it sees those that were indexed a moment ago.
func (s *Surveyor) lookUp(ctx context.Context, c *catalog, indices []grq.Index, datasets []*dataset) ([]grq.Document, error) {
	var ids []string
	for _, d := range datasets {
		ids = append(ids, d.ids()...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	documents, err := s.sources.GRQ.Lookup(ctx, readable(indices), ids)
	for _, document := range documents {
		c.add(document, nil)
	}
	return documents, err
}
