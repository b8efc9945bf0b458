package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"

	"scrubber/internal/store"
	"scrubber/s3scan"
)

const (
	probeFolder  = store.Housekeeping + "doctor/"
	probeText    = "written by scrubber doctor; safe to delete: "
	maxProbeSize = 1 << 10

	maxHarmlessSkew = time.Minute
	// fatalSkew is where Amazon S3 rejects a signature.
	fatalSkew = 15 * time.Minute

	signInFix = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or --s3-profile, to credentials that this S3 knows and that have not expired"
	clockFix  = "synchronise the clocks of this machine and of the store, with NTP for instance"
)

var errStopListing = errors.New("one page is enough")

// bucketProbe tries a bucket's permissions on one key of its own.
type bucketProbe struct {
	*doctor
	bucket store.Bucket
	key    string
}

// checkBucket reports whether the bucket can be listed.
func (d *doctor) checkBucket(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	bucket, err := store.OpenS3(ctx, d.Connection, d.survey.BucketName, "")
	var source, region string
	if err == nil {
		source, region, err = bucket.Identity(ctx)
	}
	if err != nil {
		d.fail("bucket", err.Error(), "check --bucket, --s3-endpoint and the AWS credentials")
		return false
	}
	d.survey.Bucket = bucket
	p := bucketProbe{d, bucket, probeFolder + strings.ToLower(rand.Text())}

	// Only a reply with a body tells wrong credentials from a missing permission.
	listing := p.list(ctx)
	if slices.Contains([]string{"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId"}, s3Code(listing)) {
		d.fail("credentials", fmt.Sprintf("S3 rejects those from %s (%s)", source, s3Code(listing)), signInFix)
		return false
	}
	d.pass("credentials", "from %s", source)
	d.pass("bucket", "%s answers, in region %s", bucket.URL(), region)
	p.checkClock()
	listed := p.checkPermission("list objects", Failed, listing, permission{"s3:ListBucket", onBucket})
	p.checkUploads(ctx)
	p.checkObjects(ctx)
	return listed
}

// permission is an IAM action and what it applies to.
type permission struct {
	action string
	on     resourceKind
}

type resourceKind int

const (
	onBucket resourceKind = iota
	onHousekeeping
	// onAllKeys is needed on the datasets too, but is tried only on the probe.
	onAllKeys
)

// need tells whether a permission is there.
func (p bucketProbe) checkPermission(name string, ifMissing Status, err error, needed permission) bool {
	arn := "arn:aws:s3:::" + p.survey.BucketName
	tried, resource := "the bucket", arn
	if needed.on != onBucket {
		tried, resource = store.Housekeeping, arn+"/"+store.Housekeeping+"*"
	}
	if needed.on == onAllKeys {
		resource += " and on the datasets' folders"
	}
	switch {
	case err == nil:
		p.pass(name, "%s on %s", needed.action, tried)
	case store.IsDenied(err):
		p.record(Check{name, ifMissing, needed.action + " is denied on " + tried, "allow " + needed.action + " on " + resource})
	case s3Code(err) == "RequestTimeTooSkewed":
		p.record(Check{name, ifMissing, err.Error(), clockFix})
	default:
		p.record(Check{name, ifMissing, err.Error(), "check --s3-endpoint, and that the store is up and supports this request"})
	}
	return err == nil
}

func s3Code(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// list begins to list each folder that a run lists.
func (p bucketProbe) list(ctx context.Context) error {
	for _, folder := range append(p.survey.Scope(), s3scan.Range{Prefix: store.Housekeeping}) {
		err := p.bucket.List(ctx, folder.Prefix, func([]store.Object) error { return errStopListing })
		if err != nil && !errors.Is(err, errStopListing) {
			return err
		}
	}
	return nil
}

func (p bucketProbe) checkClock() {
	skew := p.bucket.Skew().Round(time.Second)
	check := Check{"clock", Warned, fmt.Sprintf("this machine is %s behind the store", skew), clockFix}
	if skew < 0 {
		check.Detail = fmt.Sprintf("this machine is %s ahead of the store", -skew)
	}
	switch {
	case skew.Abs() < maxHarmlessSkew:
		check = Check{Name: "clock", Status: Passed, Detail: "within a minute of the store's"}
	case skew.Abs() >= fatalSkew:
		check.Status = Failed
	}
	p.record(check)
}

func (p bucketProbe) checkUploads(ctx context.Context) {
	_, err := p.bucket.Uploads(ctx, s3scan.Range{Until: p.key}, func(string) bool { return false })
	p.checkPermission("list uploads", Failed, err, permission{"s3:ListBucketMultipartUploads", onBucket})
	listParts, abort := p.bucket.ProbeUpload(ctx, p.key)
	p.checkPermission("list parts", Failed, listParts, permission{"s3:ListMultipartUploadParts", onAllKeys})
	p.checkPermission("abort uploads", p.purgeOnlyStatus(), abort, permission{"s3:AbortMultipartUpload", onAllKeys})
}

func (p bucketProbe) checkObjects(ctx context.Context) {
	versioning := p.checkVersioning(ctx)
	p.checkObjectLock(ctx)
	etag, err := p.write(ctx, store.Condition{})
	written := p.checkPermission("write", p.purgeOnlyStatus(), err, permission{"s3:PutObject", onHousekeeping})
	if _, _, err = p.bucket.Read(ctx, p.key, maxProbeSize); !written && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	p.checkPermission("read", Failed, err, permission{"s3:GetObject", onAllKeys})

	var marker string
	if written {
		p.checkConditions(ctx, etag)
		p.checkTrash(ctx, versioning)
		deletion := p.delete(ctx)
		if marker = deletion.Marker; !p.checkPermission("delete", p.purgeOnlyStatus(), deletion.Err, permission{"s3:DeleteObject", onAllKeys}) {
			p.warn("cleanup", "the probe "+p.bucket.URL()+"/"+p.key+" is left", "delete it; no run minds it")
		}
	} else {
		p.skip("conditional writes", "it needs a key of its own")
		p.skip("delete", "it needs a key of its own")
	}
	if marker != "" {
		p.checkUndelete(ctx, marker)
	}
}

// write never sends the same text twice: the store takes a retried write that finds its own text for a success.
func (p bucketProbe) write(ctx context.Context, condition store.Condition) (string, error) {
	return p.bucket.Write(ctx, p.key, strings.NewReader(probeText+rand.Text()), condition)
}

func (p bucketProbe) delete(ctx context.Context) store.Deletion {
	return p.bucket.Delete(ctx, []string{p.key})[0] //nolint:forbidigo // the probe's own key
}

func (p bucketProbe) checkConditions(ctx context.Context, etag string) {
	const name = "conditional writes"
	_, unchanged := p.write(ctx, store.Condition{ETag: etag})
	_, present := p.write(ctx, store.Condition{Absent: true})
	_, changed := p.write(ctx, store.Condition{ETag: strings.Repeat("0", 32)})
	unexpected := func(err error) error {
		if errors.Is(err, store.ErrChanged) {
			return nil
		}
		return err
	}
	switch err := cmp.Or(unchanged, unexpected(present), unexpected(changed)); {
	case err != nil:
		p.record(Check{name, p.purgeOnlyStatus(), "a purge could not hold its lease: " + err.Error(),
			"use a store that takes If-Match and If-None-Match on PUT, and allow s3:GetObject beside s3:PutObject"})
	case present == nil || changed == nil:
		p.warn(name, "the store ignores If-Match or If-None-Match. Purgers still exclude each other, "+
			"but two reports published in one instant may mix", "upgrade the store")
	default:
		p.pass(name, "If-Match and If-None-Match are honoured")
	}
}

// checkReportLocation writes nothing: the reports' folder lies among users' data.
func (d *doctor) checkReportLocation(ctx context.Context) {
	const name = "report location"
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	location, err := d.Publisher.LocateNext(ctx)
	if err == nil {
		_, err = location.Folder.IsEmpty(ctx)
	}
	if err != nil {
		d.fail(name, err.Error(), "check the report's entry in --datasets, and allow s3:ListBucket and s3:PutObject there")
		return
	}
	d.pass(name, "%s can be listed; writing there is not tried", location.URL)
}
