package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
)

// draftMark is in the name of a local draft. No pattern such as *.parquet matches that name.
const draftMark = ".tmp-draft-"

// syncFrom is the size of a write that is worth sending to the disk at once.
const syncFrom = 1 << 20

// Draft is a file too large for memory on its way to a key. Nothing changes at the key until Commit.
type Draft struct {
	file  *os.File
	store Store
	key   string
	size  int64
	// temporary is the draft's own key in a local store, where committing is a rename and needs no space.
	temporary string
	// syncing moves what has been written to the disk in the background, so that Seal has little to wait for.
	syncing errgroup.Group
}

// NewDraft starts a draft: beside the key in a local store, else in the temporary folder.
func NewDraft(s Store, key string) (draft *Draft, err error) {
	draft = &Draft{store: s, key: key}
	local, isLocal := s.(*Local)
	if !isLocal {
		draft.file, err = Scratch()
		return draft, err
	}
	folder := path.Dir(key)
	if err := local.root.MkdirAll(folder, 0o777); err != nil {
		return nil, local.failed("write", key, err)
	}
	draft.syncing.SetLimit(1)
	draft.temporary = key + draftMark + rand.Text()[:10]
	draft.file, err = local.root.OpenFile(draft.temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if old, statErr := local.root.Lstat(key); err == nil && statErr == nil && old.Mode().IsRegular() {
		// Who may read a file does not change with its content. Some file systems have no modes to set.
		_ = draft.file.Chmod(old.Mode().Perm())
	}
	return draft, local.failed("write", key, err)
}

// IsLink reports whether a symbolic link lies at a key, which to Stat is absent.
func IsLink(s Store, key string) bool {
	local, isLocal := s.(*Local)
	if !isLocal {
		return false
	}
	info, err := local.root.Lstat(key)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// SweepDrafts removes the drafts of a key that a kill left behind. A writer that still has one can no longer commit it.
func SweepDrafts(s Store, key string) {
	local, isLocal := s.(*Local)
	if !isLocal {
		return
	}
	entries, _ := fs.ReadDir(local.root.FS(), path.Dir(key))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), path.Base(key)+draftMark) {
			_ = local.root.Remove(path.Join(path.Dir(key), entry.Name()))
		}
	}
}

// Scratch returns a file in the temporary folder that has no name, so that not even a kill leaves it behind.
func Scratch() (*os.File, error) {
	file, err := os.CreateTemp("", "scrubber-")
	if err == nil {
		if err = os.Remove(file.Name()); err != nil {
			_ = file.Close()
		}
	}
	return file, ScratchFailed(err)
}

// ScratchFailed adds the remedy to an error of a Scratch file.
func ScratchFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: set TMPDIR to a writable folder with enough space", err)
}

func (d *Draft) failed(err error) error {
	if local, isLocal := d.store.(*Local); isLocal {
		return local.failed("write", d.key, err)
	}
	return ScratchFailed(err)
}

// Write appends to the draft.
func (d *Draft) Write(data []byte) (int, error) {
	written, err := d.file.Write(data)
	if d.size += int64(written); d.temporary != "" && written >= syncFrom {
		d.syncing.TryGo(d.file.Sync)
	}
	return written, d.failed(err)
}

// Seal ends the writing, and returns the content for checking. A full disk shows by now.
func (d *Draft) Seal() (content *io.SectionReader, err error) {
	if d.temporary != "" {
		err = errors.Join(d.syncing.Wait(), d.file.Sync())
	}
	return io.NewSectionReader(d.file, 0, d.size), d.failed(err)
}

// Commit makes a sealed draft appear at its key, whole or not at all. It returns the new ETag.
func (d *Draft) Commit(ctx context.Context, condition Condition) (string, error) {
	local, isLocal := d.store.(*Local)
	if !isLocal {
		return d.store.Write(ctx, d.key, io.NewSectionReader(d.file, 0, d.size), condition)
	}
	info, err := d.file.Stat()
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return "", d.failed(err)
	}
	return fileObject(d.key, info.Size(), info.ModTime()).ETag, d.failed(local.moveIntoPlace(ctx, d.temporary, d.key, condition))
}

// Discard frees the draft's space. It leaves what Commit published.
func (d *Draft) Discard() {
	_ = d.file.Close()
	if local, isLocal := d.store.(*Local); isLocal {
		_ = local.root.Remove(d.temporary)
	}
}
