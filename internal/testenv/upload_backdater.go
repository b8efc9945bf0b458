package testenv

import (
	"regexp"
	"sync"
	"time"
)

// uploadBackdater changes the times of multipart uploads in MinIO's replies, because MinIO cannot backdate them.
// It maps upload IDs to uploadTimes.
type uploadBackdater struct{ sync.Map }

type uploadTimes struct{ started, partWritten time.Time }

var (
	listedUpload = regexp.MustCompile(`(?s)(<UploadId>([^<]*)</UploadId>.*?<Initiated>)[^<]*`)
	firstPart    = regexp.MustCompile(`(<PartNumber>1</PartNumber><LastModified>)[^<]*`)
)

func (b *uploadBackdater) rewrite(call *Call) {
	query := call.Request.URL.Query()
	switch call.Operation() {
	case "ListMultipartUploads":
		reply := call.Forward()
		reply.Body = listedUpload.ReplaceAllFunc(reply.Body, func(entry []byte) []byte {
			times, ok := b.times(string(listedUpload.FindSubmatch(entry)[2]))
			if !ok {
				return entry
			}
			return listedUpload.ReplaceAll(entry, replacement(times.started))
		})
	case "ListParts":
		if times, ok := b.times(query.Get("uploadId")); ok {
			reply := call.Forward()
			reply.Body = firstPart.ReplaceAll(reply.Body, replacement(times.partWritten))
		}
	}
}

func (b *uploadBackdater) times(id string) (uploadTimes, bool) {
	stored, _ := b.Load(id)
	times, ok := stored.(uploadTimes)
	return times, ok
}

func replacement(at time.Time) []byte {
	return []byte("${1}" + at.UTC().Format("2006-01-02T15:04:05.000Z"))
}
