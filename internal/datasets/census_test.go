package datasets

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLimits_TheShareIsPerType(t *testing.T) {
	limits := Limits{MaxShare: 0.1}
	assert.Empty(t, limits.refusals(Totals{Types: map[string]TypeTotals{"few": {20, 20}, "a tenth": {210, 21}}}))
	assert.Len(t, limits.refusals(Totals{Types: map[string]TypeTotals{"over": {209, 21}, "huge": {1e6, 0}}}), 1)
}
