package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
)

// draftInfix follows the key in the name of a local draft, so that patterns such as *.parquet do not match the draft.
const draftInfix = ".tmp-draft-"

// backgroundSyncSize is the smallest write to a draft that starts a background sync.
const backgroundSyncSize = 1 << 20

var _ drafter = (*localStore)(nil)

// localDraft is a draft next to its key. Commit renames it, which needs no further space.
type localDraft struct {
	store    *localStore
	key      string
	draftKey string
	file     *os.File
	size     int64
	// syncs flushes written data to disk in the background, so that Seal has little to wait for.
	syncs errgroup.Group
}

func (l *localStore) newDraft(key string) (Draft, error) {
	if err := l.root.MkdirAll(path.Dir(key), 0o777); err != nil {
		return nil, l.wrapError("write", key, err)
	}
	draftKey := key + draftInfix + rand.Text()[:10]
	file, err := l.root.OpenFile(draftKey, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, l.wrapError("write", key, err)
	}
	if old, err := l.root.Lstat(key); err == nil && old.Mode().IsRegular() {
		// Keep the permissions of the file that is replaced. The error is ignored because some file systems have none.
		_ = file.Chmod(old.Mode().Perm())
	}
	draft := &localDraft{store: l, key: key, draftKey: draftKey, file: file}
	draft.syncs.SetLimit(1)
	return draft, nil
}

func (l *localStore) sweepDrafts(key string) {
	entries, _ := fs.ReadDir(l.root.FS(), path.Dir(key))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), path.Base(key)+draftInfix) {
			_ = l.root.Remove(path.Join(path.Dir(key), entry.Name()))
		}
	}
}

func (d *localDraft) Write(data []byte) (int, error) {
	written, err := d.file.Write(data)
	d.size += int64(written)
	if written >= backgroundSyncSize {
		d.syncs.TryGo(d.file.Sync)
	}
	return written, d.wrapError(err)
}

func (d *localDraft) Seal() (*io.SectionReader, error) {
	err := errors.Join(d.syncs.Wait(), d.file.Sync())
	return io.NewSectionReader(d.file, 0, d.size), d.wrapError(err)
}

func (d *localDraft) Commit(ctx context.Context, condition Condition) (string, error) {
	info, statErr := d.file.Stat()
	if err := errors.Join(statErr, context.Cause(ctx)); err != nil {
		return "", d.wrapError(err)
	}
	err := d.store.moveIntoPlace(ctx, d.draftKey, d.key, condition)
	return fileObject(d.key, info.Size(), info.ModTime()).ETag, d.wrapError(err)
}

func (d *localDraft) Discard() {
	_ = d.file.Close()
	_ = d.store.root.Remove(d.draftKey)
}

func (d *localDraft) wrapError(err error) error { return d.store.wrapError("write", d.key, err) }
