package doctor

import (
	"context"

	"github.com/xhit/go-str2duration/v2"

	"scrubber/internal/purge"
	"scrubber/internal/store"
)

// checkVersioning tells how a purge could be undone, and returns the versioning if it is known.
func (p bucketProbe) checkVersioning(ctx context.Context) store.Versioning {
	versioning, err := p.bucket.Versioning(ctx)
	switch {
	case err != nil:
		p.checkPermission("versioning", Warned, err, permission{"s3:GetBucketVersioning", onBucket})
	case versioning == store.VersioningOn:
		p.pass("versioning", "on: scrubber restore can undo a purge, and only a lifecycle rule frees the space")
	case p.Config.TrashFor > 0:
		p.pass("versioning", "off: the trash keeps what a purge removes for %s", str2duration.String(p.Config.TrashFor))
	default:
		p.warn("versioning", "off, and --trash-for is 0s: a purge cannot be undone", "raise --trash-for, or turn on versioning")
	}
	return versioning
}

func (p bucketProbe) checkObjectLock(ctx context.Context) {
	const name = "object lock"
	switch locked, err := p.bucket.HasObjectLock(ctx); {
	case err != nil:
		p.checkPermission(name, Warned, err, permission{"s3:GetBucketObjectLockConfiguration", onBucket})
	case locked:
		p.checkPermission(name, Failed, p.bucket.CheckHoldsVisible(ctx, p.key), permission{"s3:GetObjectLegalHold and s3:GetObjectRetention", onAllKeys})
	default:
		p.pass(name, "off: nothing is under a legal hold or retention")
	}
}

// checkTrash copies the probe as a purge copies a dataset, if a purge would.
func (p bucketProbe) checkTrash(ctx context.Context, versioning store.Versioning) {
	if versioning == store.VersioningOn || p.Config.TrashFor == 0 {
		return
	}
	key := purge.TrashFolder + "doctor/" + p.key[len(probeFolder):]
	if !p.checkPermission("trash", p.purgeOnlyStatus(), p.bucket.Copy(ctx, store.Copy{From: p.key, To: key}), permission{"s3:PutObject", onHousekeeping}) {
		return
	}
	// S3 demands these only of an object that has tags.
	p.checkPermission("trash tags", Warned, p.bucket.ProbeTags(ctx, key), permission{"s3:GetObjectTagging and s3:PutObjectTagging", onAllKeys})
	if p.bucket.IsPublic(ctx, key) {
		p.warn("trash access", "anybody can read "+p.bucket.URL()+"/"+purge.TrashFolder+", and so whatever a purge removes",
			"take "+store.Housekeeping+"* out of the bucket policy's public statement")
	}
	p.bucket.Delete(ctx, []string{key}) //nolint:forbidigo // the probe's own copy
}

// checkUndelete tries a restore of the probe, which marker hides.
func (p bucketProbe) checkUndelete(ctx context.Context, marker string) {
	if _, err := p.bucket.Versions(ctx, p.key); err != nil {
		p.checkPermission("restore", Warned, err, permission{"s3:ListBucketVersions", onBucket})
		return
	}
	err := p.bucket.RemoveDeleteMarker(ctx, store.Version{Object: store.Object{Key: p.key}, ID: marker, Marker: true})
	if p.checkPermission("restore", Warned, err, permission{"s3:DeleteObjectVersion", onAllKeys}) {
		p.delete(ctx)
	}
}
