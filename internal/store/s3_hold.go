package store

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// HasObjectLock implements Bucket.
func (s *s3Store) HasObjectLock(ctx context.Context) (bool, error) {
	reply, err := s.client.GetObjectLockConfiguration(ctx, &s3.GetObjectLockConfigurationInput{Bucket: &s.bucket})
	if errorCode(err) == "ObjectLockConfigurationNotFoundError" {
		return false, nil
	}
	if err != nil {
		return false, s.wrapError("read the Object Lock settings of", "", err)
	}
	return reply.ObjectLockConfiguration != nil && reply.ObjectLockConfiguration.ObjectLockEnabled == types.ObjectLockEnabledEnabled, nil
}

// CheckHoldsVisible implements Bucket.
func (s *s3Store) CheckHoldsVisible(ctx context.Context, key string) error {
	_, holdErr := s.client.GetObjectLegalHold(ctx, &s3.GetObjectLegalHoldInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)})
	_, retentionErr := s.client.GetObjectRetention(ctx, &s3.GetObjectRetentionInput{Bucket: &s.bucket, Key: aws.String(s.prefix + key)})
	for _, err := range []error{holdErr, retentionErr} {
		// An object with neither answers with errors of other kinds.
		if IsDenied(err) {
			return s.wrapError("read the legal hold and the retention of", key, err)
		}
	}
	return nil
}

// Hold implements Bucket.
func (s *s3Store) Hold(ctx context.Context, key string) (string, error) {
	reply, err := s.head(ctx, key, "")
	switch {
	case err != nil:
		return "", ignoreMissing(s.wrapError("stat", key, err))
	case reply.ObjectLockLegalHoldStatus == types.ObjectLockLegalHoldStatusOn:
		return "a legal hold", nil
	case aws.ToTime(reply.ObjectLockRetainUntilDate).After(s.Now()):
		return "retention until " + reply.ObjectLockRetainUntilDate.UTC().Format(time.DateOnly), nil
	}
	return "", nil
}
