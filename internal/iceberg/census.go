package iceberg

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/google/uuid"

	"scrubber/internal/parallel"
)

const (
	// entriesAtOnce is gentle on a catalog's rate limit, and on memory.
	entriesAtOnce = 16
	// listings allows for tables that are renamed while the catalog is being read.
	listings = 3
)

// census says where every entry of the catalog keeps its files. A listing of a location cannot show
// that another table writes into it, or that one table is registered under two names.
type census struct {
	residents []*resident
	// borrowed fills as the residents' manifests are read.
	borrowed borrowed
	// doubt is why a resident could not be read. It holds for the rest of the run.
	doubt error
}

// resident is an entry of the catalog: an Iceberg table, a table of another format, or a view.
type resident struct {
	name Name
	// file is its Iceberg metadata, if it has any.
	file string
	// iceberg says that the catalog offers it as an Iceberg table, so that its metadata must be readable.
	iceberg bool
	// locate, if set, asks the catalog what its listing leaves out.
	locate func(context.Context, *resident) error

	// locations are its own, with all that is in them. It may share writeFolders with other tables.
	locations, writeFolders []address
	// table is nil unless the metadata is that of an Iceberg table.
	table *residentTable
}

type residentTable struct {
	id       uuid.UUID
	location address
	updated  int64
	// walked says that census.borrowed has what it names.
	walked bool
}

func (r *resident) String() string { return r.name.String() }

func (r *resident) addLocation(location address) {
	// Most partitions lie in the table's location, which comes first.
	if location != "" && (len(r.locations) == 0 || !location.within(r.locations[0])) {
		r.locations = append(r.locations, location)
	}
}

func (r *resident) describe(v *version) {
	r.file, r.writeFolders = v.file, v.writeFolders()
	r.table = &residentTable{id: v.TableUUID(), location: addressOf(v.Location()), updated: v.LastUpdatedMillis()}
	r.addLocation(r.table.location)
}

// unread is doubt, which no flag lifts: what could not be read may name any file.
func unread(what string, cause error) error {
	return fmt.Errorf("%s may use its files and could not be read, so nothing is removed until it can be: %w", what, cause)
}

// takeCensus reads the catalog only once, whether or not that succeeds.
func (l *Maintainer) takeCensus(ctx context.Context) (*census, error) {
	if l.census == nil {
		l.census = &census{borrowed: borrowed{}}
		l.census.residents, l.census.doubt = l.readResidents(ctx)
	}
	return l.census, l.census.doubt
}

// readResidents lists the catalog again if an entry is gone by the time it is read, since it may have a new name.
func (l *Maintainer) readResidents(ctx context.Context) ([]*resident, error) {
	var residents []*resident
	known := map[string]bool{}
	for attempt := 1; ; attempt++ {
		listed, err := l.listResidents(ctx, l)
		if err != nil {
			return nil, err
		}
		listed = slices.DeleteFunc(listed, func(r *resident) bool { return known[r.String()] })
		gone := make([]bool, len(listed))
		err = parallel.Each(ctx, entriesAtOnce, len(listed), func(ctx context.Context, i int) error {
			err := l.inspect(ctx, listed[i])
			if gone[i] = errors.Is(err, errNoTable); err == nil || gone[i] && attempt < listings {
				return nil
			}
			if gone[i] {
				err = errors.New("the catalog lists it but does not find it")
			}
			return unread(listed[i].String(), err)
		})
		if err != nil {
			return nil, err
		}
		for i, r := range listed {
			if !gone[i] {
				known[r.String()], residents = true, append(residents, r)
			}
		}
		if !slices.Contains(gone, true) {
			slices.SortFunc(residents, func(a, b *resident) int { return slices.Compare(a.name, b.name) })
			return residents, nil
		}
	}
}

func (l *Maintainer) inspect(ctx context.Context, r *resident) error {
	if r.locate != nil {
		if err := r.locate(ctx, r); err != nil {
			return err
		}
	}
	if r.file != "" && r.table == nil {
		err := l.withVersion(ctx, r, func(v *version) error {
			r.describe(v)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if r.file != "" && r.table == nil {
		r.addLocation(locationAround(r.file))
	}
	r.locations, r.writeFolders = withTargets(r.locations), withTargets(r.writeFolders)
	return nil
}

// locationAround guesses a location from the place of its metadata file.
func locationAround(file string) address {
	folder := addressOf(file).parent()
	if path.Base(string(folder)) == "metadata" {
		return folder.parent()
	}
	return folder
}

// withVersion reads a resident's metadata for use. If a file is missing because a writer has cleaned up meanwhile,
// it starts again from the table's new version, or returns errNoTable.
func (l *Maintainer) withVersion(ctx context.Context, r *resident, use func(*version) error) error {
	file := r.file
	for attempt := 1; ; attempt++ {
		v, err := l.readVersion(ctx, file)
		if err == nil {
			err = use(v)
		}
		if !r.iceberg && isRefusal(err) {
			return nil // A view, or an entry that is no table any more.
		}
		if !errors.Is(err, errMissing) || attempt == surveyAttempts {
			return err
		}
		fresh, askErr := l.ask(ctx, r.name)
		if errors.Is(askErr, errNoTable) {
			return askErr
		}
		if askErr != nil || fresh.file == file {
			return err
		}
		file = fresh.file
	}
}

// withID returns the resident that is the table with this UUID, or nil.
func withID(residents []*resident, id uuid.UUID) *resident {
	for _, r := range residents {
		if r.table != nil && r.table.id == id && id != uuid.Nil {
			return r
		}
	}
	return nil
}
