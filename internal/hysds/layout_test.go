package hysds

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func entryAt(location, pattern string) Entry {
	return Entry{IPath: "x::data/thing", Type: "thing", Level: "l1", MatchPattern: pattern, Publish: Destination{Location: location}}
}

// datasetOf returns the dataset folder that a key lies in, or "".
func datasetOf(layout *Layout, key string) string {
	if match := layout.Match(key[:strings.LastIndexByte(key, '/')+1]); match.Location != nil {
		return match.Folder
	}
	return ""
}

func TestLayout_FindsTheBucketInEverySpelling(t *testing.T) {
	for location, ours := range map[string]bool{
		"s3://s3-us-west-2.amazonaws.com:80/arch/p/{id}":  true,
		"s3s://s3.us-west-2.amazonaws.com/arch/p/{id}/":   true,
		"s3://minio-service:9000/arch/p/{id}":             true,
		"s3://minio-service/arch/p/{id}":                  true,
		"s3://10.0.0.5/arch/p/{id}":                       true,
		"s3://host:${PORT}/arch/p/{id}":                   true,
		"s3://arch/p/{id}":                                true,
		"s3://arch.s3.amazonaws.com/p/{id}":               true,
		"s3://{{ENDPOINT}}:80/{{BUCKET}}/p/{id}":          true,
		"s3://{{HOST}}/{{BUCKET}}/p/{id}":                 true,
		"s3://{{BUCKET}}/p/{id}":                          true,
		"s3://{{ENDPOINT}}:80/{{VENUE}}rch/p/{id}":        true,
		"s3://{{ENDPOINT}}:80/{{VENUE}}-triage/p/{id}":    false,
		"s3://s3-us-west-2.amazonaws.com:80/arch2/p/{id}": false,
		"s3://other/p/{id}":                               false,
		"davs://dav.example.com/arch/p/{id}":              false,
		"":                                                false,
	} {
		layout := NewLayout([]Entry{entryAt(location, `/(?P<id>A_.+)$`)}, "arch")
		assert.Empty(t, layout.InvalidEntries, location)
		assert.Equal(t, ours, datasetOf(layout, "p/A_1/sub/f") == "p/A_1", location)
	}
}

func TestLayout_Shapes(t *testing.T) {
	for _, c := range []struct {
		template, pattern string
		matching          []string
		rejected          []string
	}{
		{"{id}", `/(?P<id>triaged-.*)$`, []string{"triaged-1"}, []string{"other", "x/triaged-1"}},
		{"d/{type}/{level}/{version}/{id}", `/(?P<id>A_.+)$`, []string{"d/thing/l1/v1/A_1"}, []string{"d/other/l1/v1/A_1", "d/thing/l1/v1/B_A_1"}},
		{"d/{level}/{id}", `(?P<id>A_(?P<level>L\d))$`, []string{"d/L2/A_L2"}, []string{"d/l1/A_L2", "d/L2/A_L22"}},
		{"in/{id}", `/incoming-(?P<year>\d{4})-(?P<id>.*)$`, []string{"in/tail"}, nil},
		{"d/20{year}/S_{a}-{b}", `/S_(?P<a>x|y)-(?P<b>\d+)-(?P<year>\d\d)$`, []string{"d/2015/S_y-7"}, []string{"d/1915/S_y-7", "d/2015/S_z-7", "d/2015/S_x"}},
		{"d/${agg}/${sub}", `/(?P<agg>o_.*?)/(?P<sub>o_.*_\d+)$`, []string{"d/o_a/o_a_1", "d/$o_a/$o_a_1"}, []string{"d/o_a/o_a"}},
		{"d/{met[Year]}/{dataset[label]}/{hostname}/{id}", `(?i)/(?P<id>a_\w+)$`, []string{"d/2020/x/h/A_1"}, []string{"d/2020/x/h/A_é", "d//x/h/A_1"}},
		{"d/{id}/data", `/(?P<id>A_.+)$`, []string{"d/A_1/data"}, []string{"d/A_1/other"}},
	} {
		layout := NewLayout([]Entry{entryAt("s3://e:80/b/"+c.template, c.pattern)}, "b")
		require.Empty(t, layout.InvalidEntries, c.template)
		for _, folder := range c.matching {
			assert.Equal(t, folder, datasetOf(layout, folder+"/A_2/file"), c.template)
		}
		for _, folder := range c.rejected {
			assert.Empty(t, datasetOf(layout, folder+"/file"), "%s: %s", c.template, folder)
		}
	}
}

func TestLayout_TheAlternativePatternAddsGroups(t *testing.T) {
	entry := entryAt("s3://b/d/{year}/{name}", `/(?P<name>ALOS\d)$`)
	entry.AltMatchPattern = `(?P<name>ALOS\d)_(?P<year>\d{4})\.context\.json$`
	assert.Equal(t, "d/2020/ALOS2", datasetOf(NewLayout([]Entry{entry}, "b"), "d/2020/ALOS2/f"))
}

func TestLayout_Nesting(t *testing.T) {
	root := entryAt("s3://b/{id}", `/(?P<id>.+)$`)
	outer := entryAt("s3://b/p/{id}", `/(?P<id>.+)$`)
	root.Browse.Location = "s3://b/browse/{version}/{id}"
	first := entryAt("s3://b/p/RTC/{id}", `/(?P<id>R_\d)$`)
	second := entryAt("s3://b/p/RTC/{id}", `/(?P<id>S_\d)$`)
	second.Type = "static"
	layout := NewLayout([]Entry{root, outer, first, second, entryAt("s3://b/p/{version}/{id}", `/(?P<id>DEEP)$`)}, "b")
	for key, folder := range map[string]string{
		"job/f": "job", "p/X/f": "p/X", "p/RTC_STATIC/f": "p/RTC_STATIC", "p/RTC/R_1/f": "p/RTC/R_1", "p/X/DEEP/f": "p/X/DEEP",
		"p/f": "", "p/RTC/f": "", "p/RTC/odd/f": "", "browse/f": "", "browse/v1/job/f": "",
	} {
		assert.Equal(t, folder, datasetOf(layout, key), key)
	}
	assert.Equal(t, "static", layout.Match("p/RTC/S_1/").Type())
	assert.Equal(t, "p/RTC/odd", layout.Match("p/RTC/odd/a/b/").Folder)
}

func TestLayout_VersionMustMatchDocumentUnlessItIsAGroup(t *testing.T) {
	for pattern, inDocument := range map[string]bool{`/(?P<id>.+)$`: true, `/(?P<id>A_(?P<version>\d))$`: false} {
		version, mustMatchDocument := NewLayout([]Entry{entryAt("s3://b/v{version}/{id}", pattern)}, "b").Match("v7/A_7/").Version()
		assert.Equal(t, "7", version)
		assert.Equal(t, inDocument, mustMatchDocument)
	}
}

func TestLayout_AnInvalidEntryProtectsItsPrefix(t *testing.T) {
	for _, c := range [][2]string{
		{"p/odd/{id}", `/(?P<id>(?<=a)b)$`}, {"p/odd/{id}", `/(?P<id>a{,3})$`}, {"p/odd/{id}", `/(?P<id>[[:alnum:]]+)$`},
		{"p/odd/{id}", `/(?P<id>a)(?P<id>b)$`}, {"p/odd/{id}", ""}, {"p/odd/{name}", `/(?P<id>.+)$`},
		{"p/odd/x{id:>5}", `/(?P<id>.+)$`}, {"p/odd/{{VENUE}}/{id}", `/(?P<id>.+)$`}, {"p/odd", `/(?P<id>.+)$`},
	} {
		layout := NewLayout([]Entry{entryAt("s3://b/p/{id}", `/(?P<id>.+)$`), entryAt("s3://b/"+c[0], c[1])}, "b")
		invalid, found := layout.InvalidEntryFor("p/odd/x/f")
		require.True(t, found, c)
		assert.Contains(t, invalid.String(), "entry 2 (x::data/thing)")
		assert.Empty(t, datasetOf(layout, "p/odd/x/f"), c)
		_, found = layout.InvalidEntryFor("p/odd2/f")
		assert.False(t, found, c)
	}
}

func TestReadDatasets(t *testing.T) {
	read := func(text string) ([]Entry, error) {
		path := filepath.Join(t.TempDir(), "datasets.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return ReadDatasets(path)
	}
	const entry = `{"type": "t", "match_pattern": "/(?P<id>\\d{4})$", "alt_match_pattern": null,
		"publish": {"s3-secret-key": "hunter2", "location": "s3://key:hun/ter2@{{ HOST | default("x") }}:80/b/p/{id}"},
		"browse": {"location": "davs://ops:hunter2@dav/{id}", "urls": ["https://ops:hunter2@dav/{id}"]}}`
	for _, text := range []string{`{"datasets": [` + entry + `, {"type": "state-config"}]}`, "\uFEFF\r\n[" + entry + "]\r\n"} {
		entries, err := read(text)
		require.NoError(t, err)
		assert.Equal(t, "p/2020", datasetOf(NewLayout(entries, "b"), "p/2020/f"))
		kept, err := json.Marshal(entries)
		require.NoError(t, err)
		assert.NotContains(t, string(kept), "ter2")
	}

	entries, err := read(`[{"type": 7, "match_pattern": "x", "publish": {"location": "s3://b/p/{id}"}}]`)
	require.NoError(t, err)
	assert.Contains(t, NewLayout(entries, "b").InvalidEntries[0].Cause, "type cannot be a JSON number")
	for text, cause := range map[string]string{"{\n\n,}": "line 3", "": "line 1", `{"version": "v1"}`: "plural", `[{"publish": "s3://b/p"}]`: "entry 1"} {
		_, err := read(text)
		assert.ErrorContains(t, err, "datasets.json")
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("s3://e:80/b/d/{type}/${version}/20{year}/{id}", `/(?P<id>A_(?P<year>\d\d))$`, "d/thing/v1/2015/A_15/x/")
	f.Add("s3://b/{met[a]}{id}", `(?P<id>.*)`, "a/b/")
	f.Fuzz(func(t *testing.T, location, pattern, dir string) {
		layout := NewLayout([]Entry{entryAt(location, pattern)}, "b")
		dir += "/"
		match := layout.Match(dir)
		require.True(t, strings.HasPrefix(dir, match.Folder))
		if match.Location == nil {
			return
		}
		require.Equal(t, match, layout.Match(match.Folder+"/"))
		version, _ := match.Version()
		require.True(t, strings.HasPrefix(match.Folder, match.Location.Prefix(match.Type(), version)))
	})
}

func FuzzDatasets(f *testing.F) {
	f.Add(`{"datasets": [{"type": "t", "match_pattern": "(?P<id>.+)", "publish": {"location": "s3://{{ B }}/{id}"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseDatasets([]byte(text))
		if err != nil {
			return
		}
		// apply rebuilds the layout from the entries in the plan file.
		stored, err := json.Marshal(entries)
		require.NoError(t, err)
		var again []Entry
		require.NoError(t, json.Unmarshal(stored, &again))
		require.Equal(t, NewLayout(entries, "b").InvalidEntries, NewLayout(again, "b").InvalidEntries)
	})
}

func TestLayout_DoesNotFillVariablesInsideAType(t *testing.T) {
	entry := entryAt("s3://arch/p/{type}/{id}", `/(?P<id>A_.+)$`)
	entry.Type = "thing-{level}"
	for range 50 { // The order of a map must not matter.
		layout := NewLayout([]Entry{entry}, "arch")
		require.Len(t, layout.InvalidEntries, 1)
		require.Empty(t, datasetOf(layout, "p/thing-l1/A_1/f"))
	}
}
