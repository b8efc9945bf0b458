package datasets

import "strings"

// backing is the way in which a GRQ document refers to a dataset. The values are ordered from weakest to strongest.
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

// isOwnDocument reports whether the document is the dataset's own, and not another dataset's that refers to it.
func (b backing) isOwnDocument() bool { return b >= backedByID }

// backingOf returns the strongest way in which any of the documents refers to the dataset.
func (set *documentSet) backingOf(d *dataset) backing {
	if set.has(urlNamesKey, d.folder, "") || set.has(urlNamesKeyBelow, d.folder, "") {
		return backedByURL
	}
	if set.hasIDOf(d) {
		return backedByID
	}
	if set.has(mentionsFolder, d.folder, "") {
		return backedByMention
	}
	if _, named := set.namedFolderAbove(d.folder); named {
		return backedFromAbove
	}
	return unbacked
}

// hasIDOf reports whether a document has one of the dataset's ids.
// The versions must agree only if both the document and the dataset's path have one.
func (set *documentSet) hasIDOf(d *dataset) bool {
	version := normalizeVersion(d.collection.DocumentVersion)
	for _, id := range d.ids() {
		if set.has(hasIDAndVersion, id, version) || set.has(hasIDAndVersion, id, "") {
			return true
		}
		if version == "" && set.has(hasID, id, "") {
			return true
		}
	}
	return false
}

// normalizeVersion makes v1.0, V1.0 and 1.0 the same version.
func normalizeVersion(version string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
}

// namedFolderAbove returns the nearest folder above key that a document's URL names.
func (set *documentSet) namedFolderAbove(key string) (string, bool) {
	for folder := range foldersAbove(key) {
		if set.has(urlNamesKey, folder, "") {
			return folder, true
		}
	}
	return "", false
}
