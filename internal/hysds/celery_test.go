package hysds

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const celerySample = `import ssl
"""Settings.
DATASET_ALIAS = "in a docstring"
"""
broker_url = "amqps://ops:hunter2#(@rabbit:5671/"  # it's a comment
limits = {
    'AWS_REGION': "in a dictionary",
}
GRQ_AWS_ES = False
GRQ_ES_URL = "http://superseded:9200"
GRQ_ES_URL = [
    "https://one:9200",  # the first
    # "https://retired:9200",
    'https://two' ":9200",
]
DATASET_ALIAS=\
    """grq"""
AWS_REGION = ""
WEBDAV_URL = None
OTHER = GRQ_ES_URL`

func TestCeleryConfigLiterals(t *testing.T) {
	for _, text := range []string{celerySample, "\uFEFF" + strings.ReplaceAll(celerySample, "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "celeryconfig.py")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		config, err := ReadCeleryConfig(path)
		require.NoError(t, err)
		for name, want := range map[string]string{
			"GRQ_ES_URL": "https://one:9200 https://two:9200", "GRQ_AWS_ES": "false", "DATASET_ALIAS": "grq", "AWS_REGION": "", "WEBDAV_URL": "", "ABSENT": "",
		} {
			values, err := config.Values(name)
			require.NoError(t, err)
			assert.Equal(t, want, strings.Join(values, " "), name)
		}
	}
}

func TestCeleryConfigNeverGuessesAComputedValue(t *testing.T) {
	for _, statement := range []string{
		`URL = os.environ["hunter2"]`, `URL = f"http://{hunter2}"`, `URL = "http://%s" % "hunter2"`, `URL += "hunter2"`, `URL.append("hunter2")`,
		`if test: URL = "hunter2"`, `if test: a = 1; URL = "hunter2"`, "if test:\n    URL = 'hunter2'", `a, URL = 1, "hunter2"`,
		`from hunter2 import URL`, `URL = "{{ hunter2 }}"`, `URL = ["hunter2",`, `URL = "hunter2`, `URL = "hunter2\x41"`, `URL =`,
	} {
		_, err := CeleryConfig{"celeryconfig.py", splitPython("URL = 'first'\n" + statement)}.Values("URL")
		require.ErrorContains(t, err, "URL is not a plain value", statement)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzCeleryConfig(f *testing.F) {
	f.Add(celerySample)
	f.Add(`GRQ_ES_URL = ('''a''' "", )`)
	f.Fuzz(func(t *testing.T, source string) {
		values, err := CeleryConfig{"celeryconfig.py", splitPython(source)}.Values("GRQ_ES_URL")
		if err != nil || len(values) > 0 {
			require.Contains(t, source, "GRQ_ES_URL")
		}
		require.NotContains(t, values, "")
	})
}
