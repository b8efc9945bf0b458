package exclude

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func matcher(t *testing.T, globs ...string) *Matcher {
	t.Helper()
	compiled, err := Compile(globs, func(url string) []string { return []string{strings.TrimPrefix(url, "s3://b/")} })
	require.NoError(t, err)
	return compiled.Matcher()
}

func TestMatch(t *testing.T) {
	for _, glob := range []string{
		"X[1]", "X*", "*.h5", "f.{nc,h5}", "d", "d/v1/", "/d/*/X*", "./d/v1", "d/**", "**/v1/**", "**/f.h5", "d/v1/*/f.h5/**",
		"other, v1", "other\r\nv1\n", "s3://b/d/v*", "s3://b/", `X\[1\]`,
	} {
		m := matcher(t, glob)
		assert.True(t, m.Match("d/v1/X[1]/f.h5"), glob)
	}
	m := matcher(t, "X", "v1/X2", "d/*.h5", "{a,X2x}", "s3://b/v*", "keep")
	assert.False(t, m.Match("d/v1/X2/f.h5"))
	assert.True(t, m.Match("d/keep/f"))
	assert.False(t, m.Match("f"))
	assert.Equal(t, []string{"X", "v1/X2", "d/*.h5", "{a,X2x}", "s3://b/v*"}, m.Unused())

	_, err := Compile([]string{"a["}, nil)
	assert.ErrorContains(t, err, `"a["`)
}
