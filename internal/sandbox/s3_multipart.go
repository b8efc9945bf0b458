package sandbox

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/johannesboyne/gofakes3"
)

type upload struct {
	key     string
	id      gofakes3.UploadID
	started time.Time
	meta    map[string]string
	parts   map[int]*version
}

// startUpload adds an upload. The uploads are kept sorted as S3 lists them.
func (b *bucket) startUpload(key string, started time.Time, meta map[string]string) *upload {
	created := &upload{
		key:     key,
		id:      gofakes3.UploadID(b.nextID()),
		started: started.UTC(),
		meta:    meta,
		parts:   map[int]*version{},
	}
	at, _ := slices.BinarySearchFunc(b.uploads, created, func(x, y *upload) int {
		return cmp.Or(cmp.Compare(x.key, y.key), cmp.Compare(x.id, y.id))
	})
	b.uploads = slices.Insert(b.uploads, at, created)
	return created
}

func (b *bucket) endUpload(ended *upload) {
	b.uploads = slices.DeleteFunc(b.uploads, func(u *upload) bool { return u == ended })
}

func (s *backend) withUpload(name, key string, id gofakes3.UploadID, use func(*bucket, *upload) error) error {
	return s.with(name, func(b *bucket) error {
		at := slices.IndexFunc(b.uploads, func(u *upload) bool { return u.key == key && u.id == id })
		if at < 0 {
			return gofakes3.ErrNoSuchUpload
		}
		return use(b, b.uploads[at])
	})
}

func (s *backend) CreateMultipartUpload(name, key string, meta map[string]string) (id gofakes3.UploadID, err error) {
	err = s.with(name, func(b *bucket) error {
		id = b.startUpload(key, writeTime(meta), meta).id
		return nil
	})
	return id, err
}

func (s *backend) UploadPart(
	name, key string, id gofakes3.UploadID, number int, size int64, input io.Reader,
) (string, error) {
	body, err := gofakes3.ReadAll(input, size)
	if err != nil {
		return "", err
	}
	part := newVersion(body, time.Now(), nil)
	return part.etag(), s.withUpload(name, key, id, func(_ *bucket, u *upload) error {
		u.parts[number] = part
		return nil
	})
}

func (s *backend) AbortMultipartUpload(name, key string, id gofakes3.UploadID) error {
	return s.withUpload(name, key, id, func(b *bucket, u *upload) error {
		b.endUpload(u)
		return nil
	})
}

// CompleteMultipartUpload dates the object from the upload's start, as Amazon S3 does.
func (s *backend) CompleteMultipartUpload(
	name, key string, id gofakes3.UploadID, request *gofakes3.CompleteMultipartUploadRequest,
) (versionID gofakes3.VersionID, etag string, err error) {
	err = s.withUpload(name, key, id, func(b *bucket, u *upload) error {
		var body []byte
		for _, named := range request.Parts {
			part := u.parts[named.PartNumber]
			if part == nil {
				return gofakes3.ErrInvalidPart
			}
			body = append(body, part.body...)
		}
		object := newVersion(body, u.started, u.meta)
		b.put(key, object)
		b.endUpload(u)
		versionID = object.id
		etag = object.etag()
		return nil
	})
	return versionID, etag, err
}

func (s *backend) ListMultipartUploads(
	name string, marker *gofakes3.UploadListMarker, prefix gofakes3.Prefix, limit int64,
) (*gofakes3.ListMultipartUploadsResult, error) {
	list := &gofakes3.ListMultipartUploadsResult{Bucket: name, Prefix: prefix.Prefix, MaxUploads: limit}
	return list, s.with(name, func(b *bucket) error {
		for _, u := range b.uploads {
			if !strings.HasPrefix(u.key, prefix.Prefix) || !u.isAfter(marker) {
				continue
			}
			if int64(len(list.Uploads)) == limit {
				last := list.Uploads[limit-1]
				list.IsTruncated = true
				list.NextKeyMarker = last.Key
				list.NextUploadIDMarker = last.UploadID
				break
			}
			list.Uploads = append(list.Uploads, gofakes3.ListMultipartUploadItem{
				Key:       u.key,
				UploadID:  u.id,
				Initiated: gofakes3.NewContentTime(u.started),
			})
		}
		return nil
	})
}

func (u *upload) isAfter(marker *gofakes3.UploadListMarker) bool {
	if marker == nil || u.key > marker.Object {
		return true
	}
	return u.key == marker.Object && marker.UploadID != "" && u.id > marker.UploadID
}

func (s *backend) ListParts(
	name, key string, id gofakes3.UploadID, after int, limit int64,
) (*gofakes3.ListMultipartUploadPartsResult, error) {
	list := &gofakes3.ListMultipartUploadPartsResult{
		Bucket:           name,
		Key:              key,
		UploadID:         id,
		PartNumberMarker: after,
		MaxParts:         limit,
	}
	return list, s.withUpload(name, key, id, func(_ *bucket, u *upload) error {
		for _, number := range slices.Sorted(maps.Keys(u.parts)) {
			if number <= after {
				continue
			}
			if int64(len(list.Parts)) == limit {
				list.IsTruncated = true
				break
			}
			part := u.parts[number]
			list.NextPartNumberMarker = number
			list.Parts = append(list.Parts, gofakes3.ListMultipartUploadPartItem{
				PartNumber:   number,
				LastModified: gofakes3.NewContentTime(part.modified),
				ETag:         part.etag(),
				Size:         int64(len(part.body)),
			})
		}
		return nil
	})
}
