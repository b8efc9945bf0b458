package store

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"scrubber/s3scan"
)

const (
	localPageSize    = 1000
	direntBufferSize = 32 << 10
)

// List implements Store. It skips symbolic links and everything else that is not a regular file.
// If the folder or one of its parents is a symbolic link, List fails with ErrLink.
func (l *localStore) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	dir, err := l.openFolder(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return ctx.Err()
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// There are more walkers than cores, because on a network file system they spend most of their time waiting.
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	walk := &localWalk{store: l, group: group, visit: visit}
	group.Go(func() error { return walk.run(ctx, dir, folder) })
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
		object, err := l.Stat(ctx, entry.Name())
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// localWalk is the state that the goroutines of one listing share. The listing uses system calls relative to open
// folders, because resolving every path from the root, as os.Root does, takes several times as long.
type localWalk struct {
	store *localStore
	group *errgroup.Group
	// visitMu keeps the calls of visit from overlapping.
	visitMu sync.Mutex
	visit   s3scan.Visit
}

// walker is the state of one goroutine of a listing.
type walker struct {
	*localWalk
	page    []Object
	dirents [direntBufferSize]byte
}

var walkerPool = sync.Pool{New: func() any { return new(walker) }}

// run lists the open folder dir on the current goroutine, and closes it.
func (walk *localWalk) run(ctx context.Context, dir int, folder string) error {
	w := walkerPool.Get().(*walker)
	defer walkerPool.Put(w)
	w.localWalk = walk
	w.page = w.page[:0]
	if err := w.listFolder(ctx, dir, folder); err != nil {
		return err
	}
	return w.flush(ctx)
}

// flush passes the collected objects to the visitor.
func (w *walker) flush(ctx context.Context) error {
	w.visitMu.Lock()
	defer w.visitMu.Unlock()
	page := w.page
	w.page = page[:0]
	if len(page) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	return w.visit(page)
}

// listFolder lists the open folder dir and its subfolders, and closes it.
func (w *walker) listFolder(ctx context.Context, dir int, folder string) error {
	defer func() { _ = unix.Close(dir) }()
	if err := ctx.Err(); err != nil {
		return err
	}
	names, err := w.readNames(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return w.store.wrapError("list", folder, err)
	}
	for _, name := range names {
		if err := w.listEntry(ctx, dir, folder, name, len(names)-1); err != nil {
			return err
		}
	}
	return nil
}

// listEntry lists one entry of the open folder parent. An entry that has been deleted in the meantime is skipped.
func (w *walker) listEntry(ctx context.Context, parent int, folder, name string, siblings int) error {
	// A name without a dot is nearly always a folder, so trying to open it first saves a stat call.
	if !strings.Contains(name, ".") {
		if dir, err := openChild(parent, name); err == nil {
			return w.listSubfolder(ctx, dir, folder+name+"/", siblings)
		}
	}
	stat, err := statChild(parent, name)
	if err != nil {
		return w.store.wrapError("list", folder+name, ignoreMissing(err))
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		w.page = append(w.page, fileObject(folder+name, stat.Size, time.Unix(stat.Mtim.Unix())))
		if len(w.page) == localPageSize {
			return w.flush(ctx)
		}
	case unix.S_IFDIR:
		dir, err := openChild(parent, name)
		if err != nil {
			return w.store.wrapError("list", folder+name, ignoreMissing(err))
		}
		return w.listSubfolder(ctx, dir, folder+name+"/", siblings)
	}
	return nil
}

// listSubfolder lists the open folder dir on a new goroutine if the limit allows one, and otherwise on this goroutine.
// A folder without siblings always stays on this goroutine, which would have nothing else to do.
func (w *walker) listSubfolder(ctx context.Context, dir int, folder string, siblings int) error {
	// The new goroutine must not read w, which may be back in the pool by then.
	walk := w.localWalk
	if siblings > 0 && w.group.TryGo(func() error { return walk.run(ctx, dir, folder) }) {
		return nil
	}
	return w.listFolder(ctx, dir, folder)
}

// readNames returns the names in the open folder dir.
func (w *walker) readNames(dir int) ([]string, error) {
	var names []string
	for {
		var length int
		err := retryOnEINTR(func() (err error) {
			length, err = unix.ReadDirent(dir, w.dirents[:])
			return err
		})
		if err != nil || length == 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(w.dirents[:length], -1, names)
	}
}
