package store

import (
	"context"
	"slices"
	"strings"

	"scrubber/s3scan"
)

// ListTop implements Store.
func (s *s3Store) ListTop(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	err := s.ListRanges(ctx, []s3scan.Range{{Prefix: prefix}}, Collect(&objects))
	return slices.DeleteFunc(objects, func(object Object) bool { return strings.Contains(object.Key, "/") }), err
}
