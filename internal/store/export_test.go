package store

// SetCopyPartSize lets a test copy a small object in parts.
func SetCopyPartSize(bucket Bucket, size int64) { bucket.(*s3Store).copyPartSize = size }
