package finding

import (
	"context"
	"errors"
	"fmt"
)

type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

// Refusef returns an error which means that a guard, a safety check, forbids the purge.
// Unlike a failed request, a refusal is not fixed by trying again.
func Refusef(format string, args ...any) error { return refusalError{fmt.Errorf(format, args...)} }

// IsRefusal reports whether err is, or wraps, an error from Refusef.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[refusalError](err)
	return ok
}

// Record stores err in the plan: as an interruption if ctx has ended, as a refusal if IsRefusal(err),
// and otherwise as a failure. It does nothing if err is nil.
func (p *Plan) Record(ctx context.Context, err error) {
	switch {
	case err == nil:
	case ctx.Err() != nil:
		p.Interrupted = true
	case IsRefusal(err):
		p.Refusals = append(p.Refusals, err.Error())
	case p.Failure == "":
		p.Failure = err.Error()
	default:
		p.Failure += "; " + err.Error()
	}
}
