package settings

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

	"scrubber/internal/testenv"
	"scrubber/internal/usage"
)

func settingsFrom(t *testing.T, text string) (*Settings, error) {
	t.Helper()
	s := New()
	s.raw.configFile = filepath.Join(t.TempDir(), "scrubber.yaml")
	require.NoError(t, os.WriteFile(s.File(), []byte(text), 0o600))
	return s, s.Load()
}

func TestSettings_FlagsBeatVariablesBeatTheFile(t *testing.T) {
	testenv.Isolate(t)
	file := filepath.Join(t.TempDir(), "scrubber.yaml")
	require.NoError(t, os.WriteFile(file, []byte("bucket: file\nprefix: file\ndataset-type: [a, b]\nexclude: [file]\nauto-purge: true\ndatasets: layout.json\n"), 0o600))
	t.Setenv("SCRUBBER_CONFIG", file)
	t.Setenv("SCRUBBER_BUCKET", "variable")
	t.Setenv("SCRUBBER_PREFIX", "variable")
	t.Setenv("SCRUBBER_AUTO_PURGE", "False")
	t.Setenv("SCRUBBER_EXCLUDE", "{x,y}\nz")

	s := New()
	require.NoError(t, s.Flags.Datasets.Parse([]string{"--bucket", "flag", "--exclude", "flag"}))
	require.NoError(t, s.Load())
	assert.Equal(t, "flag", s.Config().Datasets.Buckets[0])
	assert.Equal(t, "variable", *s.Config().Datasets.Prefix)
	assert.False(t, s.AcceptStoredAutoPurge())
	assert.Equal(t, []string{"a", "b"}, s.Config().Datasets.Types)
	assert.Equal(t, []string{"flag", "{x,y}", "z", "file"}, s.raw.exclude, "protections add up")
	assert.Equal(t, filepath.Join(filepath.Dir(file), "layout.json"), s.Config().Datasets.File)
}

func TestSettings_TakesFilesAsPeopleSaveThem(t *testing.T) {
	testenv.Isolate(t)
	for _, text := range []string{
		"min-age: 3d\nauto-purge: true\ngrq-index: [a, b]\nmax-delete-share: 25%\nmax-delete-bytes: 2kB\n",
		"\uFEFF---\r\n\r\nMin_Age: 72 H\r\nAUTO-PURGE: Yes\r\ngrq_index: a,b\r\nmax-delete-share: 0.25\r\nmax-delete-bytes: 2000\r\nprefix:\r\n",
		`{"min-age": "2d24h", "auto-purge": "TRUE", "grq-index": ["a", "b"], "max-delete-share": "25 %", "max-delete-bytes": "2 KB"}`,
	} {
		s, err := settingsFrom(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, 72*time.Hour, *s.Config().Protections.MinAge)
		assert.True(t, s.AcceptStoredAutoPurge())
		assert.Equal(t, []string{"a", "b"}, s.Config().Datasets.GRQ.Indices)
		assert.Equal(t, 0.25, s.Config().Protections.MaxShare)
		assert.EqualValues(t, 2000, *s.Config().Protections.MaxBytes)
	}
}

func TestSettings_NamesWhatIsWrong(t *testing.T) {
	testenv.Isolate(t)
	for text, cause := range map[string]string{
		"bucket: a\nexclud: b\n":       `line 2: there is no setting "exclud"`,
		"compact:\n  bucket: a\n":      `"compact.bucket"`,
		"exclude: a\n---\nexclude: b":  "set twice",
		"bucket: a\n...\nexclude: b\n": "to the end",
		"iceberg:\n\tmin-age: 3d":      "no tabs",
		"min-age: 3":                   "unit",
		"min-age: -3d":                 "unit",
		"auto-purge: maybe":            "true or false",
		"prefix: [a, b]":               "one value",
		"exclude: {a,b}":               "quotes",
		"max-delete: 1,000":            "plain number",
		"max-delete-bytes: 1,5TB":      "without commas",
		"max-delete-share: NaN":        "25%",
		"max-delete-share: 1":          "100%",
		"bucket = a":                   "key: value",
		"bucket: a\n\tprefix: b\n- x:": "not valid YAML",
	} {
		_, err := settingsFrom(t, text)
		assert.ErrorAs(t, err, new(usage.Error), text)
		assert.ErrorContains(t, err, "scrubber.yaml", text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("bucket: &a b\nprefix: *a\nexclude: [x, *a]\ncompact:\n  delete: heap\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		s := New()
		if s.loadYAML([]byte(text)) != nil {
			return
		}
		for _, setting := range s.Recorded() {
			require.NotNil(t, s.lookup(setting.Name))
			require.NotContains(t, setting.Name, "password")
		}
	})
}

func TestSettings_TheCommentedExampleHasEverySetting(t *testing.T) {
	testenv.Isolate(t)
	example, err := os.ReadFile("../../docs/scrubber.yaml")
	require.NoError(t, err)
	s, err := settingsFrom(t, string(example))
	require.NoError(t, err)
	assert.NotEmpty(t, s.Config().Datasets.Buckets[0])
	assert.False(t, anyGiven(s.Flags.Cleanup) || anyGiven(s.Flags.Compact) || anyGiven(s.Flags.Iceberg) || len(s.Config().Iceberg.Tables) > 0, "it asks for no other stage")

	s, err = settingsFrom(t, regexp.MustCompile(`(?m)^# ( *[a-z0-9-]+: )`).ReplaceAllString(string(example), "$1"))
	require.NoError(t, err)
	for name, flag := range s.all() {
		forOneRun := strings.HasPrefix(name, "shard") || slices.Contains([]string{"config", "iceberg.resume", "aggregate.recipe"}, name)
		assert.True(t, flag.Changed || has(flag, secret) || forOneRun, "%s is not in the example", name)
	}
}
