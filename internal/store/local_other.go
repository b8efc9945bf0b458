//go:build !linux

package store

import "errors"

// openBeneath always fails here, because it needs a system call that only Linux has.
func openBeneath(int, string, uint64) (int, error) { return 0, errors.ErrUnsupported }
