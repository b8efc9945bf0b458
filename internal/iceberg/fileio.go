package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
)

// fileIO is all that iceberg-go gets to see of storage. Its catalogs read and write metadata files through it.
type fileIO struct {
	// ctx is held because iceberg-go's file interface passes none.
	ctx     context.Context
	storage *storage
}

var (
	_ iceio.ReadFileIO  = fileIO{}
	_ iceio.WriteFileIO = fileIO{}
)

type storageKey struct{}

// registerFileIO takes over iceberg-go's global table of schemes, its local file system included, which could delete.
var registerFileIO = sync.OnceFunc(func() {
	for _, scheme := range []string{"", "file", "s3", "s3a", "s3n"} {
		iceio.Unregister(scheme)
		iceio.Register(scheme, func(ctx context.Context, _ *url.URL, _ map[string]string) (iceio.IO, error) {
			s, ok := ctx.Value(storageKey{}).(*storage)
			if !ok {
				return nil, errors.New("an Iceberg catalog was called without storage")
			}
			return fileIO{ctx, s}, nil
		})
	}
})

func (f fileIO) ReadFile(location string) ([]byte, error) { return f.storage.read(f.ctx, location) }

func (f fileIO) WriteFile(location string, body []byte) error {
	return f.storage.create(f.ctx, location, body)
}

func (f fileIO) Create(location string) (iceio.FileWriter, error) {
	return &newFile{io: f, location: location}, nil
}

func (fileIO) Open(location string) (iceio.File, error) {
	return nil, fmt.Errorf("open %s as a stream: %w", location, errors.ErrUnsupported)
}

// Remove refuses: after a commit whose reply was lost, the library's clean-up would delete live manifests.
func (fileIO) Remove(location string) error {
	return fmt.Errorf("remove %s outside a purge: %w", location, errors.ErrUnsupported)
}

// newFile appears whole when it is closed.
type newFile struct {
	bytes.Buffer
	io       fileIO
	location string
}

func (n *newFile) Close() error { return n.io.WriteFile(n.location, n.Bytes()) }

// readFile hands iceberg-go a metadata file that is in memory, so that any error it returns is about the content.
type readFile struct {
	fileIO
	body []byte
}

func (r readFile) ReadFile(string) ([]byte, error) { return r.body, nil }

func alreadyRead(body []byte) table.FSysF {
	return func(context.Context) (iceio.IO, error) { return readFile{body: body}, nil }
}
