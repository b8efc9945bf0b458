package finding_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"scrubber/finding"
)

func TestPlan_Record(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	refusal := finding.Refusef("too many: %d", 3)
	failure := errors.New("timeout")

	tests := []struct {
		name string
		ctx  context.Context
		errs []error
		want finding.Plan
	}{
		{"no error", t.Context(), []error{nil}, finding.Plan{}},
		{"no error after an interrupt", ended, []error{nil}, finding.Plan{}},
		{"failure", t.Context(), []error{failure}, finding.Plan{Failure: "timeout"}},
		{"two failures", t.Context(), []error{failure, errors.New("denied")}, finding.Plan{Failure: "timeout; denied"}},
		{"refusal", t.Context(), []error{refusal}, finding.Plan{Refusals: []string{"too many: 3"}}},
		{
			"wrapped refusal", t.Context(), []error{fmt.Errorf("table a: %w", refusal)},
			finding.Plan{Refusals: []string{"table a: too many: 3"}},
		},
		{
			"refusal and failure", t.Context(), []error{refusal, failure},
			finding.Plan{Refusals: []string{"too many: 3"}, Failure: "timeout"},
		},
		{"any error after an interrupt", ended, []error{refusal, failure}, finding.Plan{Interrupted: true}},
		{
			"another context was cancelled", t.Context(), []error{context.Canceled},
			finding.Plan{Failure: "context canceled"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var plan finding.Plan
			for _, err := range test.errs {
				plan.Record(test.ctx, err)
			}
			assert.Equal(t, test.want, plan)
		})
	}
}

func TestRefusef_WrapsItsCause(t *testing.T) {
	err := finding.Refusef("read the table: %w", fs.ErrNotExist)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.True(t, finding.IsRefusal(err))
	assert.False(t, finding.IsRefusal(fs.ErrNotExist))
}
