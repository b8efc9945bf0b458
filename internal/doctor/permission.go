package doctor

import (
	"errors"

	"github.com/aws/smithy-go"

	"scrubber/internal/store"
)

// permission is an IAM action and the resource that it is needed on.
type permission struct {
	action   string
	resource resourceKind
}

type resourceKind int

const (
	onBucket resourceKind = iota
	onHousekeeping
	// onAllKeys is needed on the datasets too, but is tried only on the probe's own key.
	onAllKeys
)

// checkPermission records the outcome of a request that needs a permission, and reports whether it succeeded.
func (p bucketProbe) checkPermission(name string, ifMissing Status, err error, needed permission) bool {
	triedOn := "the bucket"
	allowOn := "arn:aws:s3:::" + p.survey.BucketName
	if needed.resource != onBucket {
		triedOn = store.Housekeeping
		allowOn += "/" + store.Housekeeping + "*"
	}
	if needed.resource == onAllKeys {
		allowOn += " and on the datasets' folders"
	}
	if err == nil {
		p.pass(name, "%s on %s", needed.action, triedOn)
		return true
	}

	check := Check{Name: name, Status: ifMissing, Detail: err.Error()}
	switch {
	case store.IsDenied(err):
		check.Detail = needed.action + " is denied on " + triedOn
		check.Fix = "allow " + needed.action + " on " + allowOn
	case s3Code(err) == "RequestTimeTooSkewed":
		check.Fix = clockFix
	default:
		check.Fix = "check --s3-endpoint, and that the store is up and supports this request"
	}
	p.record(check)
	return false
}

// s3Code returns the error code of S3's reply, or "" if err is not one.
func s3Code(err error) string {
	if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
		return apiErr.ErrorCode()
	}
	return ""
}
