package iceberg

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
)

// version is a table as one metadata file describes it.
type version struct {
	table.Metadata
	file string
	// collectable is false where gc.enabled says that other tables may use this one's files.
	collectable bool
}

func newVersion(loaded *table.Table) *version {
	enabled, set := loaded.Properties()["gc.enabled"]
	return &version{loaded.Metadata(), loaded.MetadataLocation(), !set || strings.EqualFold(enabled, "true")}
}

var errNoTable = errors.New("the catalog has no such table: check its name")

// ask returns the catalog's own answer, which may lack snapshots.
func (l *Maintainer) ask(ctx context.Context, name Name) (current *version, err error) {
	err = l.call(ctx, func(ctx context.Context) error {
		loaded, err := l.catalog.LoadTable(ctx, name)
		if err == nil {
			current = newVersion(loaded)
		}
		return err
	})
	switch {
	case errors.Is(err, catalog.ErrNoSuchTable):
		return nil, errNoTable
	case isMalformed(err):
		return nil, refusef("the table's current metadata cannot be read (%w): restore the file; format versions 1 to 3 are supported", err)
	case err != nil && !isRefusal(err):
		return nil, fmt.Errorf("load the table: %w", err)
	}
	return current, err
}

func isMalformed(err error) bool {
	return errors.Is(err, table.ErrInvalidMetadata) || errors.Is(err, table.ErrInvalidMetadataFormatVersion) ||
		errors.Is(err, gzip.ErrHeader) || errors.Is(err, gzip.ErrChecksum)
}

// load returns the current version with all of its snapshots. Given the last one, it does not read that again.
func (l *Maintainer) load(ctx context.Context, name Name, last *version) (*version, error) {
	answer, err := l.ask(ctx, name)
	if err != nil || l.catalog.CatalogType() != catalog.REST {
		return answer, err
	}
	// A REST catalog may leave out the snapshots that no branch or tag points at. The file has them all.
	stored := last
	if last == nil || last.file != answer.file {
		if stored, err = l.readVersion(ctx, answer.file); err != nil {
			return nil, err
		}
	}
	for _, snapshot := range answer.Snapshots() {
		if stored.SnapshotByID(snapshot.SnapshotID) == nil {
			return nil, refusef("the catalog knows snapshot %d, which %s lacks: check that the S3 endpoint is the catalog's", snapshot.SnapshotID, answer.file)
		}
	}
	return &version{stored.Metadata, stored.file, stored.collectable && answer.collectable}, nil
}

func (l *Maintainer) readVersion(ctx context.Context, file string) (*version, error) {
	body, err := l.storage.read(ctx, file)
	if err != nil {
		return nil, err
	}
	parsed, err := parseVersion(ctx, file, body)
	if err != nil {
		return nil, damaged(file, err)
	}
	return parsed, nil
}

func parseVersion(ctx context.Context, file string, body []byte) (*version, error) {
	loaded, err := table.NewFromLocation(ctx, nil, file, alreadyRead(body), nil)
	if err != nil {
		return nil, err
	}
	return newVersion(loaded), nil
}

func (v *version) checkCollectable() error {
	if v.collectable {
		return nil
	}
	return refusef("gc.enabled is false, so other tables or branches may use its files: set the table property to true only if none does")
}

// checkStill fails unless fresh is a later version of the same table, in the same place and still open to deletes.
func (v *version) checkStill(fresh *version) error {
	if fresh.TableUUID() != v.TableUUID() || addressOf(fresh.Location()) != addressOf(v.Location()) {
		return errors.New("the table was replaced or moved during the run: run again")
	}
	return fresh.checkCollectable()
}

// history returns this metadata file and the logged ones.
func (v *version) history() []string {
	files := []string{v.file}
	for logged := range v.PreviousFiles() {
		files = append(files, logged.MetadataFile)
	}
	return files
}

// lastWritten is the version before the scrubber's own latest rewrites, which say nothing about whether writers still use this catalog.
func (v *version) lastWritten() table.MetadataLogEntry {
	written := table.MetadataLogEntry{MetadataFile: v.file, TimestampMs: v.LastUpdatedMillis()}
	for s := v.CurrentSnapshot(); s != nil && s.Summary != nil && s.Summary.Properties[engineKey] == engine && s.ParentSnapshotID != nil; {
		for logged := range v.PreviousFiles() {
			if logged.TimestampMs < s.TimestampMs {
				written = logged
			}
		}
		parent := v.SnapshotByID(*s.ParentSnapshotID)
		if parent == nil || parent.TimestampMs >= s.TimestampMs {
			break
		}
		s = parent
	}
	return written
}

func (v *version) metadataFolder() string {
	return strings.TrimRight(cmp.Or(v.Properties()[table.WriteMetadataPathKey], strings.TrimRight(v.Location(), "/")+"/metadata"), "/")
}

// writeFolders are the folders that table properties send new files to, in place of the location.
func (v *version) writeFolders() []address {
	var folders []address
	properties := v.Properties()
	for _, key := range []string{table.WriteDataPathKey, table.WriteMetadataPathKey, "write.object-storage.path", "write.folder-storage.path"} {
		if folder := properties[key]; folder != "" {
			folders = append(folders, addressOf(folder))
		}
	}
	return folders
}
