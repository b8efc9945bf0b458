package store

// SetCopyPartSize lets a test copy a small object in parts.
func (s *S3) SetCopyPartSize(size int64) { s.copyPartSize = size }
