// Package tests runs the real binary end to end: on the sandbox, or under the build tag "services" on MinIO and OpenSearch.
package tests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// patience is how long a test waits for the binary to end or to print something.
const patience = 5 * time.Minute

// binary builds the program on first use and returns its path.
var binary func() (string, error)

func TestMain(m *testing.M) {
	folder, err := os.MkdirTemp("", "scrubber-binary-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "scrubber")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "scrubber/cmd/scrubber")
	build.Env = os.Environ() // Go's caches are in the real home folder, which testenv.Main hides.
	binary = sync.OnceValues(func() (string, error) {
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build the binary: %w\n%s", err, output)
		}
		return path, nil
	})
	testenv.Main(m)
}

// shell is where a user runs the binary: a working folder, a home folder and extra variables, all fresh.
type shell struct {
	Dir, Home string
	Env       []string
	t         *testing.T
}

func newShell(t *testing.T) *shell {
	return &shell{Dir: t.TempDir(), Home: t.TempDir(), t: t}
}

// Write puts a file below the working folder and returns its path.
func (s *shell) Write(name, contents string) string {
	s.t.Helper()
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(contents), 0o644))
	return path
}

// Read returns a file below the working folder.
func (s *shell) Read(name string) string {
	s.t.Helper()
	contents, err := os.ReadFile(filepath.Join(s.Dir, name))
	require.NoError(s.t, err)
	return string(contents)
}

// Run runs the binary to its end.
func (s *shell) Run(args ...string) result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Expect is Run, and demands an exit code.
func (s *shell) Expect(code int, args ...string) result {
	s.t.Helper()
	outcome := s.Run(args...)
	require.Equal(s.t, code, outcome.Code, "scrubber %q\n%s", args, outcome)
	return outcome
}

// Start starts the binary. It is killed when the test ends.
func (s *shell) Start(args ...string) *process {
	s.t.Helper()
	path, err := binary()
	require.NoError(s.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	p := &process{t: s.t, command: exec.CommandContext(ctx, path, args...)}
	p.command.Dir, p.command.Env = s.Dir, append(testenv.Environ(s.Home), s.Env...)
	p.command.Stdout, p.command.Stderr = &p.Stdout, &p.Stderr
	p.wait = sync.OnceValue(p.command.Wait)
	s.t.Cleanup(func() {
		cancel()
		_ = p.wait()
	})
	require.NoError(s.t, p.command.Start())
	return p
}

type process struct {
	// Stdout and Stderr can be read while it runs.
	Stdout, Stderr liveOutput

	t       *testing.T
	command *exec.Cmd
	wait    func() error
}

// Signal may be called from any goroutine, and after the process has ended.
func (p *process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Wait returns once the process has ended. The code of one that a signal killed is -1.
func (p *process) Wait() result {
	p.t.Helper()
	if err := p.wait(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(p.t, err)
	}
	return result{Code: p.command.ProcessState.ExitCode(), Stdout: p.Stdout.String(), Stderr: p.Stderr.String()}
}

type result struct {
	Code           int
	Stdout, Stderr string
}

func (r result) String() string {
	return fmt.Sprintf("exit %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

type liveOutput struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (o *liveOutput) Write(text []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.Write(text)
}

func (o *liveOutput) String() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.buffer.String()
}
