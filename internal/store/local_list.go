package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"scrubber/s3scan"
)

// ErrLink means that a folder can only be reached through a symbolic link.
var ErrLink = errors.New("is a symbolic link, which is never followed")

const (
	localPageSize = 1000
	direntBuffer  = 32 << 10
)

// List implements Store. It passes over links, and over whatever else is no regular file.
// If the way to the folder itself leads through a link, it fails with ErrLink.
func (l *localStore) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	dir, err := l.openFolder(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// More walkers than cores, since on a network file system they mostly wait.
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	walk := &localWalk{localStore: l, group: group, visit: visit}
	group.Go(func() error { return walk.from(ctx, dir, folder) })
	return group.Wait()
}

// ListTop implements Store.
func (l *localStore) ListTop(ctx context.Context, prefix string) ([]Object, error) {
	entries, err := fs.ReadDir(l.root.FS(), ".")
	if err != nil {
		return nil, l.wrapError("list", "", err)
	}
	var objects []Object
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if object, err := l.Stat(ctx, entry.Name()); err == nil {
			objects = append(objects, object)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return objects, nil
}

// openFolder follows no link.
func (l *localStore) openFolder(folder string) (int, error) {
	if folder != "" && !fs.ValidPath(strings.ToValidUTF8(strings.TrimSuffix(folder, "/"), "_")) {
		return 0, l.wrapError("list", folder, fs.ErrInvalid)
	}
	dir, err := openAtOnce(int(l.top.Fd()), "./"+folder, unix.O_DIRECTORY)
	if err == nil || errors.Is(err, unix.ENOENT) {
		return dir, l.wrapError("open", folder, err)
	}
	dir, err = openChild(int(l.top.Fd()), ".")
	reached := 0
	for name := range strings.FieldsFuncSeq(folder, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		reached += len(name) + 1
		dir, err = openChild(parent, name)
		_ = unix.Close(parent)
	}
	if errors.Is(err, ErrLink) {
		return 0, fmt.Errorf("%s/%s %w", l.URL(), folder[:reached-1], err)
	}
	return dir, l.wrapError("open", folder, err)
}

// openChild opens a folder within another. As on S3, a file of that name means that there is no such folder.
func openChild(parent int, name string) (dir int, err error) {
	err = despiteSignals(func() error {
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

func statChild(parent int, name string) (stat unix.Stat_t, err error) {
	err = despiteSignals(func() error { return unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stat, err
}

func despiteSignals(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// localWalk is one listing. It uses system calls relative to open folders: resolving every path anew,
// as os.Root does, takes several times as long.
type localWalk struct {
	*localStore
	group *errgroup.Group
	mu    sync.Mutex // makes the visits take turns
	visit s3scan.Visit
}

// walker is the state of one goroutine of a walk.
type walker struct {
	*localWalk
	page    []Object
	dirents [direntBuffer]byte
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func (w *localWalk) from(ctx context.Context, dir int, folder string) error {
	own := walkers.Get().(*walker)
	defer walkers.Put(own)
	own.localWalk, own.page = w, own.page[:0]
	if err := own.descend(ctx, dir, folder); err != nil {
		return err
	}
	return own.flush(ctx)
}

func (w *walker) flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	page := w.page
	if w.page = page[:0]; len(page) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return w.visit(page)
}

// descend lists an open folder and closes it.
func (w *walker) descend(ctx context.Context, dir int, folder string) error {
	defer func() { _ = unix.Close(dir) }()
	if err := ctx.Err(); err != nil {
		return err
	}
	names, err := w.names(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return w.wrapError("list", folder, err)
	}
	for _, name := range names {
		if err := w.take(ctx, dir, folder, name, len(names) > 1); err != nil {
			return err
		}
	}
	return nil
}

// take lists one entry of an open folder. One that vanishes meanwhile is passed over.
func (w *walker) take(ctx context.Context, parent int, folder, name string, share bool) error {
	// A name without a dot is nearly always a folder, and opening it right away saves asking.
	if !strings.Contains(name, ".") {
		if dir, err := openChild(parent, name); err == nil {
			return w.enter(ctx, dir, folder+name+"/", share)
		}
	}
	stat, err := statChild(parent, name)
	switch kind := stat.Mode & unix.S_IFMT; {
	case err != nil:
	case kind == unix.S_IFREG:
		if w.page = append(w.page, fileObject(folder+name, stat.Size, time.Unix(stat.Mtim.Unix()))); len(w.page) == localPageSize {
			return w.flush(ctx)
		}
	case kind == unix.S_IFDIR:
		var dir int
		if dir, err = openChild(parent, name); err == nil {
			return w.enter(ctx, dir, folder+name+"/", share)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return w.wrapError("list", folder+name, err)
}

// enter hands a folder to an idle walker, if there is one and this one has other work.
func (w *walker) enter(ctx context.Context, dir int, folder string, share bool) error {
	if walk := w.localWalk; share && w.group.TryGo(func() error { return walk.from(ctx, dir, folder) }) {
		return nil
	}
	return w.descend(ctx, dir, folder)
}

func (w *walker) names(dir int) (names []string, err error) {
	for {
		var n int
		err = despiteSignals(func() error {
			n, err = unix.ReadDirent(dir, w.dirents[:])
			return err
		})
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(w.dirents[:n], -1, names)
	}
}
