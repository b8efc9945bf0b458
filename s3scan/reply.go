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
	// truncated is set if more keys may follow, and token, if any, leads to them.
	truncated bool
	token     string
	fromMinIO bool
}

var (
	replyFields  = []string{"Contents", "IsTruncated", "NextContinuationToken", "EncodingType", "KeyCount", "CommonPrefixes"}
	objectFields = []string{"Key", "LastModified", "ETag", "Size"}
)

// A reply with more than fewKeys is most likely a full page.
const fewKeys = 32

type replyDecoder struct {
	xmlReader
	// texts holds the keys and ETags of many objects, to spare two allocations for each object.
	texts strings.Builder
}

var windows = sync.Pool{New: func() any { return new(window) }}

func decodeReply(body io.Reader) (reply, error) {
	d := replyDecoder{xmlReader: xmlReader{source: body, window: windows.Get().(*window)}}
	defer windows.Put(d.window)
	var r reply
	var truncated, encoding string
	var announced int64

	root := d.root()
	if name := string(root.name); name != "ListBucketResult" && name != "ListBucketV2Result" {
		d.fail("it is a %q, not a listing", name)
	}
	for e, ok := d.child(root); ok; e, ok = d.child(root) {
		switch string(e.name) {
		case "Contents":
			if len(r.objects) == fewKeys {
				r.objects = slices.Grow(r.objects, pageSize-fewKeys)
			}
			r.objects = append(r.objects, d.object(e))
		case "IsTruncated":
			truncated += string(d.text(e))
		case "NextContinuationToken":
			r.token = string(d.text(e))
		case "EncodingType":
			encoding = string(d.text(e))
		case "KeyCount":
			announced = d.number(e)
		default:
			d.ignore(e, replyFields)
		}
		d.refill()
	}
	d.finish()

	switch {
	case announced > int64(len(r.objects)):
		d.fail("it announces %d keys and holds %d", announced, len(r.objects))
	case truncated == "false":
		r.token = ""
	case truncated != "true":
		d.fail("it does not say whether more keys follow")
	case r.token == "":
		d.fail("it says that more keys follow but has no continuation token; the store must support ListObjectsV2")
	}
	if d.err != nil {
		return reply{}, d.err
	}
	r.truncated = truncated == "true"
	// Some stores ignore the request to encode keys.
	if encoding == "url" {
		return r, unescapeKeys(r.objects)
	}
	return r, nil
}

func (d *replyDecoder) object(contents element) Object {
	var o Object
	var keys, times, sizes int
	for e, ok := d.child(contents); ok; e, ok = d.child(contents) {
		switch string(e.name) {
		case "Key":
			o.Key = d.keep(d.text(e))
			keys++
		case "LastModified":
			if err := o.Modified.UnmarshalText(d.text(e)); err != nil {
				d.fail("LastModified: %w", err)
			}
			o.Modified = o.Modified.UTC()
			times++
		case "ETag":
			o.ETag = strings.Trim(d.keep(d.text(e)), `"`)
		case "Size":
			o.Size = d.number(e)
			sizes++
		case "StorageClass":
			if class := d.text(e); string(class) != "STANDARD" {
				o.StorageClass = string(class)
			}
		default:
			d.ignore(e, objectFields)
		}
	}
	if o.Key == "" || keys != 1 || times != 1 || sizes != 1 {
		d.fail("the entry %q needs one Key, one LastModified and one Size", o.Key)
	}
	return o
}

func (d *replyDecoder) keep(text []byte) string {
	if d.texts.Cap()-d.texts.Len() < len(text) {
		size := min(2*d.texts.Cap()+1024, 16<<10)
		d.texts.Reset()
		d.texts.Grow(size)
	}
	start := d.texts.Len()
	d.texts.Write(text)
	return d.texts.String()[start:]
}

func (d *replyDecoder) number(e element) int64 {
	text := d.text(e)
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 0 {
		d.fail("%s is %q", e.name, text)
	}
	return n
}

// ignore skips an element unless it may hide keys: a folder summary, or a known field in another letter case.
func (d *replyDecoder) ignore(e element, known []string) {
	for _, name := range known {
		if len(name) == len(e.name) && bytes.EqualFold([]byte(name), e.name) {
			d.fail("unexpected element %s", e.name)
		}
	}
	d.skip(e, 0)
}

func unescapeKeys(objects []Object) error {
	for i, o := range objects {
		key, err := UnescapeKey(o.Key)
		if err != nil {
			return err
		}
		objects[i].Key = key
	}
	return nil
}

// UnescapeKey undoes the URL encoding of a key in a listing or an inventory.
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
