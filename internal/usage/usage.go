// Package usage marks the errors that are mistakes in the command line or the settings.
// The program exits with code 2 for them, and has changed nothing.
package usage

import (
	"errors"
	"fmt"
)

// Error is a mistake of the user's.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Errorf returns a usage error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

// Wrap marks err as a usage error. It returns nil for nil.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return Error{err}
}

// Is reports whether err is, or wraps, a usage error.
func Is(err error) bool {
	_, ok := errors.AsType[Error](err)
	return ok
}
