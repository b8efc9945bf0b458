package datasets

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFlagsToTrust(t *testing.T) {
	for datasetType, flags := range map[string][]string{
		"slc": {"--unsafe-trust-grq=slc:1970-01"}, "a:b": {"--unsafe-trust-grq=a:b:1970-01"}, `a,"b`: {`--unsafe-trust-grq="a,""b:1970-01"`}, "": nil,
	} {
		assert.Equal(t, flags, flagsToTrust(datasetType, 0))
	}
}
