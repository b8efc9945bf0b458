package tests

import (
	"os"
	"sync"

	"github.com/stretchr/testify/require"

	"scrubber/internal/testenv"
)

// killSwitch lets a proxy hook kill a process at an exact request. If the hook passes every call to forward,
// no request of the process reaches the server after the kill, not even one that was sent in parallel.
type killSwitch struct {
	// started receives the process. Its first request can arrive before shell.Start has returned.
	started chan *process
	mutex   sync.RWMutex
	killed  bool
}

func newKillSwitch() *killSwitch { return &killSwitch{started: make(chan *process, 1)} }

// run starts the binary and waits until it has ended or was killed.
func (k *killSwitch) run(s *shell, args ...string) result {
	s.t.Helper()
	running := s.Start(args...)
	k.started <- running
	return running.Wait()
}

// forward sends a call to the server, or drops the call if the process was killed.
func (k *killSwitch) forward(call *testenv.Call) {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	if k.killed {
		call.Drop()
	} else {
		call.Forward()
	}
}

// kill waits for the calls that are at the server, kills the process, and waits until it has exited.
func (k *killSwitch) kill() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.killed {
		return
	}
	k.killed = true
	running := <-k.started
	running.Signal(os.Kill)
	_ = running.wait()
}

// killSwitchAt sends S3 requests through a proxy that kills at the first request that matches, before the server sees it.
func (a *archive) killSwitchAt(matches func(*testenv.Call) bool) *killSwitch {
	killer := newKillSwitch()
	a.proxyS3(func(call *testenv.Call) {
		if matches(call) {
			killer.kill()
		}
		killer.forward(call)
	})
	return killer
}

// killRunAt kills `scrubber run` at the first S3 request that matches. The run's lease is left behind.
func (a *archive) killRunAt(matches func(*testenv.Call) bool, flags ...string) {
	a.t.Helper()
	killer := a.killSwitchAt(matches)
	defer a.removeProxies()
	killer.run(a.shell, a.command("run", flags...)...)
}

// killCommandAt kills any command at the first S3 request that matches, and then removes its lease.
func (a *archive) killCommandAt(matches func(*testenv.Call) bool, args ...string) {
	a.t.Helper()
	killer := a.killSwitchAt(matches)
	defer a.removeProxies()
	outcome := killer.run(a.shell, append(args, "--s3-endpoint", a.s3URL)...)
	require.Negative(a.t, outcome.Code, outcome)
	a.removeLeases()
}

// runWithHook runs `scrubber run` through an S3 proxy, and calls hook with the first request that matches and the process.
func (a *archive) runWithHook(matches func(*testenv.Call) bool, hook func(*testenv.Call, *process), flags ...string) result {
	a.t.Helper()
	started := make(chan *process, 1)
	var once sync.Once
	a.proxyS3(func(call *testenv.Call) {
		if matches(call) {
			once.Do(func() { hook(call, <-started) })
		}
	})
	defer a.removeProxies()
	running := a.Start(a.command("run", flags...)...)
	started <- running
	return running.Wait()
}
