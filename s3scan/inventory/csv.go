package inventory

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"scrubber/s3scan"
)

// maxRowBytes is far more than a row with the longest key and access control list.
const maxRowBytes = 1 << 20

// csvColumns has the index of each field, or -1.
type csvColumns struct {
	count                                                   int
	bucket, key, size, modified, etag, latest, deleteMarker int
}

// newCSVReader takes the manifest's fileSchema, since the files have no header.
func newCSVReader(schema string) (rowReader, error) {
	names := strings.Split(schema, ",")
	index := func(name string) int {
		return slices.IndexFunc(names, func(given string) bool { return strings.EqualFold(strings.TrimSpace(given), name) })
	}
	for _, required := range []string{"Bucket", "Key", "Size", "LastModifiedDate"} {
		if index(required) < 0 {
			return nil, missingField(required)
		}
	}
	return csvColumns{
		count: len(names), bucket: index("Bucket"), key: index("Key"), size: index("Size"), modified: index("LastModifiedDate"),
		etag: index("ETag"), latest: index("IsLatest"), deleteMarker: index("IsDeleteMarker"),
	}.readGzip, nil
}

func (c csvColumns) readGzip(file *os.File, emit func(string, s3scan.Object) error) error {
	text, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("it must be gzipped CSV, as S3 writes it: %w", err)
	}
	return c.read(text, emit)
}

func (c csvColumns) read(text io.Reader, emit func(string, s3scan.Object) error) error {
	limited := &io.LimitedReader{R: text, N: maxRowBytes}
	buffered := bufio.NewReader(limited)
	if start, _ := buffered.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = buffered.Discard(len(start))
	}
	rows := csv.NewReader(buffered)
	rows.FieldsPerRecord, rows.ReuseRecord = c.count, true
	for number := 1; ; number++ {
		limited.N = maxRowBytes
		row, err := rows.Read()
		switch {
		case limited.N == 0:
			return fmt.Errorf("row %d is longer than %d bytes", number, maxRowBytes)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case c.latest >= 0 && strings.EqualFold(row[c.latest], "false"), c.deleteMarker >= 0 && strings.EqualFold(row[c.deleteMarker], "true"):
			continue
		}
		o, err := c.object(row)
		if err != nil {
			return fmt.Errorf("row %d: %w", number, err)
		}
		if err := emit(row[c.bucket], o); err != nil {
			return err
		}
	}
}

func (c csvColumns) object(row []string) (o s3scan.Object, err error) {
	if o.Key, err = s3scan.UnescapeKey(row[c.key]); err != nil {
		return o, err
	}
	if o.Size, err = strconv.ParseInt(row[c.size], 10, 64); err != nil || o.Size < 0 {
		return o, fmt.Errorf("the Size %q is not a count of bytes", row[c.size])
	}
	if o.Modified, err = time.Parse(time.RFC3339, row[c.modified]); err != nil {
		return o, fmt.Errorf("the LastModifiedDate %q does not look like 2026-01-31T23:59:59.000Z", row[c.modified])
	}
	o.Modified = o.Modified.UTC()
	if c.etag >= 0 {
		o.ETag = strings.Trim(row[c.etag], `"`)
	}
	return o, nil
}
