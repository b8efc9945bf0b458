package iceberg

import (
	"context"
	"errors"
	"fmt"

	"scrubber/finding"
)

// refusal is an error in the table itself. Unlike a failed request, it will be the same on the next run.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, arguments ...any) error {
	return refusal{fmt.Errorf(format, arguments...)}
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

func damaged(location string, cause error) error {
	return refusef("%s cannot be read (%w), so the table's files are unknown: restore it, or expire the snapshots that need it", location, cause)
}

// record puts an error, if there is one, into the plan.
func record(ctx context.Context, plan *finding.Plan, name Name, err error) {
	switch {
	case err == nil:
	case ctx.Err() != nil:
		plan.Interrupted = true
	case isRefusal(err):
		plan.Refusals = append(plan.Refusals, fmt.Sprintf("%s: %v", name, err))
	default:
		plan.Failure = fmt.Sprintf("%s: %v", name, err)
	}
}
