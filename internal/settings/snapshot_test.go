package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

func TestSnapshot_DetectsEveryTruncation(t *testing.T) {
	testenv.Isolate(t)
	for _, text := range []string{
		"auto-purge: true\nbucket: a\nmin-age: 2d12h\nprefix: datasets/slc\nexclude:\n  - keep_*\n  - pinned\n",
		"auto-purge: true\r\niceberg:\r\n  exclude: [a, b]\r\nexclude: |\r\n  one\r\n  two\r\ngrq-index: grq,grq_*",
		"auto-purge: true\ndatasets: layout.json.new\ndataset-type: slc\n...\n",
	} {
		whole, err := settingsFrom(t, text)
		require.NoError(t, err)
		for length := range len(text) {
			cut := New()
			cut.raw.configFile = whole.File()
			if cut.loadYAML([]byte(text[:length])) == nil && cut.Snapshot().CheckNotTruncated(whole.Snapshot()) == nil {
				assert.Equal(t, whole.Config().Datasets, cut.Config().Datasets, "%q", text[:length])
				assert.Equal(t, whole.Config().Iceberg, cut.Config().Iceberg, "%q", text[:length])
			}
		}
	}
}

func TestSnapshot_TellsEditsFromTruncation(t *testing.T) {
	testenv.Isolate(t)
	for _, edit := range []struct{ before, after, loss string }{
		{"bucket: a\nauto-purge: true\n", "bucket: a\n", ""},
		{"auto-purge: false", "auto-purge: true", ""},
		{"max-delete: 500\n", "Max_Delete: 50\n", ""},
		{"dataset-type: [a, b]\n", "dataset-type: [a]\n", ""},
		{"exclude:\n- a\n- b\nbucket: a\n", "exclude:\n- a\nbucket: a\n", ""},
		{"bucket: a\nexclude: b\n", "bucket: a\n...\r\n\r\n", ""},
		{"bucket: a\nexclude: b\n", "bucket: c\nexclude:\n", "lost exclude"},
		{"exclude:\n- a\n- b\n", "exclude:\n- new\n- a\n", "an item of exclude"},
		{"bucket: a\n...\n", "bucket: a\nauto-purge: true\n", "its last line"},
	} {
		before, err := settingsFrom(t, edit.before)
		require.NoError(t, err)
		after, err := settingsFrom(t, edit.after)
		require.NoError(t, err)
		if err := after.Snapshot().CheckNotTruncated(before.Snapshot()); edit.loss == "" {
			assert.NoError(t, err, edit)
		} else {
			assert.ErrorContains(t, err, edit.loss, edit)
		}
	}
}
