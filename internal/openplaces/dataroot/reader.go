package dataroot

import (
	"context"
	"io"

	"scrubber/internal/store"
)

// NewReader returns an object as a Parquet reader wants it. Each read is one ranged request.
func NewReader(ctx context.Context, s store.Store, object store.Object) *io.SectionReader {
	return io.NewSectionReader(readerFunc(func(buffer []byte, offset int64) error {
		return s.ReadAt(ctx, object.Key, buffer, offset)
	}), 0, object.Size)
}

// readerFunc is only asked for ranges that exist: the section reader clips the rest.
type readerFunc func(buffer []byte, offset int64) error

func (read readerFunc) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := read(buffer, offset); err != nil {
		return 0, err
	}
	return len(buffer), nil
}
