package sandbox

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/johannesboyne/gofakes3"
)

const maxPage = 1000

func (s *backend) ListBucket(
	name string, prefix *gofakes3.Prefix, page gofakes3.ListBucketPage,
) (*gofakes3.ObjectList, error) {
	list := gofakes3.NewObjectList()
	return list, s.with(name, func(b *bucket) error {
		var count int64
		last := page.Marker
		for _, key := range b.keysFrom(max(prefix.Prefix, page.Marker+"\x00")) {
			rest, inside := strings.CutPrefix(key, prefix.Prefix)
			if !inside {
				break
			}
			entry := key
			isFolder := false
			if at := strings.Index(rest, prefix.Delimiter); at >= 0 && prefix.Delimiter != "" {
				entry = key[:len(prefix.Prefix)+at+len(prefix.Delimiter)]
				isFolder = true
			}
			object := b.current(key)
			if object == nil || entry == last {
				continue
			}
			if count == page.MaxKeys {
				list.IsTruncated = count > 0
				list.NextMarker = last
				break
			}
			count++
			last = entry
			if isFolder {
				list.AddPrefix(entry)
				continue
			}
			list.Add(&gofakes3.Content{
				Key:          key,
				LastModified: gofakes3.NewContentTime(object.modified),
				ETag:         object.etag(),
				Size:         int64(len(object.body)),
				StorageClass: gofakes3.StorageStandard,
			})
		}
		return nil
	})
}

type listResult struct {
	XMLName               xml.Name `xml:"http://s3.amazonaws.com/doc/2006-03-01/ ListBucketResult"`
	Name                  string
	Prefix                string
	StartAfter            string `xml:",omitempty"`
	ContinuationToken     string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount              int
	MaxKeys               int64
	Delimiter             string `xml:",omitempty"`
	EncodingType          string `xml:",omitempty"`
	IsTruncated           bool
	Contents              []*gofakes3.Content
	CommonPrefixes        []gofakes3.CommonPrefix
}

func (s *backend) listV2(name string, query url.Values) (*listResult, error) {
	limit, err := strconv.ParseUint(cmp.Or(query.Get("max-keys"), "1000"), 10, 31)
	if err != nil {
		return nil, gofakes3.ErrorMessage(gofakes3.ErrInvalidArgument, "max-keys is not a number")
	}
	resumed, err := base64.URLEncoding.DecodeString(query.Get("continuation-token"))
	if err != nil {
		return nil, gofakes3.ErrInvalidToken
	}
	page := gofakes3.ListBucketPage{
		Marker:  cmp.Or(string(resumed), query.Get("start-after")),
		MaxKeys: int64(min(limit, maxPage)),
	}
	list, err := s.ListBucket(name, &gofakes3.Prefix{Prefix: query.Get("prefix"), Delimiter: query.Get("delimiter")}, page)
	if err != nil {
		return nil, err
	}

	encode := keyEncoder(query)
	for _, object := range list.Contents {
		object.Key = encode(object.Key)
	}
	for i, folder := range list.CommonPrefixes {
		list.CommonPrefixes[i].Prefix = encode(folder.Prefix)
	}
	result := &listResult{
		Name:              name,
		Prefix:            encode(query.Get("prefix")),
		StartAfter:        encode(query.Get("start-after")),
		ContinuationToken: query.Get("continuation-token"),
		KeyCount:          len(list.Contents) + len(list.CommonPrefixes),
		MaxKeys:           page.MaxKeys,
		Delimiter:         encode(query.Get("delimiter")),
		EncodingType:      query.Get("encoding-type"),
		IsTruncated:       list.IsTruncated,
		Contents:          list.Contents,
		CommonPrefixes:    list.CommonPrefixes,
	}
	if list.IsTruncated {
		result.NextContinuationToken = base64.URLEncoding.EncodeToString([]byte(list.NextMarker))
	}
	return result, nil
}

func keyEncoder(query url.Values) func(key string) string {
	if query.Get("encoding-type") != "url" {
		return func(key string) string { return key }
	}
	return func(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "%2F", "/") }
}

type versionsResult struct {
	*gofakes3.ListBucketVersionsResult
	EncodingType string `xml:",omitempty"`
}

func (s *backend) listVersions(name string, query url.Values) (versionsResult, error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("max-keys"), strconv.Itoa(maxPage)))
	if err != nil {
		return versionsResult{}, gofakes3.ErrInvalidArgument
	}
	prefix := &gofakes3.Prefix{Prefix: query.Get("prefix"), Delimiter: query.Get("delimiter")}
	list, err := s.ListBucketVersions(name, prefix, &gofakes3.ListBucketVersionsPage{
		KeyMarker:          query.Get("key-marker"),
		MaxKeys:            int64(min(limit, maxPage)),
		VersionIDMarker:    gofakes3.VersionID(query.Get("version-id-marker")),
		HasVersionIDMarker: query.Has("version-id-marker"),
	})
	if err != nil {
		return versionsResult{}, err
	}
	encode := keyEncoder(query)
	list.NextKeyMarker = encode(list.NextKeyMarker)
	for _, item := range list.Versions {
		switch item := item.(type) {
		case *gofakes3.Version:
			item.Key = encode(item.Key)
		case *gofakes3.DeleteMarker:
			item.Key = encode(item.Key)
		}
	}
	return versionsResult{list, query.Get("encoding-type")}, nil
}

func (s *backend) ListBucketVersions(
	name string, prefix *gofakes3.Prefix, page *gofakes3.ListBucketVersionsPage,
) (*gofakes3.ListBucketVersionsResult, error) {
	if prefix.Delimiter != "" {
		return nil, gofakes3.ErrNotImplemented
	}
	list := gofakes3.NewListBucketVersionsResult(name, prefix, page)
	return list, s.with(name, func(b *bucket) error {
		var lastKey string
		var lastID gofakes3.VersionID
		for _, key := range b.keysFrom(max(prefix.Prefix, page.KeyMarker)) {
			if !strings.HasPrefix(key, prefix.Prefix) {
				break
			}
			versions := b.history[key]
			end := len(versions)
			if key == page.KeyMarker {
				isMarked := func(v *version) bool { return page.HasVersionIDMarker && v.is(page.VersionIDMarker) }
				end = max(0, slices.IndexFunc(versions, isMarked))
			}
			for i, v := range slices.Backward(versions[:end]) {
				if int64(len(list.Versions)) == page.MaxKeys {
					list.IsTruncated = true
					list.NextKeyMarker = lastKey
					list.NextVersionIDMarker = lastID
					return nil
				}
				list.Versions = append(list.Versions, v.listEntry(key, i == len(versions)-1))
				lastKey = key
				lastID = cmp.Or(v.id, nullVersion)
			}
		}
		return nil
	})
}

func (v *version) listEntry(key string, latest bool) gofakes3.VersionItem {
	modified := gofakes3.NewContentTime(v.modified)
	if v.marker {
		return &gofakes3.DeleteMarker{
			Key:          key,
			VersionID:    cmp.Or(v.id, nullVersion),
			IsLatest:     latest,
			LastModified: modified,
		}
	}
	return &gofakes3.Version{
		Key:          key,
		VersionID:    cmp.Or(v.id, nullVersion),
		IsLatest:     latest,
		LastModified: modified,
		Size:         int64(len(v.body)),
		ETag:         v.etag(),
	}
}
