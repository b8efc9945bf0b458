package store

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"scrubber/s3scan"
)

// Upload is an unfinished multipart upload. It is billed, yet no listing shows it.
type Upload struct {
	Key     string    `json:"key"`
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	// Touched is the later of its start and its last part.
	Touched time.Time `json:"touched"`
	Bytes   int64     `json:"bytes"`
}

const partReaders = 32

// Uploads implements Bucket.
func (s *s3Store) Uploads(ctx context.Context, span s3scan.Range, wanted func(key string) bool) ([]Upload, error) {
	if strings.HasSuffix(s.bucket, "--x-s3") {
		span = s3scan.Range{} // a directory bucket lists in no order, so no page can be skipped
	}
	var uploads []Upload
	// No prefix is sent: given one, MinIO matches it as a whole key and hides the rest.
	input := &s3.ListMultipartUploadsInput{Bucket: &s.bucket, EncodingType: types.EncodingTypeUrl}
	for {
		page, err := s.client.ListMultipartUploads(ctx, input)
		if err != nil {
			return nil, s.wrapError("list multipart uploads of", "", err)
		}
		keys := keyDecoder{encoding: page.EncodingType}
		for _, upload := range page.Uploads {
			if key, ok := strings.CutPrefix(keys.decode(upload.Key), s.prefix); ok && wanted(key) {
				started := aws.ToTime(upload.Initiated)
				uploads = append(uploads, Upload{Key: key, ID: aws.ToString(upload.UploadId), Started: started, Touched: started})
			}
		}
		nextKey := keys.decode(page.NextKeyMarker)
		switch {
		case keys.err != nil:
			return nil, s.wrapError("list multipart uploads of", "", keys.err)
		case !aws.ToBool(page.IsTruncated), span.Until != "" && nextKey > s.bound(span.Until):
			return s.withParts(ctx, uploads)
		case nextKey == aws.ToString(input.KeyMarker) && aws.ToString(page.NextUploadIdMarker) == aws.ToString(input.UploadIdMarker):
			return nil, s.wrapError("list multipart uploads of", "", errNoProgress)
		}
		input.KeyMarker, input.UploadIdMarker = &nextKey, page.NextUploadIdMarker
		if after := s.bound(span.After); nextKey < after {
			input.KeyMarker, input.UploadIdMarker = &after, nil
		}
	}
}

var errNoProgress = errors.New("the store says that more follows, but not where")

// withParts drops the uploads that have ended since, and those of other buckets, which MinIO lists too.
func (s *s3Store) withParts(ctx context.Context, uploads []Upload) ([]Upload, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partReaders)
	for i := range uploads {
		group.Go(func() error {
			err := s.readParts(ctx, &uploads[i])
			if errors.Is(err, fs.ErrNotExist) {
				uploads[i].ID = ""
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(uploads, func(upload Upload) bool { return upload.ID == "" }), nil
}

func (s *s3Store) readParts(ctx context.Context, upload *Upload) error {
	pages := s3.NewListPartsPaginator(s.client,
		&s3.ListPartsInput{Bucket: &s.bucket, Key: aws.String(s.prefix + upload.Key), UploadId: &upload.ID},
		func(options *s3.ListPartsPaginatorOptions) { options.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return s.wrapError("list the parts of", upload.Key, err)
		}
		if aws.ToBool(page.IsTruncated) && !pages.HasMorePages() {
			return s.wrapError("list the parts of", upload.Key, errNoProgress)
		}
		for _, part := range page.Parts {
			upload.Bytes += aws.ToInt64(part.Size)
			if modified := aws.ToTime(part.LastModified); modified.After(upload.Touched) {
				upload.Touched = modified
			}
		}
	}
	if upload.Started.IsZero() {
		return s.wrapError("list the parts of", upload.Key, errors.New("the store does not say when the upload began"))
	}
	return nil
}

// Abort implements Bucket.
func (s *s3Store) Abort(ctx context.Context, upload Upload, sendBy time.Time) error {
	_, err := s.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{
		Bucket: &s.bucket, Key: aws.String(s.prefix + upload.Key), UploadId: &upload.ID,
	}, once(sendBy))
	if errorCode(err) == "NoSuchUpload" {
		return nil
	}
	return s.wrapError("abort the upload of", upload.Key, err)
}
