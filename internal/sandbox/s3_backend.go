package sandbox

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/johannesboyne/gofakes3"
)

// backend is the storage for gofakes3. The library's own backend cannot backdate objects or remove delete markers.
type backend struct {
	mutex   sync.Mutex
	buckets map[string]*bucket
}

var (
	_ gofakes3.Backend          = (*backend)(nil)
	_ gofakes3.VersionedBackend = (*backend)(nil)
	_ gofakes3.MultipartBackend = (*backend)(nil)
)

// with calls use on a bucket while it holds the lock.
func (s *backend) with(name string, use func(*bucket) error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b := s.buckets[name]
	if b == nil {
		return gofakes3.BucketNotFound(name)
	}
	return use(b)
}

func (s *backend) ListBuckets() (buckets []gofakes3.BucketInfo, _ error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.buckets)) {
		created := gofakes3.NewContentTime(s.buckets[name].created)
		buckets = append(buckets, gofakes3.BucketInfo{Name: name, CreationDate: created})
	}
	return buckets, nil
}

func (s *backend) CreateBucket(name string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.buckets[name] != nil {
		return gofakes3.ResourceError(gofakes3.ErrBucketAlreadyExists, name)
	}
	s.buckets[name] = &bucket{created: time.Now().UTC(), history: map[string][]*version{}}
	return nil
}

func (s *backend) BucketExists(name string) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.buckets[name] != nil, nil
}

func (s *backend) DeleteBucket(name string) error {
	return s.with(name, func(b *bucket) error {
		for _, versions := range b.history {
			if len(versions) > 0 {
				return gofakes3.ResourceError(gofakes3.ErrBucketNotEmpty, name)
			}
		}
		delete(s.buckets, name)
		return nil
	})
}

// ForceDeleteBucket only empties the bucket: gofakes3 calls DeleteBucket next.
func (s *backend) ForceDeleteBucket(name string) error {
	return s.with(name, func(b *bucket) error {
		clear(b.history)
		return nil
	})
}

func (s *backend) VersioningConfiguration(name string) (config gofakes3.VersioningConfiguration, err error) {
	err = s.with(name, func(b *bucket) error {
		config.Status = b.versioning
		return nil
	})
	return config, err
}

func (s *backend) SetVersioningConfiguration(name string, config gofakes3.VersioningConfiguration) error {
	return s.with(name, func(b *bucket) error {
		b.versioning = config.Status
		return nil
	})
}

func (s *backend) HeadObject(name, key string) (*gofakes3.Object, error) {
	return s.GetObjectVersion(name, key, "", nil)
}

func (s *backend) HeadObjectVersion(name, key string, id gofakes3.VersionID) (*gofakes3.Object, error) {
	return s.GetObjectVersion(name, key, id, nil)
}

func (s *backend) GetObject(name, key string, byteRange *gofakes3.ObjectRangeRequest) (*gofakes3.Object, error) {
	return s.GetObjectVersion(name, key, "", byteRange)
}

// find returns a version, or the current version if id is empty.
func (s *backend) find(name, key string, id gofakes3.VersionID) (found *version, err error) {
	err = s.with(name, func(b *bucket) error {
		if id == "" {
			found = b.current(key)
		} else if at := slices.IndexFunc(b.history[key], func(v *version) bool { return v.is(id) }); at >= 0 {
			found = b.history[key][at]
		}
		if found == nil {
			return gofakes3.KeyNotFound(key)
		}
		return nil
	})
	return found, err
}

func (s *backend) GetObjectVersion(
	name, key string, id gofakes3.VersionID, byteRange *gofakes3.ObjectRangeRequest,
) (*gofakes3.Object, error) {
	found, err := s.find(name, key, id)
	if err != nil {
		return nil, err
	}
	body := found.body
	span, err := byteRange.Range(int64(len(body)))
	if err != nil {
		return nil, err
	}
	if span != nil {
		body = body[span.Start : span.Start+span.Length]
	}
	meta := map[string]string{"Last-Modified": found.modified.Format(http.TimeFormat)}
	for header, value := range found.meta {
		if strings.HasPrefix(header, "Content-") || strings.HasPrefix(header, "X-Amz-Meta-") {
			meta[header] = value
		}
	}
	return &gofakes3.Object{
		Name:           key,
		Metadata:       meta,
		Size:           int64(len(found.body)),
		Contents:       io.NopCloser(bytes.NewReader(body)),
		Hash:           found.hash,
		Range:          span,
		VersionID:      found.id,
		IsDeleteMarker: found.marker,
	}, nil
}

func (s *backend) PutObject(
	name, key string, meta map[string]string, input io.Reader, size int64, conditions *gofakes3.PutConditions,
) (result gofakes3.PutObjectResult, err error) {
	body, err := gofakes3.ReadAll(input, size)
	if err != nil {
		return result, err
	}
	object := newVersion(body, writeTime(meta), meta)
	err = s.with(name, func(b *bucket) error {
		if err := checkConditions(conditions, key, b.current(key)); err != nil {
			return err
		}
		b.put(key, object)
		return nil
	})
	return gofakes3.PutObjectResult{VersionID: object.id}, err
}

func checkConditions(conditions *gofakes3.PutConditions, key string, current *version) error {
	switch {
	case conditions == nil:
		return nil
	case current != nil:
		return gofakes3.CheckPutConditions(conditions, &gofakes3.ConditionalObjectInfo{Exists: true, Hash: current.hash})
	case conditions.IfMatch != nil:
		return gofakes3.KeyNotFound(key)
	}
	return nil
}

func writeTime(meta map[string]string) time.Time {
	if backdated, err := time.Parse(time.RFC3339, meta[backdateMeta]); err == nil {
		return backdated
	}
	return time.Now()
}

func (s *backend) DeleteObject(name, key string) (gofakes3.ObjectDeleteResult, error) {
	return s.DeleteObjectVersion(name, key, "")
}

func (s *backend) DeleteObjectVersion(
	name, key string, id gofakes3.VersionID,
) (result gofakes3.ObjectDeleteResult, err error) {
	err = s.with(name, func(b *bucket) error {
		result = b.remove(key, id)
		return nil
	})
	return result, err
}

// CopyObject, DeleteMulti and DeleteMultiVersions exist only to satisfy the interfaces.
// S3.ServeHTTP handles their requests.
func (*backend) CopyObject(string, string, string, string, map[string]string) (gofakes3.CopyObjectResult, error) {
	return gofakes3.CopyObjectResult{}, gofakes3.ErrNotImplemented
}

func (*backend) DeleteMulti(string, ...string) (gofakes3.MultiDeleteResult, error) {
	return gofakes3.MultiDeleteResult{}, gofakes3.ErrNotImplemented
}

func (*backend) DeleteMultiVersions(string, ...gofakes3.ObjectID) (gofakes3.MultiDeleteResult, error) {
	return gofakes3.MultiDeleteResult{}, gofakes3.ErrNotImplemented
}
