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

// runner runs and measures the commands of a benchmark.
type runner struct {
	// scrubber is the path of the binary.
	scrubber string
	// dir is a temporary folder. It is also the home and working folder of the measured commands.
	dir string
}

func newRunner(ctx context.Context, binary string) (*runner, error) {
	dir, err := os.MkdirTemp("", "scrubber-bench-")
	if err != nil {
		return nil, err
	}
	r := &runner{scrubber: filepath.Join(dir, "scrubber"), dir: dir}
	if binary == "" {
		note("building the scrubber")
		err = newCommand(ctx, "go", "build", "-o", r.scrubber, "./cmd/scrubber").Run()
	} else {
		r.scrubber, err = filepath.Abs(binary)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *runner) close() { _ = os.RemoveAll(r.dir) }

// measurement is the time, memory and output of one command.
type measurement struct {
	Seconds, CPUSeconds, PeakMB float64
	stdout                      []byte
}

// measure runs a program with static AWS credentials. It is an error if the program fails.
func (r *runner) measure(ctx context.Context, program string, args ...string) (measurement, error) {
	self, err := os.Executable()
	if err != nil {
		return measurement{}, err
	}
	resultFile := filepath.Join(r.dir, "costs.json")
	command := newCommand(ctx, self, append([]string{stopwatchCommand, resultFile, program}, args...)...)
	var stdout, stderr bytes.Buffer
	command.Dir = r.dir
	command.Env = testenv.Environ(r.dir)
	command.Stdout = &stdout
	command.Stderr = &stderr
	runtime.GC() // Otherwise our own collector may compete with the program.
	if err := command.Run(); err != nil {
		return measurement{}, fmt.Errorf("%s: %w\n%s\n%s",
			filepath.Base(program), err, tail(stdout.Bytes()), tail(stderr.Bytes()))
	}
	result := measurement{stdout: stdout.Bytes()}
	recorded, err := os.ReadFile(resultFile)
	if err != nil {
		return measurement{}, err
	}
	return result, json.Unmarshal(recorded, &result)
}

func tail(output []byte) []byte { return output[max(0, len(output)-2000):] }

const stopwatchCommand = "stopwatch"

// stopwatch runs a command and writes its measurement to a file. It runs as a separate, small process because on Linux
// a child's peak memory starts at that of its parent, and the benchmark holds a whole bucket in memory.
func stopwatch(ctx context.Context, resultFile string, args []string) error {
	command := newCommand(ctx, args[0], args[1:]...)
	start := time.Now()
	if err := command.Run(); err != nil {
		return err
	}
	result := measurement{Seconds: time.Since(start).Seconds()}
	result.CPUSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()
	result.PeakMB = float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1e6
	if runtime.GOOS != "darwin" {
		result.PeakMB *= 1024
	}
	recorded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return os.WriteFile(resultFile, recorded, 0o600)
}

// median repeats a run, and returns the result of the one that took the median time.
func median[T interface{ seconds() float64 }](runs int, run func() (T, error)) (T, error) {
	results := make([]T, max(runs, 1))
	for i := range results {
		var err error
		results[i], err = run()
		if err != nil {
			return results[i], err
		}
	}
	slices.SortFunc(results, func(a, b T) int { return cmp.Compare(a.seconds(), b.seconds()) })
	return results[len(results)/2], nil
}

func (m measurement) seconds() float64 { return m.Seconds }

// note prints a progress message.
func note(format string, values ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", values...)
}
