package s3model

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"
)

// page is a snapshot of part of a bucket. Keys and contents are only ever appended to.
type page struct {
	keys      []byte
	contents  []content
	entries   []entry
	folders   []string
	last      []byte
	truncated bool
}

func (b *Bucket) list(prefix, delimiter, after string, limit int) page {
	b.mergeCopies(prefix)
	b.mu.RLock()
	defer b.mu.RUnlock()
	p := page{keys: b.keys, contents: b.contents}
	i, _ := b.find(max(prefix, after+"\x00"))
	end, _ := b.find(prefix + "\xff")
	if delimiter == "" {
		p.entries = make([]entry, 0, min(max(end-i, 0), limit))
	}
	for i < end {
		e := b.entries[i]
		key := b.key(e)
		isFolder := false
		i++
		if e.deleted {
			continue
		}
		if cut := bytes.Index(key[len(prefix):], []byte(delimiter)); delimiter != "" && cut >= 0 {
			key = key[:len(prefix)+cut+len(delimiter)]
			isFolder = true
			i, _ = b.find(string(key) + "\xff")
			if string(key) <= after {
				continue
			}
		}
		if len(p.entries)+len(p.folders) == limit {
			p.truncated = true
			break
		}
		p.last = key
		if isFolder {
			p.folders = append(p.folders, string(key))
		} else {
			p.entries = append(p.entries, e)
		}
	}
	return p
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// list answers ListObjects and ListObjectsV2.
func (s *Server) list(w http.ResponseWriter, query url.Values) {
	limit, err := strconv.Atoi(query.Get("max-keys"))
	if err != nil || limit < 0 || limit > maxKeys {
		limit = maxKeys
	}
	after := max(query.Get("start-after"), query.Get("marker"))
	if token, err := hex.DecodeString(query.Get("continuation-token")); err == nil && len(token) > 0 {
		after = string(token)
	}
	p := s.bucket.list(query.Get("prefix"), query.Get("delimiter"), after, limit)
	s.count(func(c *Counts) { c.Lists++ })
	time.Sleep(time.Duration(len(p.entries)+len(p.folders)) * perListedKey)

	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = p.render((*buffer)[:0], query, limit)
	w.Header().Set("Content-Type", "application/xml")
	w.Header().Set("Content-Length", strconv.Itoa(len(*buffer)))
	_, _ = w.Write(*buffer)
}

func (p page) render(out []byte, query url.Values, limit int) []byte {
	out = append(out, `<?xml version="1.0" encoding="UTF-8"?>`...)
	out = append(out, `<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">`...)
	escape := appendXML
	if query.Get("encoding-type") == "url" {
		escape = appendURL
		out = append(out, "<EncodingType>url</EncodingType>"...)
	}
	out = fmt.Appendf(out, "<Name>%s</Name><Prefix>%s</Prefix>"+
		"<KeyCount>%d</KeyCount><MaxKeys>%d</MaxKeys><IsTruncated>%t</IsTruncated>",
		Name, escape(nil, []byte(query.Get("prefix"))), len(p.entries)+len(p.folders), limit, p.truncated)
	if p.truncated && query.Get("list-type") == "2" {
		out = fmt.Appendf(out, "<NextContinuationToken>%x</NextContinuationToken>", p.last)
	} else if p.truncated {
		out = fmt.Appendf(out, "<NextMarker>%s</NextMarker>", escape(nil, p.last))
	}
	var stamp []byte
	for i, e := range p.entries {
		if i == 0 || e.modified != p.entries[i-1].modified {
			stamp = time.Unix(e.modified, 0).UTC().AppendFormat(stamp[:0], "2006-01-02T15:04:05.000Z")
		}
		out = escape(append(out, "<Contents><Key>"...), p.keys[e.keyStart:][:e.keyLength])
		out = append(append(out, "</Key><LastModified>"...), stamp...)
		out = append(append(out, "</LastModified><ETag>&quot;"...), p.contents[e.content].etag...)
		out = strconv.AppendInt(append(out, "&quot;</ETag><Size>"...), e.size, 10)
		out = append(out, "</Size><StorageClass>STANDARD</StorageClass></Contents>"...)
	}
	for _, folder := range p.folders {
		out = append(escape(append(out, "<CommonPrefixes><Prefix>"...), []byte(folder)), "</Prefix></CommonPrefixes>"...)
	}
	return append(out, "</ListBucketResult>"...)
}

func appendXML(out, key []byte) []byte {
	return append(out, html.EscapeString(string(key))...)
}

// urlEscapes escapes each byte as S3 does: like a query value, but not slashes. Plain bytes have no entry.
var urlEscapes = func() (escapes [256]string) {
	for b := range escapes {
		plain := string([]byte{byte(b)})
		if escaped := url.QueryEscape(plain); escaped != plain && b != '/' {
			escapes[b] = escaped
		}
	}
	return escapes
}()

func appendURL(out, key []byte) []byte {
	copied := 0
	for i, b := range key {
		if urlEscapes[b] != "" {
			out = append(append(out, key[copied:i]...), urlEscapes[b]...)
			copied = i + 1
		}
	}
	return append(out, key[copied:]...)
}
