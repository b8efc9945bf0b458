package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Write implements Store.
func (l *localStore) Write(ctx context.Context, key string, body io.ReadSeeker, condition Condition) (string, error) {
	if err := l.root.MkdirAll(path.Dir(key), 0o777); err != nil {
		return "", l.wrapError("write", key, err)
	}
	temporary := key + ".tmp-" + rand.Text()[:10]
	defer func() { _ = l.root.Remove(temporary) }()

	written, err := l.createSynced(temporary, body)
	if err == nil {
		err = l.moveIntoPlace(ctx, temporary, key, condition)
	}
	return written.ETag, l.wrapError("write", key, err)
}

// createSynced writes a new file and flushes it to disk.
func (l *localStore) createSynced(key string, body io.Reader) (Object, error) {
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

// moveIntoPlace atomically publishes a temporary file at key, if the condition holds.
// The caller must remove the temporary file afterwards, since it may still exist.
func (l *localStore) moveIntoPlace(ctx context.Context, temporary, key string, condition Condition) error {
	folder, err := l.root.Open(path.Dir(key))
	if err != nil {
		return err
	}
	defer folder.Close()

	if condition.ETag != "" {
		// The lock on the folder keeps other conditional writers out between the check and the rename.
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
		// Unlike a rename, a hard link fails if the key exists.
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
