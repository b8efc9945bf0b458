package store

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// HasObjectLock implements HoldReader.
func (s *s3Store) HasObjectLock(ctx context.Context) (bool, error) {
	reply, err := s.client.GetObjectLockConfiguration(ctx, &s3.GetObjectLockConfigurationInput{Bucket: &s.bucket})
	if errorCode(err) == "ObjectLockConfigurationNotFoundError" {
		return false, nil
	}
	if err != nil {
		return false, s.wrapError("read the Object Lock settings of", "", err)
	}
	config := reply.ObjectLockConfiguration
	return config != nil && config.ObjectLockEnabled == types.ObjectLockEnabledEnabled, nil
}

// CheckHoldsVisible implements HoldReader.
func (s *s3Store) CheckHoldsVisible(ctx context.Context, key string) error {
	_, holdErr := s.client.GetObjectLegalHold(ctx, &s3.GetObjectLegalHoldInput{Bucket: &s.bucket, Key: s.fullKey(key)})
	_, retentionErr := s.client.GetObjectRetention(ctx, &s3.GetObjectRetentionInput{Bucket: &s.bucket, Key: s.fullKey(key)})
	for _, err := range []error{holdErr, retentionErr} {
		// Other errors are expected: S3 also answers with an error if the object has no hold or no retention.
		if IsDenied(err) {
			return s.wrapError("read the legal hold and the retention of", key, err)
		}
	}
	return nil
}

// Hold implements HoldReader.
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
