package store

import "golang.org/x/sys/unix"

// openBeneath opens a path below the folder dir in one system call. It fails if the path contains a symbolic link
// or leaves the folder. Older kernels and some containers refuse the call, so callers must fall back to another
// method after any error except ENOENT.
func openBeneath(dir int, name string, flags uint64) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{
		Flags:   flags | unix.O_RDONLY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}
