package store

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// Delete implements Store. If a key names an empty folder, the folder is removed.
func (l *localStore) Delete(_ context.Context, keys []string) []Deletion {
	results := make([]Deletion, len(keys))
	for i, key := range keys {
		if err := l.root.Remove(key); !errors.Is(err, fs.ErrNotExist) {
			results[i].Err = l.wrapError("delete", key, err)
		}
	}
	return results
}

// DeleteUnchanged implements Store.
func (l *localStore) DeleteUnchanged(ctx context.Context, objects []Object, _ time.Time) []Deletion {
	results := make([]Deletion, len(objects))
	for i, object := range objects {
		if err := l.checkETag(ctx, object.Key, object.ETag); err != nil {
			results[i].Err = ignoreMissing(err)
			continue
		}
		results[i] = l.Delete(ctx, []string{object.Key})[0]
	}
	return results
}

// checkETag fails with ErrChanged if the file has another ETag. It checks nothing if etag is empty.
func (l *localStore) checkETag(ctx context.Context, key, etag string) error {
	if etag == "" {
		return nil
	}
	current, err := l.Stat(ctx, key)
	if err == nil && current.ETag != etag {
		return l.wrapError("check", key, ErrChanged)
	}
	return err
}

// Move implements Mover.
func (l *localStore) Move(ctx context.Context, from Object, to string) error {
	if err := l.checkETag(ctx, from.Key, from.ETag); err != nil {
		return err
	}
	if _, err := l.root.Lstat(to); err == nil {
		return l.wrapError("move to", to, ErrChanged)
	}
	if err := l.root.MkdirAll(path.Dir(to), 0o777); err != nil {
		return l.wrapError("move to", to, err)
	}
	return l.wrapError("move", from.Key, l.root.Rename(from.Key, to))
}

// MoveBack implements Mover. It uses a hard link, which unlike a rename never replaces a file. If the link is refused,
// as it may be for another user's file, MoveBack falls back to Move, whose check is not atomic.
func (l *localStore) MoveBack(ctx context.Context, from, to string) error {
	if err := l.root.MkdirAll(path.Dir(to), 0o777); err != nil {
		return l.wrapError("move to", to, err)
	}
	if l.root.Link(from, to) == nil {
		return l.wrapError("move", from, l.root.Remove(from))
	}
	return l.Move(ctx, Object{Key: from}, to)
}

// RemoveEmptyFolders implements Disk.
func (l *localStore) RemoveEmptyFolders(folder string) {
	entries, _ := fs.ReadDir(l.root.FS(), folder)
	for _, entry := range entries {
		if entry.IsDir() {
			l.RemoveEmptyFolders(path.Join(folder, entry.Name()))
		}
	}
	if parent, err := l.openFolder(path.Dir(folder) + "/"); err == nil {
		_ = unix.Unlinkat(parent, path.Base(folder), unix.AT_REMOVEDIR)
		_ = unix.Close(parent)
	}
}
