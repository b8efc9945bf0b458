package store

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"scrubber/s3scan"
)

// List implements Store.
func (s *s3Store) List(ctx context.Context, folder string, visit s3scan.Visit) error {
	return s.ListRanges(ctx, []s3scan.Range{{Prefix: folder}}, visit)
}

// ListRanges implements Bucket.
func (s *s3Store) ListRanges(ctx context.Context, ranges []s3scan.Range, visit s3scan.Visit) error {
	absolute := make([]s3scan.Range, len(ranges))
	for i, r := range ranges {
		absolute[i] = s3scan.Range{
			Prefix: s.prefix + r.Prefix,
			After:  s.absoluteBound(r.After),
			Until:  s.absoluteBound(r.Until),
		}
	}
	return s.lister.List(ctx, absolute, func(page []Object) error {
		if s.prefix == "" {
			return visit(page)
		}
		relative := make([]Object, 0, len(page))
		for _, object := range page {
			object.Key = object.Key[len(s.prefix):]
			// An empty key is the placeholder that a web console creates for the root folder itself.
			if object.Key != "" {
				relative = append(relative, object)
			}
		}
		return visit(relative)
	})
}

// absoluteBound makes the bound of a range relative to the bucket. An empty bound stays empty.
func (s *s3Store) absoluteBound(key string) string {
	if key == "" {
		return ""
	}
	return s.prefix + key
}

// ListTop implements Store.
func (s *s3Store) ListTop(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	err := s.ListRanges(ctx, []s3scan.Range{{Prefix: prefix}}, Collect(&objects))
	inFolder := func(object Object) bool { return strings.Contains(object.Key, "/") }
	return slices.DeleteFunc(objects, inFolder), err
}

var errNoProgress = errors.New("the store reports more results, but no position to continue from")

// keyDecoder decodes the keys in one page of versions or uploads. It collects errors in err.
type keyDecoder struct {
	encoding types.EncodingType
	err      error
}

func (d *keyDecoder) decode(key *string) string {
	if d.encoding != types.EncodingTypeUrl {
		return aws.ToString(key)
	}
	decoded, err := url.QueryUnescape(aws.ToString(key))
	d.err = errors.Join(d.err, err)
	return decoded
}
