package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"scrubber/internal/store"
)

const (
	// maxFileSize limits a metadata file, manifest list or manifest. Writers aim at 8 MiB.
	maxFileSize = 1 << 30
	// parallelRequests hides the storage's latency.
	parallelRequests = 64
	// readBudget is how many bytes of files are read and decoded at once.
	readBudget = 48 << 20
)

// Opener returns the store at s3://BUCKET or at a local folder.
type Opener func(ctx context.Context, location string) (store.Store, error)

// storage reads and creates files by their Iceberg locations. It cannot delete.
type storage struct {
	opener   Opener
	progress func(files int64)

	mutex  sync.Mutex
	stores map[string]store.Store
}

func (s *storage) reportProgress(files int) {
	if s.progress != nil {
		s.progress(int64(files))
	}
}

func (s *storage) open(ctx context.Context, root string) (store.Store, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if opened, ok := s.stores[root]; ok {
		return opened, nil
	}
	opened, err := s.opener(ctx, root)
	if err == nil {
		s.stores[root] = opened
	}
	return opened, err
}

func (s *storage) file(ctx context.Context, location string) (store.Store, string, error) {
	p, ok := parsePlace(location)
	if !ok {
		return nil, "", unsupported(location)
	}
	root, key := "s3://"+p.bucket, p.key
	if p.bucket == "" {
		root, key = path.Split(p.key)
	}
	opened, err := s.open(ctx, root)
	return opened, key, err
}

func unsupported(location string) error {
	return refusef("%s is neither on S3 nor an absolute local path, and no other storage is supported", location)
}

var errMissing = errors.New("it does not exist")

func (s *storage) read(ctx context.Context, location string) ([]byte, error) {
	opened, key, err := s.file(ctx, location)
	var body []byte
	if err == nil {
		body, _, err = opened.Read(ctx, key, maxFileSize)
		s.reportProgress(1)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(location, errMissing)
	}
	return body, err
}

// create needs no condition, since every name that Iceberg makes holds a fresh UUID.
func (s *storage) create(ctx context.Context, location string, body []byte) error {
	opened, key, err := s.file(ctx, location)
	if err == nil {
		_, err = opened.Write(ctx, key, bytes.NewReader(body), store.Condition{})
	}
	return err
}

// folder is a table's location in the store that a purge works on: the bucket, or the local folder itself.
type folder struct {
	store store.Store
	// prefix is empty or ends in a slash.
	prefix  string
	address address
	bucket  string
}

func (s *storage) folder(ctx context.Context, location string) (folder, error) {
	p, ok := parsePlace(location)
	if !ok {
		return folder{}, unsupported(location)
	}
	f := folder{address: p.address(), bucket: p.bucket}
	root := string(f.address)
	if p.bucket != "" {
		root = "s3://" + p.bucket
		if key := strings.TrimRight(p.key, "/"); key != "" {
			f.prefix = key + "/"
		}
	}
	var err error
	if f.store, err = s.open(ctx, root); err != nil {
		return folder{}, fmt.Errorf("open the table's location: %w", err)
	}
	return f, nil
}

// addressOf takes a key of the folder's store.
func (f folder) addressOf(key string) address {
	if f.bucket == "" {
		key = string(f.address) + "/" + key
	}
	return place{f.bucket, key}.address()
}

// pathOf is how a report names a location: by its key if it is in the folder's store, else in full.
func (f folder) pathOf(a address) string {
	if key, ok := a.below(address(f.store.URL())); ok {
		return key
	}
	return string(a)
}

// location leads back to this folder.
func (f folder) location() string { return strings.TrimSuffix(f.store.URL()+"/"+f.prefix, "/") }
