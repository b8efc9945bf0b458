package fingerprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"scrubber/s3scan"
)

// The expected values in this file were computed with the code that wrote the first plan files and journals.
// If a test fails, stored reports no longer match: fix the formula, and do not update the value.

var (
	modified = time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)
	image    = s3scan.Object{Key: "products/a/a.tif", Size: 1234, Modified: modified, ETag: "9b2cf535f27731c974343645a3985328"}
	sidecar  = s3scan.Object{Key: "products/a/雪 1.json", Modified: modified.Add(time.Hour), ETag: "d41d8cd9-2"}
)

func sumOf(objects ...s3scan.Object) string {
	var sum Sum
	for _, object := range objects {
		sum.Add(object)
	}
	return sum.String()
}

func TestSum(t *testing.T) {
	assert.Equal(t, "0", sumOf())
	assert.Equal(t, "aa73379e9e8b9038", sumOf(image))
	assert.Equal(t, "1b1d9da3342f83ee", sumOf(image, sidecar))
	assert.Equal(t, "1b1d9da3342f83ee", sumOf(sidecar, image))
}

func TestUpload(t *testing.T) {
	assert.Equal(t, "19b7ca98f2e-500000", Upload(modified, 5<<20))
}

func TestFiles(t *testing.T) {
	assert.Equal(t, "2ec97634a76eead0", Files([]s3scan.Object{image, sidecar}))
}

func TestETags(t *testing.T) {
	assert.Equal(t, "9b2cf535f27731c974343645a3985328/d41d8cd9-2/", ETags([]s3scan.Object{image, sidecar}))
}

func TestPartsAndState(t *testing.T) {
	assert.Equal(t, "1234 1767323045 9b2cf535f27731c974343645a3985328", State(image))
	assert.Equal(t, "ac0b847a0ed75a7b", Parts("orphans", "db.table", State(image)))
}

func TestOnlyFilesPadsWithZeros(t *testing.T) {
	object := image
	object.Size = 27 // With this size, all three hashes start with a zero.
	assert.Equal(t, "dccfce31fc37f9b", sumOf(object))
	assert.Equal(t, "017b39fbf43ecdfe", Files([]s3scan.Object{object}))
	assert.Equal(t, "6bd64064298712", Parts(State(object)))
}
