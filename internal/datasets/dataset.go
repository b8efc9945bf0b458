package datasets

import (
	"math"
	"slices"
	"strings"
	"time"

	"scrubber/internal/fingerprint"
	"scrubber/internal/store"
)

const (
	lockSuffix        = ".osaka.locked.json"
	publishContext    = "_publish.context.json"
	datasetJSONSuffix = ".dataset.json"
	contextSuffix     = ".context.json"
)

// role is an object's part in a dataset, and the wave in which it is deleted.
type role int

const (
	// roleDescriptor makes a dataset look whole, so it goes first.
	roleDescriptor role = iota
	roleData
	// roleMarker shows that a dataset is not whole, so it goes last.
	roleMarker
)

// cohort is the datasets that GRQ would have kept or lost together.
type cohort struct {
	Template string `json:"template"`
	Type     string `json:"type"`
	Version  string `json:"version,omitempty"`
	// Prefix is a folder that holds them all.
	Prefix string `json:"prefix"`
	// DocumentVersion is the version that their documents must not contradict.
	DocumentVersion string `json:"document_version,omitempty"`
}

// dataset sums up a folder's objects, in any order, without keeping them.
type dataset struct {
	folder string
	cohort *cohort
	// otherIDs are the stems of its .dataset.json files that differ from its name.
	otherIDs []string

	// placeholders are the empty keys with which a console shows a folder.
	objects, markers, placeholders, bytes int64
	// The times are Unix seconds: S3 keeps nothing finer, and inventories drop what other stores add.
	oldest, newest int64
	// oldestFileLock leaves out a lock on the publish context.
	oldestLock, oldestFileLock int64
	// begun is the time of its publish context, and described that of its .dataset.json.
	begun, described int64
	digest           fingerprint.Sum
	// archiveClass is the coldest storage class of those that cannot be read at once, or "".
	archiveClass string

	hasProductContext, hasUpload bool
	// holdsDatasets says that a subfolder has a .dataset.json of its own.
	holdsDatasets bool
	excluded      bool
}

const never = math.MaxInt64

func newDataset(folder string, c *cohort) *dataset {
	return &dataset{folder: folder, cohort: c, oldest: never, oldestLock: never, oldestFileLock: never, begun: never, described: never}
}

// roleOf takes a key that belongs to the folder: one inside it, or the lock beside it.
func roleOf(folder, key string) role {
	switch name := key[len(folder)+1:]; {
	case !strings.HasSuffix(key, ".json"):
		return roleData
	case strings.HasSuffix(key, lockSuffix), name == publishContext:
		return roleMarker
	case strings.HasSuffix(name, datasetJSONSuffix) && !strings.Contains(name, "/"):
		return roleDescriptor
	}
	return roleData
}

func (d *dataset) add(object store.Object) {
	modified := object.Modified.Unix()
	d.objects++
	d.bytes += object.Size
	d.oldest, d.newest = min(d.oldest, modified), max(d.newest, modified)
	d.digest.Add(object)
	if object.Archived() && (d.archiveClass == "" || object.StorageClass < d.archiveClass) { // DEEP_ARCHIVE sorts first
		d.archiveClass = strings.Clone(object.StorageClass)
	}

	switch roleOf(d.folder, object.Key) {
	case roleMarker:
		d.addMarker(object.Key, modified)
	case roleDescriptor:
		d.described = min(d.described, modified)
		if id := object.Key[len(d.folder)+1 : len(object.Key)-len(datasetJSONSuffix)]; id != d.name() && id != "" {
			d.otherIDs = append(d.otherIDs, strings.Clone(id))
		}
	default:
		d.holdsDatasets = d.holdsDatasets || strings.HasSuffix(object.Key, datasetJSONSuffix)
		d.hasProductContext = d.hasProductContext || strings.HasSuffix(object.Key, contextSuffix)
		if object.IsPlaceholder() {
			d.placeholders++
		}
	}
}

func (d *dataset) addMarker(key string, modified int64) {
	d.markers++
	if !strings.HasSuffix(key, lockSuffix) {
		d.begun = modified
		return
	}
	d.oldestLock = min(d.oldestLock, modified)
	if key[len(d.folder):] != "/"+publishContext+lockSuffix {
		d.oldestFileLock = min(d.oldestFileLock, modified)
	}
}

func (d *dataset) addUpload(upload store.Upload) {
	d.hasUpload, d.newest = true, max(d.newest, upload.Touched.Unix())
}

func (d *dataset) name() string { return d.folder[strings.LastIndexByte(d.folder, '/')+1:] }

// ids are the ids that a document of this dataset may have.
func (d *dataset) ids() []string { return append([]string{d.name()}, d.otherIDs...) }

// id is the one that HySDS gave it, as far as the folder tells.
func (d *dataset) id() string {
	if len(d.otherIDs) == 0 {
		return d.name()
	}
	return slices.Min(d.otherIDs)
}

func (d *dataset) hasLock() bool { return d.oldestLock != never }

func (d *dataset) hasContext() bool { return d.begun != never }

func (d *dataset) hasDescriptor() bool { return d.described != never }

// productContext is the key of the copy of its job's context.
func (d *dataset) productContext() string { return d.folder + "/" + d.id() + contextSuffix }

func (d *dataset) holdsFiles() bool { return d.objects > d.placeholders }

func (d *dataset) holdsData() bool { return d.objects > d.markers+d.placeholders }

func (d *dataset) fingerprint() string { return d.digest.String() }

func (d *dataset) uploaded() day { return dayOf(d.oldest) }

// day counts UTC days since 1970.
type day int32

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

func dayOf(seconds int64) day { return day(seconds / secondsPerDay) }

func (d day) String() string { return at(int64(d) * secondsPerDay).Format(time.DateOnly) }

func (d day) month() string { return at(int64(d) * secondsPerDay).Format(monthLayout) }

const monthLayout = "2006-01"

func at(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }
