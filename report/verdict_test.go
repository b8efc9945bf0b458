package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"scrubber/finding"
)

func TestVerdictOnRewrites(t *testing.T) {
	for want, actions := range map[string][]finding.Action{
		"Rewrote the manifests of 2 tables.":                                                      {finding.Rewritten, finding.Rewritten},
		"The manifests of 1 table would be rewritten.":                                            {finding.WouldRewrite},
		"Dry run: 1 finding (0 B) would be deleted. The manifests of 1 table would be rewritten.": {finding.WouldDelete, finding.WouldRewrite},
	} {
		plan := &finding.Plan{Kind: finding.Iceberg}
		for _, action := range actions {
			plan.Findings = append(plan.Findings, finding.Finding{Action: action})
		}
		assert.Equal(t, want, newStats(viewsOf([]*finding.Plan{plan})).verdict())
	}
}
