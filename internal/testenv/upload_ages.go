package testenv

import (
	"regexp"
	"sync"
	"time"
)

// uploadAges backdates multipart uploads in MinIO's replies, since MinIO cannot. It maps upload IDs to uploadTimes.
type uploadAges struct{ sync.Map }

type uploadTimes struct{ started, touched time.Time }

var (
	listedUpload = regexp.MustCompile(`(?s)(<UploadId>([^<]*)</UploadId>.*?<Initiated>)[^<]*`)
	firstPart    = regexp.MustCompile(`(<PartNumber>1</PartNumber><LastModified>)[^<]*`)
)

func (a *uploadAges) rewrite(call *Call) {
	query := call.Request.URL.Query()
	switch call.Operation() {
	case "ListMultipartUploads":
		reply := call.Forward()
		reply.Body = listedUpload.ReplaceAllFunc(reply.Body, func(entry []byte) []byte {
			times, ok := a.times(string(listedUpload.FindSubmatch(entry)[2]))
			if !ok {
				return entry
			}
			return listedUpload.ReplaceAll(entry, replacement(times.started))
		})
	case "ListParts":
		if times, ok := a.times(query.Get("uploadId")); ok {
			reply := call.Forward()
			reply.Body = firstPart.ReplaceAll(reply.Body, replacement(times.touched))
		}
	}
}

func (a *uploadAges) times(id string) (uploadTimes, bool) {
	stored, _ := a.Load(id)
	times, ok := stored.(uploadTimes)
	return times, ok
}

func replacement(moment time.Time) []byte {
	return []byte("${1}" + moment.UTC().Format("2006-01-02T15:04:05.000Z"))
}
