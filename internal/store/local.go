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
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// localStore is a folder. Nothing that it does follows a link out of that folder.
type localStore struct {
	root *os.Root
	// top is the same folder, for listings to start from.
	top *os.File
}

// OpenLocal opens an existing folder.
func OpenLocal(folder string) (Disk, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(absolute)
	if err != nil {
		return nil, err
	}
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	return &localStore{root: root, top: top}, nil
}

// URL implements Store.
func (l *localStore) URL() string { return l.root.Name() }

// Now implements Store.
func (l *localStore) Now() time.Time { return time.Now() }

func fileObject(key string, size int64, modified time.Time) Object {
	var room [32]byte
	etag := strconv.AppendInt(append(strconv.AppendInt(room[:0], modified.UnixNano(), 36), '-'), size, 36)
	return Object{Key: key, Size: size, Modified: modified.UTC(), ETag: string(etag)}
}

// Stat implements Store. As on S3, a folder is no object, and neither is a link.
// If the way to the key leads through a link, it fails with ErrLink.
func (l *localStore) Stat(_ context.Context, key string) (Object, error) {
	folder, name := path.Split(key)
	dir, err := l.openFolder(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return Object{}, l.wrapError("stat", key, fs.ErrNotExist)
	}
	if err != nil {
		return Object{}, err
	}
	defer func() { _ = unix.Close(dir) }()
	stat, err := statChild(dir, name)
	if err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Object{}, l.wrapError("stat", key, err)
	}
	return fileObject(key, stat.Size, time.Unix(stat.Mtim.Unix())), nil
}

// Read implements Store.
func (l *localStore) Read(ctx context.Context, key string, limit int64) ([]byte, Object, error) {
	object, err := l.Stat(ctx, key)
	if err != nil {
		return nil, Object{}, err
	}
	if object.Size > limit {
		return nil, Object{}, tooLarge(l.URL(), key, object.Size, limit)
	}
	body, err := l.root.ReadFile(key)
	return body, object, l.wrapError("read", key, err)
}

// ReadAt implements Store.
func (l *localStore) ReadAt(_ context.Context, key string, buffer []byte, offset int64) error {
	if file, err := openAtOnce(int(l.top.Fd()), key, 0); err == nil {
		n, _ := unix.Pread(file, buffer, offset)
		if _ = unix.Close(file); n == len(buffer) {
			return nil
		}
	}
	// The slower way copes with short reads, and has the better errors.
	file, err := l.root.Open(key)
	if err != nil {
		return l.wrapError("read", key, err)
	}
	defer file.Close()
	_, err = file.ReadAt(buffer, offset)
	return l.wrapError("read", key, err)
}

// Write implements Store.
func (l *localStore) Write(ctx context.Context, key string, body io.ReadSeeker, condition Condition) (string, error) {
	if err := l.root.MkdirAll(path.Dir(key), 0o777); err != nil {
		return "", l.wrapError("write", key, err)
	}
	temporary := key + ".tmp-" + rand.Text()[:10]
	defer func() { _ = l.root.Remove(temporary) }()

	written, err := l.writeDurably(temporary, body)
	if err == nil {
		err = l.moveIntoPlace(ctx, temporary, key, condition)
	}
	return written.ETag, l.wrapError("write", key, err)
}

func (l *localStore) writeDurably(key string, body io.Reader) (Object, error) {
	file, err := l.root.OpenFile(key, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Object{}, err
	}
	_, copyErr := io.Copy(file, body)
	syncErr := file.Sync()
	info, statErr := file.Stat()
	if err := errors.Join(copyErr, syncErr, statErr, file.Close()); err != nil {
		return Object{}, err
	}
	return fileObject(key, info.Size(), info.ModTime()), nil
}

func (l *localStore) moveIntoPlace(ctx context.Context, temporary, key string, condition Condition) error {
	folder, err := l.root.Open(path.Dir(key))
	if err != nil {
		return err
	}
	defer folder.Close()

	if condition.ETag != "" {
		// Locking the folder makes the check and the rename one step for other conditional writers.
		if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
			return err
		}
		current, err := l.Stat(ctx, key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if current.ETag != condition.ETag {
			return ErrChanged
		}
	}
	if condition.Absent {
		err = l.root.Link(temporary, key)
	} else {
		err = l.root.Rename(temporary, key)
	}
	if condition.Absent && errors.Is(err, fs.ErrExist) {
		return ErrChanged
	}
	if err != nil {
		return err
	}
	return folder.Sync()
}

// Delete implements Store. A key that names an empty folder removes it.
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

// checkETag passes any file if etag is empty.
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

// Move renames a file. It fails with ErrChanged if the file has another ETag than the one given, or if the new key is taken.
// Only package purge calls it.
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

// MoveBack is Move to a key that others may write at any moment. A link, unlike a rename, never replaces their file.
// Where links are refused, as for another user's file, only Move's check guards it.
func (l *localStore) MoveBack(ctx context.Context, from, to string) error {
	if err := l.root.MkdirAll(path.Dir(to), 0o777); err != nil {
		return l.wrapError("move to", to, err)
	}
	if l.root.Link(from, to) == nil {
		return l.wrapError("move", from, l.root.Remove(from))
	}
	return l.Move(ctx, Object{Key: from}, to)
}

// RemoveEmptyFolders removes a folder and those within it, as far as they hold nothing.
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

func (l *localStore) wrapError(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s %s: %w", verb, filepath.Join(l.URL(), key), err)
}

// IsLink implements Disk.
func (l *localStore) IsLink(key string) bool {
	info, err := l.root.Lstat(key)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
