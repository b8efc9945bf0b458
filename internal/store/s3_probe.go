package store

import (
	"context"
	"errors"
	"io/fs"
)

// Identity names the source of the credentials, such as EnvConfigCredentials, and the bucket's region.
func (s *S3) Identity(ctx context.Context) (source, region string, err error) {
	options := s.client.Options()
	credentials, err := options.Credentials.Retrieve(ctx)
	return credentials.Source, options.Region, err
}

// ProbeUpload tries the rights to list the parts of an upload to key and to abort it. The upload does not exist,
// so a store that grants the right says so, and nothing changes.
func (s *S3) ProbeUpload(ctx context.Context, key string) (listParts, abort error) {
	upload := Upload{Key: key, ID: "no-such-upload"}
	if listParts = s.readParts(ctx, &upload); errors.Is(listParts, fs.ErrNotExist) {
		listParts = nil
	}
	return listParts, s.Abort(ctx, upload)
}
