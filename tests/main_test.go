// Package tests runs the real binary end to end. By default it uses the in-memory servers of internal/sandbox,
// and with the build tag "services" it uses MinIO and OpenSearch.
//
// The fixture_*_test.go files hold the shared helpers. Every other file is named for what it tests.
package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"scrubber/internal/testenv"
)

const mainPackage = "scrubber/cmd/scrubber"

// binary builds the program on first use and returns its path.
var binary func() (string, error)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "scrubber-binary-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)

	// The go command needs its caches in the real home folder, which testenv.Main hides.
	goEnv := os.Environ()
	binary = sync.OnceValues(func() (string, error) {
		if err := registerSources(goEnv); err != nil {
			return "", err
		}
		path := filepath.Join(folder, "scrubber")
		_, err := runGo(goEnv, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, mainPackage)
		return path, err
	})
	testenv.Main(m)
}

// sourcesTemplate makes go list print the folder and embedded files of each package in this module, and its go.mod and go.sum.
const sourcesTemplate = `{{if and .Module .Module.Main}}{{.Dir}}
{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{.Module.GoMod}}
{{.Module.Dir}}/go.sum{{end}}`

// registerSources makes the cached result of these tests depend on the sources of the binary.
//
// Go's test cache does not see what a child process reads, only what the test process opens after m.Run has started.
// Opening a folder records the name, size and time of every file in it, so an added file is noticed too.
func registerSources(goEnv []string) error {
	paths, err := runGo(goEnv, "list", "-buildvcs=false", "-deps", "-f", sourcesTemplate, mainPackage)
	if err != nil {
		return err
	}
	for path := range strings.Lines(paths) {
		file, err := os.Open(strings.TrimSuffix(path, "\n"))
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

// runGo runs the go command and returns its standard output.
func runGo(env []string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(context.Background(), "go", args...)
	command.Env = env
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, stderr.String())
	}
	return string(output), nil
}
