package retention

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"scrubber/internal/openplaces/dataroot"
	"scrubber/internal/openplaces/recipe"
	"scrubber/internal/parallel"
	"scrubber/internal/store"
)

// view is one look at the data root. It asks the store about nothing twice, so a fresh look takes a new view.
type view struct {
	*Root
	// scanned are the folders that were listed in full, and folders holds their files by the folder that they lie in.
	scanned map[string]bool
	folders map[string][]store.Object
	// unreachable describes the folders that could not be scanned because they are links or lie outside the root.
	unreachable []string
	// progress, if set, hears of listed files.
	progress func(files int64)

	stats    memo[string, *store.Object]
	receipts memo[string, storedReceipt]
}

func (r *Root) newView() *view {
	return &view{Root: r, scanned: map[string]bool{}, folders: map[string][]store.Object{}}
}

func (v *view) scanBuckets(ctx context.Context, buckets []recipe.Bucket, units []recipe.AdminID) error {
	for _, bucket := range buckets {
		if _, err := v.Config.Folder(bucket); err != nil {
			v.unreachable = append(v.unreachable, err.Error())
		}
	}
	return v.scan(ctx, v.foldersOf(buckets, units...)...)
}

// scan lists folders, so that their files need no request each. Nothing else may use the view meanwhile.
func (v *view) scan(ctx context.Context, folders ...string) error {
	var todo []string
	for _, folder := range slices.Sorted(slices.Values(folders)) {
		if !v.covers(folder) && (len(todo) == 0 || !strings.HasPrefix(folder, todo[len(todo)-1])) {
			todo = append(todo, folder)
		}
	}
	// A folder that was scanned before may lie within one of these.
	maps.DeleteFunc(v.folders, func(listed string, _ []store.Object) bool {
		return slices.ContainsFunc(todo, func(folder string) bool { return strings.HasPrefix(listed, folder) })
	})
	var mu sync.Mutex
	err := parallel.Each(ctx, workers, len(todo), func(ctx context.Context, i int) error {
		err := v.Store.List(ctx, todo[i], func(page []store.Object) error {
			mu.Lock()
			defer mu.Unlock()
			v.add(page)
			return nil
		})
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, store.ErrLink) {
			v.unreachable = append(v.unreachable, err.Error()+": nothing in it was looked at")
			return nil
		}
		v.scanned[todo[i]] = true
		return err
	})
	for _, files := range v.folders {
		slices.SortFunc(files, func(a, b store.Object) int { return sidecarsLast(a, b.Key) })
	}
	return err
}

func (v *view) add(page []store.Object) {
	if v.progress != nil {
		v.progress(int64(len(page)))
	}
	own := make([]store.Object, 0, len(page))
	_ = store.Collect(&own)(page) // Collecting cannot fail.
	// Consoles make empty keys that stand for folders.
	own = slices.DeleteFunc(own, func(object store.Object) bool { return strings.HasSuffix(object.Key, "/") })
	for len(own) > 0 {
		folder, run := folderOf(own[0].Key), 1
		for run < len(own) && folderOf(own[run].Key) == folder {
			run++
		}
		if earlier := v.folders[folder]; earlier != nil {
			v.folders[folder] = append(earlier, own[:run]...)
		} else {
			v.folders[folder] = own[:run:run]
		}
		own = own[run:]
	}
}

func folderOf(key string) string {
	folder, _ := path.Split(key)
	return folder
}

// sidecarsLast orders the files of a folder so that a table's sidecars follow it.
func sidecarsLast(file store.Object, key string) int {
	a, _ := dataroot.MainKey(file.Key)
	b, _ := dataroot.MainKey(key)
	return cmp.Or(cmp.Compare(a, b), cmp.Compare(file.Key, key))
}

func (v *view) covers(key string) bool {
	for i := range len(key) {
		if key[i] == '/' && v.scanned[key[:i+1]] {
			return true
		}
	}
	return false
}

// file returns what lies at a key, or nil. What lies behind a link counts as absent.
func (v *view) file(ctx context.Context, key string) (*store.Object, error) {
	if v.covers(key) {
		files := v.folders[folderOf(key)]
		if i := indexOf(files, key); i >= 0 {
			return &files[i], nil
		}
		return nil, nil
	}
	return v.stats.get(key, func() (*store.Object, error) {
		object, err := v.Store.Stat(ctx, key)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrLink) {
			return nil, nil
		}
		return &object, err
	})
}

// smallFolder is the number of files up to which comparing keys beats working out their order.
const smallFolder = 32

func indexOf(files []store.Object, key string) int {
	if len(files) <= smallFolder {
		return slices.IndexFunc(files, func(file store.Object) bool { return file.Key == key })
	}
	if i, found := slices.BinarySearchFunc(files, key, sidecarsLast); found {
		return i
	}
	return -1
}

// stackAt returns the file at a key, with its sidecars.
func (v *view) stackAt(ctx context.Context, key string) (stack, error) {
	keys := []string{key}
	if isParquet(key) {
		keys = append(keys, dataroot.GeoKey(key), dataroot.SimplifiedKey(key))
	}
	found := stack{key: key}
	for _, key := range keys {
		file, err := v.file(ctx, key)
		if err != nil {
			return stack{}, err
		}
		if file != nil {
			found.files = append(found.files, *file)
		}
	}
	return found, nil
}

// stacks returns everything that was scanned, folder by folder.
func (v *view) stacks() []stack {
	count := 0
	for _, files := range v.folders {
		count += len(files)
	}
	all := make([]stack, 0, count)
	for _, folder := range slices.Sorted(maps.Keys(v.folders)) {
		for files := v.folders[folder]; len(files) > 0; {
			key, _ := dataroot.MainKey(files[0].Key)
			size := 1
			for ; size < len(files); size++ {
				if next, _ := dataroot.MainKey(files[size].Key); next != key {
					break
				}
			}
			all, files = append(all, stack{key: key, files: files[:size:size]}), files[size:]
		}
	}
	return all
}

func isParquet(key string) bool { return strings.HasSuffix(key, ".parquet") }
