package inventory_test

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
	"scrubber/s3scan"
	"scrubber/s3scan/inventory"
)

const (
	csvSchema    = "Bucket, Key, VersionId, IsLatest, IsDeleteMarker, Size, LastModifiedDate, ETag"
	manifestPath = "archive/daily/2026-03-01T01-00Z/manifest.json"
	checksumPath = "archive/daily/2026-03-01T01-00Z/manifest.checksum"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// version is a row of a versioned inventory.
type version struct {
	s3scan.Object
	old, marker bool
}

func sampleVersions(n int) (rows []version, current []s3scan.Object) {
	for i := range n {
		key := fmt.Sprintf("%c/%05d a+b%%2F,\"é\n", 'a'+i%3, i)
		row := version{s3scan.Object{Key: key, Size: int64(i), Modified: time.UnixMilli(1.7e12 + int64(i)).UTC(), ETag: fmt.Sprint("e", i)}, i%7 == 1, i%11 == 2}
		rows = append(rows, row)
		if !row.old && !row.marker {
			current = append(current, row.Object)
		}
	}
	return rows, sortedByKey(current)
}

func sortedByKey(objects []s3scan.Object) []s3scan.Object {
	slices.SortFunc(objects, func(a, b s3scan.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects
}

func gzipped(text string) []byte {
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, _ = zipper.Write([]byte(text))
	_ = zipper.Close()
	return out.Bytes()
}

func csvText(rows []version) string {
	var text strings.Builder
	for _, row := range rows {
		size := fmt.Sprint(row.Size)
		if row.marker {
			size = ""
		}
		fmt.Fprintf(&text, `"archive","%s","v","%t","%t","%s","%s","%s"`+"\n",
			url.QueryEscape(row.Key), !row.old, row.marker, size, row.Modified.Format("2006-01-02T15:04:05.000Z"), row.ETag)
	}
	return text.String()
}

// parquetFile has small pages, so that one batch of values spans several.
func parquetFile(t *testing.T, rows []version) []byte {
	required := parquet.Repetitions.Required
	optional := parquet.Repetitions.Optional
	root := schema.MustGroup(schema.NewGroupNode("s3.inventory", required, schema.FieldList{
		schema.NewByteArrayNode("bucket", required, -1), schema.NewByteArrayNode("key", required, -1),
		schema.NewBooleanNode("is_latest", optional, -1), schema.NewBooleanNode("is_delete_marker", optional, -1), schema.NewInt64Node("size", optional, -1),
		schema.MustPrimitive(schema.NewPrimitiveNodeLogical("last_modified_date", optional, schema.NewTimestampLogicalType(true, schema.TimeUnitMillis), parquet.Types.Int64, 0, -1)),
		schema.NewByteArrayNode("e_tag", optional, -1),
	}, -1))
	var out bytes.Buffer
	writer := file.NewParquetWriter(&out, root, file.WithWriterProps(parquet.NewWriterProperties(
		parquet.WithDataPageSize(500), parquet.WithDictionaryDefault(false), parquet.WithCompression(compress.Codecs.Snappy))))
	for chunk := range slices.Chunk(rows, 1500) {
		group, err := writer.AppendBufferedRowGroupChecked()
		require.NoError(t, err)
		for _, row := range chunk {
			put(t, group, 0, parquet.ByteArray("archive"), true)
			put(t, group, 1, parquet.ByteArray(row.Key), true)
			put(t, group, 2, !row.old, true)
			put(t, group, 3, row.marker, true)
			put(t, group, 4, row.Size, !row.marker)
			put(t, group, 5, row.Modified.UnixMilli(), true)
			put(t, group, 6, parquet.ByteArray(row.ETag), !row.marker)
		}
	}
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func put[T any](t *testing.T, group file.BufferedRowGroupWriter, index int, value T, present bool) {
	column, err := group.Column(index)
	require.NoError(t, err)
	values := []T{value}
	levels := []int16{1}
	if !present {
		values = []T{}
		levels = []int16{0}
	}
	_, err = column.(interface {
		WriteBatch([]T, []int16, []int16) (int64, error)
	}).WriteBatch(values, levels, nil)
	require.NoError(t, err)
}

// report is the files of an inventory, by key.
type report map[string][]byte

func newReport(format string, data ...[]byte) report {
	r := report{}
	files := []map[string]string{}
	for i, body := range data {
		key := fmt.Sprint("archive/daily/data/", i)
		r[key] = body
		files = append(files, map[string]string{"key": key, "MD5checksum": fmt.Sprintf("%x", md5.Sum(body))})
	}
	listed, _ := json.Marshal(files)
	r[manifestPath] = fmt.Appendf(nil, `{"sourceBucket": "archive", "creationTimestamp": "1772326800000", "fileFormat": %q, "fileSchema": %q, "files": %s}`, format, csvSchema, listed)
	return r.edit("", "")
}

// edit changes the manifest and its checksum.
func (r report) edit(old, replacement string) report {
	r[manifestPath] = bytes.Replace(r[manifestPath], []byte(old), []byte(replacement), 1)
	return r.with(checksumPath, fmt.Appendf(nil, "%x\n", md5.Sum(r[manifestPath])))
}

// with replaces a file or, given nil, removes it.
func (r report) with(key string, body []byte) report {
	r[key] = body
	if body == nil {
		delete(r, key)
	}
	return r
}

func (r report) save(t *testing.T) string {
	dir := t.TempDir()
	for key, body := range r {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, key), body, 0o644))
	}
	return filepath.Join(dir, manifestPath)
}

func readInventory(t *testing.T, endpoint, location string, ranges ...s3scan.Range) (objects []s3scan.Object, err error) {
	inventory, err := inventory.Open(t.Context(), s3scan.Connection{Endpoint: endpoint}, location, "archive")
	if err != nil {
		return nil, err
	}
	err = inventory.List(t.Context(), ranges, func(page []s3scan.Object) error {
		objects = append(objects, page...)
		return nil
	})
	return sortedByKey(objects), err
}

func TestInventory_ListsCurrentObjectsInRange(t *testing.T) {
	rows, current := sampleVersions(5000)
	ranges := []s3scan.Range{{Prefix: "a/"}, {After: "a/03", Until: "b/02"}}
	inRange := slices.DeleteFunc(slices.Clone(current), func(o s3scan.Object) bool { return o.Key > "b/02" })
	for name, r := range map[string]report{
		"CSV":     newReport("CSV", gzipped(csvText(rows[:4000])), gzipped(""), gzipped(csvText(rows[4000:]))),
		"Parquet": newReport("Parquet", parquetFile(t, rows[:4000]), parquetFile(t, nil), parquetFile(t, rows[4000:])),
	} {
		t.Run(name, func(t *testing.T) {
			local := r.save(t)
			bucket := testenv.NewBucket(t)
			for key, body := range r {
				bucket.Put(key, string(body), 0)
			}
			for _, location := range []string{local, filepath.Dir(local), bucket.URL() + "/" + manifestPath} {
				objects, err := readInventory(t, bucket.Endpoint, location, s3scan.Range{})
				require.NoError(t, err)
				require.Equal(t, current, objects)
				objects, err = readInventory(t, bucket.Endpoint, location, ranges...)
				require.NoError(t, err)
				require.Equal(t, inRange, objects)
			}
		})
	}
}

func TestInventory_AcceptsBOMAndCRLF(t *testing.T) {
	rows, current := sampleVersions(20)
	r := newReport("csv", gzipped("\uFEFF"+strings.ReplaceAll(csvText(rows), "\n", "\r\n\r\n"))).edit("{", "\uFEFF{\r\n")
	r.with(checksumPath, fmt.Appendf(nil, "\uFEFF%X  manifest.json\r\n", md5.Sum(r[manifestPath])))
	objects, err := readInventory(t, "", r.save(t), s3scan.Range{})
	require.NoError(t, err)
	assert.Equal(t, current, objects)
}

func TestInventory_ReportsItsAgeAndStopsAtTheVisitorsError(t *testing.T) {
	rows, _ := sampleVersions(3000)
	data := gzipped(csvText(rows))
	inventory, err := inventory.Open(t.Context(), s3scan.Connection{}, newReport("CSV", data, data, data).save(t), "archive")
	require.NoError(t, err)
	assert.Equal(t, time.Date(2026, 3, 1, 1, 0, 0, 0, time.UTC), inventory.Created)
	stop := errors.New("stop")
	visits := 0
	require.ErrorIs(t, inventory.List(t.Context(), []s3scan.Range{{}}, func([]s3scan.Object) error { visits++; return stop }), stop)
	assert.Equal(t, 1, visits)
}

func TestInventory_RejectsDamagedOrUnsuitableFiles(t *testing.T) {
	rows, _ := sampleVersions(20)
	text := csvText(rows)
	good := func() report { return newReport("CSV", gzipped(text), gzipped("")) }
	changed := func(old, replacement string) report {
		return newReport("CSV", gzipped(strings.Replace(text, old, replacement, 1)))
	}
	for want, r := range map[string]report{
		"read the manifest":                good().with(manifestPath, nil),
		"once the inventory is complete":   good().with(checksumPath, nil),
		"does not match manifest.checksum": good().with(checksumPath, []byte("0123")),
		"does not match the manifest's":    good().with("archive/daily/data/0", gzipped(csvText(rows[1:]))),
		"copy it to":                       good().with("archive/daily/data/0", nil),
		`describes bucket "other"`:         good().edit(`"archive"`, `"other"`),
		"format to CSV or Parquet":         good().edit("CSV", "ORC"),
		"not an S3 Inventory manifest":     good().edit(`"files"`, `"rows"`),
		"must be named once":               good().edit("data/1", "data/0"),
		"LastModifiedDate is missing":      good().edit("LastModifiedDate", "StorageClass"),
		"must be Parquet":                  good().edit("CSV", "Parquet"),
		"must be gzipped":                  newReport("CSV", []byte(text)),
		"unexpected EOF":                   newReport("CSV", gzipped(text)[:60]),
		`object of bucket "other"`:         changed("archive", "other"),
		"wrong number of fields":           changed(`"v",`, ""),
		"row 1: the Size":                  changed(`"0"`, `""`),
		"row 1: the LastModifiedDate":      changed("2023-", "23/"),
		"invalid URL escape":               changed("%2F", "%zz"),
		"row 1 is longer":                  changed("a%2F", strings.Repeat("a", 2<<20)),
	} {
		objects, err := readInventory(t, "", r.save(t), s3scan.Range{})
		assert.ErrorContains(t, err, want)
		assert.Empty(t, objects, want)
	}
}

func FuzzInventory(f *testing.F) {
	rows, _ := sampleVersions(3)
	f.Add(csvText(rows), "", "")
	f.Add("archive,k,,,,1,2026-01-01T00:00:00Z,\n", "ETag", "Owner")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		objects, err := readInventory(t, "", newReport("CSV", gzipped(text)).edit(old, replacement).save(t), s3scan.Range{})
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(objects), strings.Count(text, "\n")+1)
		for _, o := range objects {
			require.NotEmpty(t, o.Key)
			require.GreaterOrEqual(t, o.Size, int64(0))
		}
	})
}
