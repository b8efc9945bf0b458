package store

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// openFolder returns a descriptor for a folder, which is empty or ends in a slash. The caller must close it.
// If the path contains a symbolic link, openFolder fails with ErrLink.
func (l *localStore) openFolder(folder string) (int, error) {
	// File names need not be UTF-8, but fs.ValidPath requires it.
	if folder != "" && !fs.ValidPath(strings.ToValidUTF8(strings.TrimSuffix(folder, "/"), "_")) {
		return 0, l.wrapError("list", folder, fs.ErrInvalid)
	}
	dir, err := openBeneath(int(l.rootDir.Fd()), "./"+folder, unix.O_DIRECTORY)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return dir, l.wrapError("open", folder, err)
	}
	// Open one level at a time. That works on every system, and shows which level is a link.
	dir, err = openChild(int(l.rootDir.Fd()), ".")
	pathLength := 0
	for name := range strings.FieldsFuncSeq(folder, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		pathLength += len(name) + 1
		dir, err = openChild(parent, name)
		_ = unix.Close(parent)
	}
	if errors.Is(err, ErrLink) {
		return 0, fmt.Errorf("%s/%s %w", l.URL(), folder[:pathLength-1], err)
	}
	return dir, l.wrapError("open", folder, err)
}

// openChild opens a subfolder of the open folder parent. If name is a file, the error is fs.ErrNotExist,
// since on S3 there would be no keys below it either.
func openChild(parent int, name string) (dir int, err error) {
	err = retryOnEINTR(func() error {
		dir, err = unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
	if !errors.Is(err, unix.ENOTDIR) && !errors.Is(err, unix.ELOOP) {
		return dir, err
	}
	if stat, err := statChild(parent, name); err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return 0, ErrLink
	}
	return 0, fs.ErrNotExist
}

// statChild returns the status of an entry of the open folder parent, without following a symbolic link.
func statChild(parent int, name string) (stat unix.Stat_t, err error) {
	err = retryOnEINTR(func() error { return unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

func retryOnEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
