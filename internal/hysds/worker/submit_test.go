package worker

import (
	"slices"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"scrubber/internal/config"
)

// A guard that submit took and did not send would be lifted without a word.
func TestSubmitSendsEverySettingThatIsNotLocal(t *testing.T) {
	local := []string{
		"config", "out", "json", "publish", "datasets", "s3-endpoint", "s3-profile", "mozart-url", "unsafe-skip-tls-verify",
		"grq-url", "grq-api", "grq-ca", "grq-username", "grq-password", "grq-api-key", "grq-sigv4", "grq-region",
	}
	cfg := config.New()
	var offered []string
	for _, group := range []string{config.SharedFlags, config.DatasetsFlags} {
		cfg.Flags(group).VisitAll(func(flag *pflag.Flag) { offered = append(offered, flag.Name) })
	}
	assert.ElementsMatch(t, offered, slices.Concat(submittedSettings, local))
}
