package s3scan

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	entryXML = `<Contents><Key>a+b%2B&amp;&#x41;</Key><LastModified>2026-01-02T03:04:05.678Z</LastModified><ETag>&quot;e-2&#34;</ETag>` +
		`<Size>42</Size><Owner><ID>x</ID><DisplayName/></Owner><StorageClass>STANDARD</StorageClass></Contents>`
	encodedXML = `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Prefix/>` +
		`<KeyCount>1</KeyCount><IsTruncated>true</IsTruncated><NextContinuationToken>t=</NextContinuationToken>` +
		entryXML + `<EncodingType>url</EncodingType></ListBucketResult>`
	plainXML = "<ListBucketResult>\r\n  <IsTruncated>false</IsTruncated>\r\n  " + entryXML + "\r\n</ListBucketResult>\r\n"
)

func TestDecodeReply(t *testing.T) {
	object := Object{Key: "a b+&A", Size: 42, Modified: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC), ETag: "e-2"}
	got, err := decodeReply(strings.NewReader(encodedXML))
	require.NoError(t, err)
	assert.Equal(t, reply{objects: []Object{object}, truncated: true, token: "t="}, got)

	object.Key = "a+b%2B&A"
	got, err = decodeReply(strings.NewReader(plainXML))
	require.NoError(t, err)
	assert.Equal(t, reply{objects: []Object{object}}, got, "keys are unescaped only if the reply says so")
}

func TestDecodeReply_HoweverTheBytesArrive(t *testing.T) {
	long := strings.Replace(encodedXML, entryXML, strings.Repeat(entryXML, pageSize), 1)
	for _, body := range []io.Reader{strings.NewReader(long), iotest.OneByteReader(strings.NewReader(long)), iotest.DataErrReader(strings.NewReader(long))} {
		got, err := decodeReply(body)
		require.NoError(t, err)
		require.Len(t, got.objects, pageSize)
		assert.Len(t, slices.Compact(got.objects), 1)
	}
	_, err := decodeReply(io.MultiReader(strings.NewReader(long), iotest.ErrReader(io.ErrUnexpectedEOF)))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestDecodeReply_RefusesEveryCutOffReply(t *testing.T) {
	for length := range len(encodedXML) {
		_, err := decodeReply(strings.NewReader(encodedXML[:length]))
		require.Error(t, err, encodedXML[:length])
	}
}

func TestDecodeReply_RefusesDoubtfulReplies(t *testing.T) {
	for _, change := range [][2]string{
		{"ListBucketResult", "html"},
		{"<IsTruncated>true</IsTruncated>", ""},
		{"<IsTruncated>true", "<IsTruncated>maybe"},
		{"<Prefix/>", "<IsTruncated>false</IsTruncated>"},
		{">t=<", "><"},
		{"<KeyCount>1", "<KeyCount>2"},
		{"<Prefix/>", "<CommonPrefixes><Prefix>a/</Prefix></CommonPrefixes>"},
		{"<Prefix/>", strings.Repeat("<a>", 99) + strings.Repeat("</a>", 99)},
		{"Contents>", "contents>"},
		{"Contents>", "s3:Contents>"},
		{"<Size>42</Size>", ""},
		{"<Size>42", "<Size>-1"},
		{"<Size>", "<Key>b</Key><Size>"},
		{"LastModified>", "Created>"},
		{"2026-01-02T", "2026-13-02T"},
		{"%2B", "%zz"},
		{"%2B", strings.Repeat("a", 1<<20)},
		{"&amp;", "&nbsp;"},
		{"&#x41;", "&#xD800;"},
		{"</Key>", "</Name>"},
		{"</ListBucketResult>", "</ListBucketResult><Error/>"},
	} {
		_, err := decodeReply(strings.NewReader(strings.ReplaceAll(encodedXML, change[0], change[1])))
		assert.Error(t, err, change)
	}
}

// clientReplying returns a client that gets body as the reply to every request, without using the network.
func clientReplying(body []byte) *s3.Client {
	respond := func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
	}
	return s3.New(s3.Options{Region: defaultRegion, Retryer: aws.NopRetryer{}, HTTPClient: smithyhttp.ClientDoFunc(respond)})
}

func decodeWithSDK(body []byte) (*s3.ListObjectsV2Output, error) {
	return clientReplying(body).ListObjectsV2(context.Background(), &s3.ListObjectsV2Input{Bucket: new("bucket")})
}

// The SDK also checks fields that a listing does not use, so it may reject a reply that decodeReply accepts.
func FuzzDecodeReply_AgreesWithTheSDK(f *testing.F) {
	f.Add([]byte(encodedXML))
	f.Add([]byte(plainXML))
	f.Fuzz(func(t *testing.T, body []byte) {
		ours, err := decodeReply(bytes.NewReader(body))
		if err != nil {
			return
		}
		theirs, err := decodeWithSDK(body)
		if err != nil {
			require.NotContains(t, []string{encodedXML, plainXML}, string(body))
			return
		}
		want := reply{}
		if aws.ToBool(theirs.IsTruncated) {
			want.truncated = true
			want.token = aws.ToString(theirs.NextContinuationToken)
		}
		for _, o := range theirs.Contents {
			key := aws.ToString(o.Key)
			if theirs.EncodingType == "url" {
				key, err = url.QueryUnescape(key)
				require.NoError(t, err)
			}
			if o.StorageClass == "STANDARD" {
				o.StorageClass = ""
			}
			want.objects = append(want.objects, Object{
				key, aws.ToInt64(o.Size), aws.ToTime(o.LastModified).UTC(), strings.Trim(aws.ToString(o.ETag), `"`), string(o.StorageClass),
			})
		}
		require.Equal(t, want, ours)
	})
}

// BenchmarkDecodeReply compares the two decoders on a full page. The first two cases use the same SDK client,
// so both include the cost of building a request.
func BenchmarkDecodeReply(b *testing.B) {
	body := []byte("<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>false</IsTruncated>")
	for _, o := range keySpaces["dated"].objects(1, pageSize) {
		body = fmt.Appendf(body, "<Contents><Key>%s</Key><LastModified>2026-01-02T03:04:05.000Z</LastModified>"+
			"<ETag>&quot;%032x&quot;</ETag><Size>123456</Size><StorageClass>STANDARD</StorageClass></Contents>", o.Key, len(body))
	}
	body = append(body, "</ListBucketResult>"...)
	client := clientReplying(body)
	b.Run("s3scan", func(b *testing.B) {
		for b.Loop() {
			answer, err := send(b.Context(), client, "bucket", request{limit: pageSize})
			require.NoError(b, err)
			require.Len(b, answer.objects, pageSize)
		}
	})
	b.Run("SDK", func(b *testing.B) {
		for b.Loop() {
			answer, err := client.ListObjectsV2(b.Context(), &s3.ListObjectsV2Input{Bucket: new("bucket")})
			require.NoError(b, err)
			require.Len(b, answer.Contents, pageSize)
		}
	})
	b.Run("s3scan without the client", func(b *testing.B) {
		for b.Loop() {
			_, err := decodeReply(bytes.NewReader(body))
			require.NoError(b, err)
		}
	})
}
