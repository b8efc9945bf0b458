package store

import "golang.org/x/sys/unix"

// openAtOnce opens a path below a folder in one system call, unless it leads through a link or out of the folder.
// Older kernels and some containers refuse the call, so a failure other than ENOENT proves nothing.
func openAtOnce(top int, name string, flags uint64) (int, error) {
	return unix.Openat2(top, name, &unix.OpenHow{
		Flags: flags | unix.O_RDONLY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
}
