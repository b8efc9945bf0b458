package store_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"scrubber/internal/sandbox"
	"scrubber/internal/store"
)

func TestLocalListsOnlyRegularFilesAndFollowsNoLink(t *testing.T) {
	dir := t.TempDir()
	files := []sandbox.DataFile{{Key: "top"}, {Key: "dotted.gdb/bare"}, {Key: "a/b/c/d.txt"}}
	for i := range 1200 {
		files = append(files, sandbox.DataFile{Key: fmt.Sprintf("wide/%d", i)})
	}
	require.NoError(t, sandbox.WriteData(dir, files))
	for link, target := range map[string]string{"inside": "a", "outside": t.TempDir(), "a/file.txt": "../top", "a/loop": "loop"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "a", "pipe"), 0o600))
	local, err := store.OpenLocal(dir)
	require.NoError(t, err)

	listed, err := store.All(t.Context(), local, "")
	require.NoError(t, err)
	require.Len(t, listed, len(files))
	for _, object := range listed {
		single, err := local.Stat(t.Context(), object.Key)
		require.NoError(t, err)
		require.Equal(t, object, single)
	}
	for _, folder := range []string{"inside/", "inside/b/", "outside/"} {
		_, err = store.All(t.Context(), local, folder)
		assert.ErrorIs(t, err, store.ErrLink, folder)
		_, err = local.Stat(t.Context(), folder+"c/d.txt")
		assert.ErrorIs(t, err, store.ErrLink, folder)
	}
	for _, key := range []string{"a/file.txt", "a/pipe", "a/b", "top/below", "absent/file"} {
		_, err = local.Stat(t.Context(), key)
		assert.ErrorIs(t, err, fs.ErrNotExist, key)
	}
	_, err = store.All(t.Context(), local, "a/../../")
	assert.ErrorIs(t, err, fs.ErrInvalid)
	top, err := local.ListTop(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, top, 1)
	assert.Equal(t, "top", top[0].Key)
}
