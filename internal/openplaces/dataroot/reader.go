package dataroot

import (
	"context"
	"io"

	"scrubber/internal/store"
)

// NewReader returns a reader of an object that is suitable for Parquet. Each read is one ranged request.
func NewReader(ctx context.Context, storage store.Store, object store.Object) *io.SectionReader {
	return io.NewSectionReader(readerFunc(func(buffer []byte, offset int64) error {
		return storage.ReadAt(ctx, object.Key, buffer, offset)
	}), 0, object.Size)
}

// readerFunc adapts a function to io.ReaderAt. The section reader around it never asks for bytes past the object's end.
type readerFunc func(buffer []byte, offset int64) error

func (read readerFunc) ReadAt(buffer []byte, offset int64) (int, error) {
	if err := read(buffer, offset); err != nil {
		return 0, err
	}
	return len(buffer), nil
}
