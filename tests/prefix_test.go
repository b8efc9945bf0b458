package tests

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExplain_IgnoresThePrefixOfTheSettings(t *testing.T) {
	t.Parallel()
	a := newHealthyArchive(t)
	explain := a.command("explain", a.bucket.URL()+"/"+slcFolder+"GOOD_00001", "--prefix", "datasets/ifg")
	assert.Contains(t, a.Expect(0, explain...).Stdout, "Verdict    backed")
}

func TestSubmit_SendsAPrefixWithoutADatasetsFile(t *testing.T) {
	t.Parallel()
	site := newMozartSite(t)
	sh := newShell(t)
	sh.Expect(0, site.args("submit", "--bucket", site.bucket.Name, "--prefix", "products/slc")...)
	jobs := site.mozart.Jobs()
	require.Len(t, jobs, 1)
	assert.JSONEq(t, `"products/slc"`, string(jobs[0].Params["prefix"]))

	for _, empty := range []string{"", "/"} {
		outcome := sh.Expect(2, site.args("submit", "--bucket", site.bucket.Name, "--prefix", empty)...)
		assert.Contains(t, outcome.Stderr, "--prefix is empty")
	}
	assert.Len(t, site.mozart.Jobs(), 1)
}
