package s3scan

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// reply is one answer to ListObjectsV2.
type reply struct {
	objects []Object
	// truncated is set if more keys may follow.
	truncated bool
	// token, if set, is the continuation token for those keys.
	token     string
	fromMinIO bool
}

// The elements that must not be skipped, in a reply and in one of its entries.
var (
	replyFields  = []string{"Contents", "IsTruncated", "NextContinuationToken", "EncodingType", "KeyCount", "CommonPrefixes"}
	objectFields = []string{"Key", "LastModified", "ETag", "Size"}
)

// fullPageThreshold is the number of keys after which the decoder assumes a full page, and allocates room for it.
const fullPageThreshold = 32

// replyDecoder decodes the XML of one reply.
type replyDecoder struct {
	xmlReader
	// arena holds the keys and ETags of many objects, which saves two allocations for each object.
	arena strings.Builder
}

var windowPool = sync.Pool{New: func() any { return new(window) }}

// decodeReply decodes a reply. It is strict, because a misread reply could hide keys.
func decodeReply(body io.Reader) (reply, error) {
	d := replyDecoder{xmlReader: xmlReader{source: body, window: windowPool.Get().(*window)}}
	defer windowPool.Put(d.window)
	var result reply
	var truncated, encoding string
	var keyCount int64

	root := d.openRoot()
	if name := string(root.name); name != "ListBucketResult" && name != "ListBucketV2Result" {
		d.fail("it is a %q, not a listing", name)
	}
	for {
		field, ok := d.nextChild(root)
		if !ok {
			break
		}
		switch string(field.name) {
		case "Contents":
			if len(result.objects) == fullPageThreshold {
				result.objects = slices.Grow(result.objects, pageSize-fullPageThreshold)
			}
			result.objects = append(result.objects, d.decodeObject(field))
		case "IsTruncated":
			// Appending makes the value invalid if the element occurs twice.
			truncated += string(d.text(field))
		case "NextContinuationToken":
			result.token = string(d.text(field))
		case "EncodingType":
			encoding = string(d.text(field))
		case "KeyCount":
			keyCount = d.number(field)
		default:
			d.skipUnknown(field, replyFields)
		}
		d.refill()
	}
	d.expectEOF()

	switch {
	case keyCount > int64(len(result.objects)):
		d.fail("it announces %d keys and holds %d", keyCount, len(result.objects))
	case truncated == "false":
		result.token = ""
	case truncated != "true":
		d.fail("it does not say whether more keys follow")
	case result.token == "":
		d.fail("it says that more keys follow but has no continuation token; the store must support ListObjectsV2")
	}
	if d.err != nil {
		return reply{}, d.err
	}
	result.truncated = truncated == "true"
	// Some stores ignore the request to encode keys.
	if encoding == "url" {
		return result, unescapeKeys(result.objects)
	}
	return result, nil
}

func (d *replyDecoder) decodeObject(contents element) Object {
	var object Object
	var keys, times, sizes int
	for {
		field, ok := d.nextChild(contents)
		if !ok {
			break
		}
		switch string(field.name) {
		case "Key":
			object.Key = d.copyString(d.text(field))
			keys++
		case "LastModified":
			if err := object.Modified.UnmarshalText(d.text(field)); err != nil {
				d.fail("LastModified: %w", err)
			}
			object.Modified = object.Modified.UTC()
			times++
		case "ETag":
			object.ETag = strings.Trim(d.copyString(d.text(field)), `"`)
		case "Size":
			object.Size = d.number(field)
			sizes++
		case "StorageClass":
			if class := d.text(field); string(class) != "STANDARD" {
				object.StorageClass = string(class)
			}
		default:
			d.skipUnknown(field, objectFields)
		}
	}
	oneOfEach := keys == 1 && times == 1 && sizes == 1
	if object.Key == "" || !oneOfEach {
		d.fail("the entry %q needs one Key, one LastModified and one Size", object.Key)
	}
	return object
}

// copyString returns text as a string that is stored in the arena.
func (d *replyDecoder) copyString(text []byte) string {
	if d.arena.Cap()-d.arena.Len() < len(text) {
		size := min(2*d.arena.Cap()+1024, 16<<10)
		d.arena.Reset()
		d.arena.Grow(size)
	}
	start := d.arena.Len()
	d.arena.Write(text)
	return d.arena.String()[start:]
}

// number reads the content of field as an integer that is not negative.
func (d *replyDecoder) number(field element) int64 {
	text := d.text(field)
	value, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || value < 0 {
		d.fail("%s is %q", field.name, text)
	}
	return value
}

// skipUnknown skips an element. It fails if that might hide keys: if the element is CommonPrefixes,
// or a known element in another letter case.
func (d *replyDecoder) skipUnknown(field element, known []string) {
	for _, name := range known {
		if len(name) == len(field.name) && bytes.EqualFold([]byte(name), field.name) {
			d.fail("unexpected element %s", field.name)
		}
	}
	d.skip(field, 0)
}

func unescapeKeys(objects []Object) error {
	for i, object := range objects {
		key, err := UnescapeKey(object.Key)
		if err != nil {
			return err
		}
		objects[i].Key = key
	}
	return nil
}

// UnescapeKey decodes a URL-encoded key from a listing or an S3 Inventory. Most keys need no allocation.
func UnescapeKey(escaped string) (string, error) {
	if !strings.Contains(escaped, "%") && !strings.Contains(escaped, "+") {
		return escaped, nil
	}
	key, err := url.QueryUnescape(escaped)
	if err != nil {
		return "", fmt.Errorf("key %q: %w", escaped, err)
	}
	return key, nil
}
