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

// waitLimit is how long a test waits for the binary to end or to print something.
const waitLimit = 5 * time.Minute

// shell runs the binary as a user would, in a new working folder and home folder, with the extra variables in Env.
type shell struct {
	Dir, Home string
	Env       []string

	t       *testing.T
	program string
}

func newShell(t *testing.T) *shell {
	t.Helper()
	// Build before the test writes its data, so that the data does not age during a slow build.
	program, err := binary()
	require.NoError(t, err)
	return &shell{Dir: t.TempDir(), Home: t.TempDir(), t: t, program: program}
}

// Write creates a file below the working folder and returns its path.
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

// Run runs the binary and waits for it to exit.
func (s *shell) Run(args ...string) result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Expect runs the binary, and requires the given exit code.
func (s *shell) Expect(code int, args ...string) result {
	s.t.Helper()
	outcome := s.Run(args...)
	require.Equal(s.t, code, outcome.Code, "scrubber %q\n%s", args, outcome)
	return outcome
}

// Start starts the binary. It is killed when the test ends.
func (s *shell) Start(args ...string) *process {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	p := &process{t: s.t, command: exec.CommandContext(ctx, s.program, args...)}
	p.command.Dir = s.Dir
	p.command.Env = append(testenv.Environ(s.Home), s.Env...)
	p.command.Stdout = &p.Stdout
	p.command.Stderr = &p.Stderr
	p.wait = sync.OnceValue(p.command.Wait)
	s.t.Cleanup(func() {
		cancel()
		_ = p.wait()
	})
	require.NoError(s.t, p.command.Start())
	return p
}

// process is a started binary.
type process struct {
	// Stdout and Stderr can be read while the process runs.
	Stdout, Stderr liveOutput

	t       *testing.T
	command *exec.Cmd
	wait    func() error
}

// Signal may be called from any goroutine, and after the process has ended.
func (p *process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Wait waits for the process to exit. The code is -1 if a signal killed it.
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

// liveOutput is a buffer that one goroutine can read while another writes to it.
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
