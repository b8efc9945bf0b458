package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"scrubber/finding"
	"scrubber/internal/fingerprint"
	"scrubber/internal/store"
)

// surveyAttempts allows for snapshots that expire while their manifests are being read.
const surveyAttempts = 3

// survey holds a table's metadata against a listing of its location. Orphan removal and drop both start from one.
type survey struct {
	maintainer *Maintainer
	options    Options
	name       Name
	plan       *finding.Plan
	version    *version
	folder     folder
	walker     *walker

	// named has every address that the metadata names, by its hash, which keeps a file to a few bytes.
	named map[xxh3.Uint128]mark
	// declaredData says that some data file lies where the table's properties send it, outside the location.
	declaredData bool
	// unmatched counts the named files that the listing lacks, and missing those of them that lie in the location.
	unmatched, missing int
	live               finding.Tally
	// listedAt is no later than the start of the listing, by the storage's clock.
	listedAt time.Time
	// own is filled only for a drop.
	own []ownFile
	// strays are the listed files that the metadata does not name.
	strays  []store.Object
	foreign foreignFolders
	// self and others are the catalog's entries. They are read only if there may be something to delete.
	self   *resident
	others []*resident
	// othersMetadata are the strays that are versions of another table of the catalog, by key.
	othersMetadata map[string]*resident
	// ahead are uncommitted versions that are newer than the catalog's.
	ahead []*version
}

type mark struct {
	role           role
	inside, listed bool
}

type ownFile struct {
	store.Object
	role role
}

func hashOf(a address) xxh3.Uint128 { return xxh3.HashString128(string(a)) }

func (l *Maintainer) survey(ctx context.Context, name Name, options Options, plan *finding.Plan) (*survey, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	current, err := l.load(ctx, name, nil)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		s := &survey{
			maintainer: l, options: options, name: name, plan: plan, version: current,
			named: map[xxh3.Uint128]mark{}, foreign: foreignFolders{}, othersMetadata: map[string]*resident{}, live: finding.Tally{Class: Live},
		}
		err := s.run(ctx)
		if err == nil {
			return s, nil
		}
		if !errors.Is(err, errMissing) || attempt == surveyAttempts {
			return nil, err
		}
		fresh, loadErr := l.load(ctx, name, current)
		if loadErr != nil || fresh.file == current.file {
			return nil, err
		}
		current = fresh
	}
}

func (s *survey) run(ctx context.Context) (err error) {
	if s.folder, err = s.maintainer.storage.folder(ctx, s.version.Location()); err != nil {
		return err
	}
	s.plan.Root, s.plan.Folder = s.folder.store.URL(), s.folder.prefix
	if err := s.version.checkCollectable(); err != nil {
		return err
	}
	writeFolders := s.version.writeFolders()
	s.walker = s.maintainer.newWalker(s.options.Ignored, func(r reference) {
		a := addressOf(r.location)
		hash, inside := hashOf(a), a.inside(s.folder.address)
		known := s.named[hash]
		s.named[hash] = mark{role: max(known.role, r.role), inside: inside, listed: known.listed}
		s.declaredData = s.declaredData || r.role == dataFile && !inside && slices.ContainsFunc(writeFolders, a.inside)
	})
	if err := s.walker.walk(ctx, s.version); err != nil {
		return err
	}
	if err := s.list(ctx); err != nil {
		return err
	}
	if err := s.checkMatch(); err != nil {
		return err
	}

	// What was committed during the listing is in it, and must not pass for a stray.
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	s.strays = slices.DeleteFunc(s.strays, s.match)
	slices.SortFunc(s.strays, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return s.findNeighbours(ctx)
}

func (s *survey) list(ctx context.Context) error {
	s.listedAt = s.folder.store.Now()
	globs := s.options.Policy.Globs(s.plan).Matcher()
	err := s.folder.store.List(ctx, s.folder.prefix, func(page []store.Object) error {
		s.maintainer.storage.reportProgress(len(page))
		for _, object := range page {
			globs.Match(object.Key)
			isPlaceholder := strings.HasSuffix(object.Key, "/") || strings.HasSuffix(object.Key, "_$folder$")
			if !isPlaceholder && !strings.HasPrefix(object.Key, store.Housekeeping) && !s.match(object) {
				s.strays = append(s.strays, cloned(object))
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list the table's location: %w", err)
	}
	return nil
}

func cloned(object store.Object) store.Object {
	object.Key, object.ETag = strings.Clone(object.Key), strings.Clone(object.ETag)
	return object
}

// match counts a listed file as live if the metadata names it.
func (s *survey) match(object store.Object) bool {
	hash := hashOf(s.folder.addressOf(object.Key))
	m, named := s.named[hash]
	if !named {
		return false
	}
	m.listed = true
	s.named[hash] = m
	s.live.Count++
	s.live.Objects++
	s.live.Bytes += object.Size
	if s.plan.Stage == StageDrop {
		s.own = append(s.own, ownFile{cloned(object), m.role})
	}
	return true
}

// checkMatch refuses a listing that has nothing to do with the metadata, where every file would look like an orphan.
func (s *survey) checkMatch() error {
	var data, listedData int
	for _, m := range s.named {
		if m.role == dataFile {
			data++
		}
		switch {
		case m.listed && m.role == dataFile:
			listedData++
		case m.listed || m.role.optional():
		default:
			s.unmatched++
			if m.inside {
				s.missing++
			}
		}
	}
	if data > 0 && listedData == 0 && !s.declaredData && !s.options.TrustLocation {
		return refusef("none of the %d data files that its metadata names is in the listing of %s, so the two may spell paths differently. "+
			"If all of its data really lies elsewhere, add --unsafe-trust-location", data, s.folder.address)
	}
	if s.missing > 0 {
		s.warnf("%d of the files that its metadata names are not in %s: the snapshots that need them cannot be read", s.missing, s.folder.address)
	}
	return nil
}

// catchUp reloads the table and walks what is new.
func (s *survey) catchUp(ctx context.Context) error {
	fresh, err := s.maintainer.load(ctx, s.name, s.version)
	if err != nil {
		return err
	}
	if err := s.version.checkStill(fresh); err != nil || fresh.file == s.version.file {
		return err
	}
	s.version = fresh
	return s.walker.walk(ctx, fresh)
}

func (s *survey) isListed(a address) bool { return s.named[hashOf(a)].listed }

// eachUnmatched visits the references that the listing lacks. Only their hashes were kept, so it reads the manifests again.
func (s *survey) eachUnmatched(ctx context.Context, visit func(reference)) error {
	return s.maintainer.newWalker(s.options.Ignored, func(r reference) {
		if !s.isListed(addressOf(r.location)) {
			visit(r)
		}
	}).walk(ctx, s.version)
}

func (s *survey) warnf(format string, arguments ...any) {
	s.plan.Warn(s.name.String() + ": " + fmt.Sprintf(format, arguments...))
}

func (s *survey) row(file store.Object, class finding.Class, reason string) finding.Finding {
	return fileRow(s.plan, s.name, s.version.TableUUID(), file, class, reason)
}

func fileRow(plan *finding.Plan, name Name, id uuid.UUID, file store.Object, class finding.Class, reason string) finding.Finding {
	row := finding.Finding{
		Path: file.Key, Class: class, Action: finding.WouldDelete, Reason: reason,
		Objects: 1, Bytes: file.Size, Modified: file.Modified, ID: name.String(),
		Fingerprint: fingerprint.Parts(plan.Stage, id.String(), fingerprint.State(file)),
	}
	if file.Archived() {
		row.ArchiveClass = file.StorageClass
	}
	return row
}
