package store

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"scrubber/s3scan"
)

// List implements Store. It passes over links, and over whatever else is no regular file.
func (l *Local) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := fs.ReadDir(l.root.FS(), path.Clean(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return l.failed("list", folder, err)
	}
	var page []Object
	for _, entry := range entries {
		key := folder + entry.Name()
		if entry.IsDir() {
			if err := l.List(ctx, key+"/", visit); err != nil {
				return err
			}
			continue
		}
		info, err := entry.Info()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return l.failed("list", key, err)
		}
		if err == nil && info.Mode().IsRegular() {
			page = append(page, localObject(key, info))
		}
	}
	return visit(page)
}
