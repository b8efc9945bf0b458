package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"scrubber/finding"
	"scrubber/internal/store"
)

var (
	metadataName  = regexp.MustCompile(`\.metadata\.json(\.gz|\.zstd)?$`)
	versionNumber = regexp.MustCompile(`^v?(\d+)[-.]`)
	// otherFormats are the folders in which other table formats keep their logs.
	otherFormats = map[string]string{"/_delta_log/": "a Delta Lake table", "/.hoodie/": "a Hudi table"}
)

const whyForeign = "it belongs to another table, or to a view"

// findNeighbours looks for other tables in the location. It protects one in a folder of its own, and refuses any other.
func (s *survey) findNeighbours(ctx context.Context) error {
	ownFolders := []address{addressOf(s.version.metadataFolder()), addressOf(s.version.file).parent(), s.folder.address + "/metadata"}
	var unlogged []store.Object
	for _, stray := range s.strays {
		a := s.folder.addressOf(stray.Key)
		if err := s.findOtherFormat(a); err != nil {
			return err
		}
		if !strings.Contains(stray.Key, ".metadata.json") || !metadataName.MatchString(stray.Key) || s.options.Ignored.file(stray.Key) {
			continue
		}
		if folder := a.parent(); path.Base(string(folder)) == "metadata" && !slices.Contains(ownFolders, folder) {
			s.foreign[folder.parent()] = "another Iceberg table"
		} else {
			unlogged = append(unlogged, stray)
		}
	}
	if s.plan.Stage != StageDrop && !slices.ContainsFunc(s.strays, s.mayBeOrphan) {
		return nil
	}
	if err := s.consultCatalog(ctx); err != nil {
		return err
	}
	unlogged = slices.DeleteFunc(unlogged, func(file store.Object) bool { return s.foreign.around(s.folder.addressOf(file.Key)) != "" })
	if err := s.checkNoCopy(unlogged); err != nil {
		return err
	}
	return s.readUnlogged(ctx, unlogged)
}

// checkNoCopy refuses a table that was registered from a copy of its metadata. The copy still names the original's location and files.
func (s *survey) checkNoCopy(unlogged []store.Object) error {
	elsewhere := map[string]string{}
	for _, file := range s.version.history() {
		if !addressOf(file).inside(s.folder.address) {
			elsewhere[path.Base(file)] = file
		}
	}
	for _, twin := range unlogged {
		if file, ok := elsewhere[path.Base(twin.Key)]; ok && !s.options.TrustLocation {
			return refusef("its metadata was at %s, while its location holds %s, so the table may have been moved or copied, "+
				"and the files may be the original's. If no other catalog has the original, add --unsafe-trust-location", file, twin.Key)
		}
	}
	return nil
}

func (s *survey) findOtherFormat(a address) error {
	for log, owner := range otherFormats {
		before, _, found := strings.Cut(string(a), log)
		switch folder := address(before); {
		case found && folder.inside(s.folder.address):
			s.foreign[folder] = owner
		case found && folder == s.folder.address && !s.options.TrustLocation:
			return refusef("%s shares its location %s and may use any file there. If that table is gone, add --unsafe-trust-location", owner, folder)
		}
	}
	return nil
}

// mayBeOrphan spares a table with nothing to delete the reading of the catalog.
func (s *survey) mayBeOrphan(stray store.Object) bool {
	a := s.folder.addressOf(stray.Key)
	return !s.isYoung(stray) && !s.isHidden(a) && s.foreign.around(a) == ""
}

func (s *survey) consultCatalog(ctx context.Context) error {
	c, err := s.maintainer.takeCensus(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(c.residents, func(r *resident) bool { return s.maintainer.isSame(r.name, s.name) })
	if at < 0 {
		return refusef("the catalog's listing lacks this table, so it may lack others that use its files: " +
			"check the letter case of its name, and let these credentials list every namespace")
	}
	s.self, s.others = c.residents[at], slices.Delete(slices.Clone(c.residents), at, at+1)
	if twin := withID(s.others, s.version.TableUUID()); twin != nil {
		return refusef("the catalog holds the same table as %s too, and each name may know files that the other does not: "+
			"nothing is removed while it has two names", twin)
	}
	s.foreign.addResidents(s.others, s.folder.address, s.version.writeFolders())
	if shared := s.foreign.around(s.folder.address); shared != "" {
		return refusef("it lies in %s, where %s keeps its files: nothing is removed there until each has a location of its own", shared, s.foreign[shared])
	}
	return nil
}

// foreignFolders are the folders of other tables and of views, with whose they are.
type foreignFolders map[address]string

// addResidents takes the location and the write folders of the table at hand.
func (f foreignFolders) addResidents(residents []*resident, home address, writeFolders []address) {
	trueHome := home.target()
	add := func(folder address, owner *resident) {
		// Files are looked up as the table at hand spells its location.
		if rest, inside := folder.below(trueHome); inside {
			folder = home + "/" + address(rest)
		} else if trueHome.within(folder) && !home.within(folder) {
			folder = home
		}
		f[folder] = owner.String()
	}
	for _, r := range residents {
		for _, folder := range r.locations {
			add(folder, r)
		}
		for _, folder := range r.writeFolders {
			// In a pool that many tables write to, only their manifests tell whose a file is.
			isPool := home.inside(folder) || trueHome.inside(folder) || slices.Contains(writeFolders, folder) && !folder.within(home)
			if !isPool {
				add(folder, r)
			}
		}
	}
}

// around returns the outermost of the folders that holds a or is a, or nothing.
func (f foreignFolders) around(a address) (outermost address) {
	for folder := a; len(f) > 0 && folder != ""; folder = folder.parent() {
		if _, ok := f[folder]; ok {
			outermost = folder
		}
	}
	return outermost
}

// readUnlogged finds out whose the metadata files are that the table's log does not list.
func (s *survey) readUnlogged(ctx context.Context, files []store.Object) error {
	var mutex sync.Mutex
	size := func(file store.Object) int64 { return file.Size }
	err := inParallel(ctx, files, size, func(ctx context.Context, file store.Object) error {
		location := s.folder.store.URL() + "/" + file.Key
		body, err := s.maintainer.storage.read(ctx, location)
		if errors.Is(err, errMissing) || err == nil && s.isPlainlySuperseded(location, body) {
			return nil
		}
		if err != nil {
			return err
		}
		other, err := parseVersion(ctx, location, body)
		if err != nil {
			return refusef("%s cannot be read (%w) and may be another table's. If it is not, add --unsafe-ignore-metadata %s", location, err, path.Base(location))
		}
		mutex.Lock()
		defer mutex.Unlock()
		return s.attribute(file, other)
	})
	slices.SortFunc(s.ahead, func(a, b *version) int { return strings.Compare(a.file, b.file) })
	return err
}

// attribute takes a metadata file in the location that the table's log does not list.
func (s *survey) attribute(file store.Object, found *version) error {
	var isAhead bool
	switch owner := withID(s.others, found.TableUUID()); {
	case found.TableUUID() == s.version.TableUUID():
		isAhead = s.isAhead(found.file, found.LastUpdatedMillis())
	case owner != nil:
		s.othersMetadata[file.Key] = owner
		isAhead = found.LastUpdatedMillis() > owner.table.updated
	case !s.options.Ignored.table(found.TableUUID()):
		return refusef("another table shares its location: %s has the UUID %s, which no table of this catalog has. "+
			"If no other catalog has it either, add --unsafe-ignore-metadata %[2]s", found.file, found.TableUUID())
	}
	if isAhead {
		s.ahead = append(s.ahead, found)
	}
	return nil
}

// isPlainlySuperseded spares the full parse for the thousands of old versions that fall out of a busy table's log.
func (s *survey) isPlainlySuperseded(location string, body []byte) bool {
	var head struct {
		ID      uuid.UUID `json:"table-uuid"`
		Updated int64     `json:"last-updated-ms"`
	}
	return json.Unmarshal(body, &head) == nil && head.ID == s.version.TableUUID() && head.Updated > 0 && !s.isAhead(location, head.Updated)
}

// isAhead reports whether a version of this table is newer than the catalog's.
// It may be a failed commit, or the truth that a stale catalog has missed.
func (s *survey) isAhead(location string, updated int64) bool {
	written := s.version.lastWritten()
	return updated > written.TimestampMs || numberOf(location) > numberOf(written.MetadataFile)
}

func numberOf(metadataFile string) int {
	match := versionNumber.FindStringSubmatch(path.Base(metadataFile))
	if match == nil {
		return unknown
	}
	number, _ := strconv.Atoi(match[1])
	return number
}

// folderRows sums up files that get one row for their folder.
type folderRows map[address]*finding.Finding

func (f folderRows) add(s *survey, folder address, object store.Object, class finding.Class, reason, why string) {
	row := f[folder]
	if row == nil {
		row = &finding.Finding{Path: s.folder.pathOf(folder), Class: class, Reason: reason, ID: s.name.String()}
		row.Keep(finding.Kept, why)
		f[folder] = row
	}
	row.Objects++
	row.Bytes += object.Size
	if object.Modified.After(row.Modified) {
		row.Modified = object.Modified
	}
}

// addIfForeign takes the file if it lies in another table's folder.
func (f folderRows) addIfForeign(s *survey, a address, object store.Object) bool {
	folder := s.foreign.around(a)
	if folder != "" {
		f.add(s, folder, object, OtherTable, "the folder of "+s.foreign[folder], whyForeign)
	}
	return folder != ""
}

func (f folderRows) appendTo(plan *finding.Plan) {
	for _, folder := range slices.Sorted(maps.Keys(f)) {
		plan.Findings = append(plan.Findings, *f[folder])
	}
}
