package testenv

import (
	"time"

	"github.com/stretchr/testify/require"
)

// PutAt writes an object with an exact time, as the fingerprints in a stored report need.
func (b *Bucket) PutAt(key, body string, modified time.Time) {
	b.t.Helper()
	require.NoError(b.t, b.put(key, body, modified))
}
