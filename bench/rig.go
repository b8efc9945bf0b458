package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"scrubber/internal/testenv"
)

// rig is what every benchmark works with.
type rig struct {
	// scrubber is the path of the binary.
	scrubber string
	// dir is a scratch folder, and the home and working folder of what is measured.
	dir string
}

func newRig(ctx context.Context, binary string) (*rig, error) {
	dir, err := os.MkdirTemp("", "scrubber-bench-")
	if err != nil {
		return nil, err
	}
	r := &rig{scrubber: filepath.Join(dir, "scrubber"), dir: dir}
	if binary == "" {
		note("building the scrubber")
		err = passThrough(ctx, "go", "build", "-o", r.scrubber, "./cmd/scrubber").Run()
	} else {
		r.scrubber, err = filepath.Abs(binary)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *rig) close() { _ = os.RemoveAll(r.dir) }

// measurement is the cost and the output of one command.
type measurement struct {
	Seconds, CPUSeconds, PeakMB float64
	stdout                      []byte
}

// measure runs a program with static AWS credentials. It is an error if the program fails.
func (r *rig) measure(ctx context.Context, program string, args ...string) (measurement, error) {
	self, err := os.Executable()
	if err != nil {
		return measurement{}, err
	}
	costs := filepath.Join(r.dir, "costs.json")
	command := passThrough(ctx, self, append([]string{stopwatchCommand, costs, program}, args...)...)
	var stdout, stderr bytes.Buffer
	command.Dir, command.Env, command.Stdout, command.Stderr = r.dir, testenv.Environ(r.dir), &stdout, &stderr
	runtime.GC() // Otherwise our own collector may compete with the program.
	if err := command.Run(); err != nil {
		return measurement{}, fmt.Errorf("%s: %w\n%s\n%s", filepath.Base(program), err, tail(stdout.Bytes()), tail(stderr.Bytes()))
	}
	m := measurement{stdout: stdout.Bytes()}
	recorded, err := os.ReadFile(costs)
	if err != nil {
		return measurement{}, err
	}
	return m, json.Unmarshal(recorded, &m)
}

func tail(output []byte) []byte { return output[max(0, len(output)-2000):] }

const stopwatchCommand = "stopwatch"

// stopwatch runs a command and writes its costs to a file. It is a process of its own because Linux starts
// a child's peak memory at its parent's, and the benchmark holds a whole bucket.
func stopwatch(ctx context.Context, costs string, args []string) error {
	command := passThrough(ctx, args[0], args[1:]...)
	start := time.Now()
	if err := command.Run(); err != nil {
		return err
	}
	m := measurement{Seconds: time.Since(start).Seconds()}
	m.CPUSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	m.PeakMB = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1e6
	if runtime.GOOS != "darwin" {
		m.PeakMB *= 1024
	}
	recorded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return os.WriteFile(costs, recorded, 0o600)
}

// median repeats a run, and returns the result of the one that took the median time.
func median[T interface{ seconds() float64 }](runs int, run func() (T, error)) (T, error) {
	results := make([]T, max(runs, 1))
	for i := range results {
		var err error
		if results[i], err = run(); err != nil {
			return results[i], err
		}
	}
	slices.SortFunc(results, func(a, b T) int { return cmp.Compare(a.seconds(), b.seconds()) })
	return results[len(results)/2], nil
}

func (m measurement) seconds() float64 { return m.Seconds }

// note reports progress.
func note(format string, values ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", values...)
}
