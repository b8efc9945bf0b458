//go:build !linux

package store

import "errors"

// openAtOnce needs a system call that only Linux has.
func openAtOnce(int, string, uint64) (int, error) { return 0, errors.ErrUnsupported }
