//go:build services

package tests

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
	"scrubber/internal/testenv/tables"
)

func TestAggregate_EqualsPandasAndGeopandas(t *testing.T) {
	program, err := binary()
	require.NoError(t, err)
	recipes, registry := tables.WriteRecipes(t, t.TempDir())
	for _, command := range []string{"Partitions", "Files", "Rows"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			check := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/aggregate_crosscheck.py", program, recipes, registry, command)
			check.Env = testenv.Environ(t.TempDir())
			output, err := check.CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
	}
}
