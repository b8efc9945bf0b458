package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemo_ShowsEveryClassAndTouchesNothingElse(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	a.abandon(longAgo, slcFolder+"THE_USERS_OWN")
	a.Env = []string{"SCRUBBER_BUCKET=" + a.bucket.Name, "SCRUBBER_GRQ_URL=" + a.grqURL, "SCRUBBER_GRQ_INDEX=" + a.grq.Indices, "SCRUBBER_S3_ENDPOINT=" + a.s3URL}
	everything := a.bucket.Keys()

	output := a.Expect(0, "demo").Stdout
	for _, row := range []string{
		"abandoned +would_delete", "abandoned +deleted", "unindexed +review", "unindexed +blocked", "stale-upload +deleted",
		`(?s)Left for review.*\$ scrubber apply \S+-slc .*--auto-purge.*unindexed +deleted`,
		"damaged +kept", "in-flight +kept", "missing +kept", "unrecognized +kept", `(?s)Tosca finds.*orphaned_datasets_report-\d+-slc`,
	} {
		assert.Regexp(t, row, output)
	}
	pages, err := filepath.Glob(filepath.Join(a.Dir, "*-slc", "*.html"))
	require.NoError(t, err)
	assert.Len(t, pages, 1)
	assert.Equal(t, everything, a.bucket.Keys())
}

func TestDemo_ServesCommandsThatWork(t *testing.T) {
	t.Parallel()
	demo := newShell(t).Start("demo", "--serve")
	require.Eventually(t, func() bool { return strings.Contains(demo.Stdout.String(), "Ctrl-C") }, waitLimit, 20*time.Millisecond)
	_, offer, _ := strings.Cut(demo.Stdout.String(), "  export ")
	lines := strings.Split(strings.Split(offer, "\n\n")[0], "\n")
	require.Greater(t, len(lines), 4)

	user := newShell(t)
	latest := ""
	user.Env = strings.Fields(lines[0])
	for _, line := range lines[1:] {
		output := user.Expect(0, strings.Fields(strings.Replace(line, "REPORT_DIR", latest, 1))[1:]...).Stdout
		if written := regexp.MustCompile(`orphaned_datasets_report-\d+-slc`).FindAllString(output, -1); written != nil {
			latest = slices.Max(written)
		}
		if strings.Contains(line, "restore") {
			assert.Contains(t, output, "Restored 3 of 4")
		}
	}
	demo.Signal(os.Interrupt)
	assert.Equal(t, 0, demo.Wait().Code)
}
