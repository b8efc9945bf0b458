// Package progress shows that long work is moving: a bar on a terminal, and sparse lines in a log.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"scrubber/internal/display"
)

const (
	barDelay     = 500 * time.Millisecond
	barInterval  = 100 * time.Millisecond
	lineInterval = 10 * time.Second
	dotsSpinner  = 14
)

// Meter counts one piece of work. Its methods are safe for concurrent use, and do nothing on nil.
type Meter struct {
	done, total atomic.Int64
	stop        func()
}

// screen shows a meter. Only the meter's own goroutine calls it.
type screen interface {
	show(status string, done, total int64)
	clear()
}

// Start begins a meter such as ("listing", "objects"). Work that ends soon shows nothing, and a nil w gives a nil meter.
func Start(w io.Writer, label, unit string) *Meter {
	if w == nil {
		return nil
	}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return start(&bar{w: w}, label, unit, barDelay, barInterval)
	}
	return start(lines{w}, label, unit, lineInterval, lineInterval)
}

func start(d screen, label, unit string, delay, interval time.Duration) *Meter {
	quit, ended := make(chan struct{}), make(chan struct{})
	m := &Meter{stop: sync.OnceFunc(func() { close(quit); <-ended })}
	began := time.Now()
	go func() {
		defer close(ended)
		defer d.clear()
		for timer := time.NewTimer(delay); ; timer.Reset(interval) {
			select {
			case <-quit:
				return
			case <-timer.C:
				done, total := m.done.Load(), m.total.Load()
				amount := display.Number(done)
				if total > 0 {
					amount += " of " + display.Number(total)
				}
				d.show(fmt.Sprintf("%s: %s %s after %s", label, amount, unit, time.Since(began).Round(time.Second)), done, total)
			}
		}
	}()
	return m
}

// Add counts n more units as done. It costs one atomic addition.
func (m *Meter) Add(n int64) {
	if m != nil {
		m.done.Add(n)
	}
}

// SetTotal says how many units there are in all.
func (m *Meter) SetTotal(total int64) {
	if m != nil {
		m.total.Store(total)
	}
}

// Done takes the meter off the screen. Nothing is written after it returns.
func (m *Meter) Done() {
	if m != nil {
		m.stop()
	}
}

type lines struct{ w io.Writer }

func (l lines) show(status string, _, _ int64) { fmt.Fprintln(l.w, status) }

func (lines) clear() {}

// onScreen is the bar that has the terminal's last line. Others wait their turn, since two would overwrite each other.
var onScreen atomic.Pointer[bar]

type bar struct {
	w     io.Writer
	drawn *progressbar.ProgressBar
	total int64
}

// Drawing errors are dropped: a terminal that has gone away must not stop the work.
func (b *bar) show(status string, done, total int64) {
	if onScreen.CompareAndSwap(nil, b); onScreen.Load() != b {
		return
	}
	if total <= done {
		total = -1
	}
	if b.drawn == nil || total != b.total {
		b.total = total
		// The bar begins later than the work, so its own times and rates would be wrong.
		b.drawn = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(b.w), progressbar.OptionSetWidth(15), progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSpinnerType(dotsSpinner), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionSetDescription(status))
	}
	b.drawn.Describe(status)
	_ = b.drawn.Set64(done)
}

func (b *bar) clear() {
	if b.drawn != nil {
		_ = b.drawn.Clear()
	}
	onScreen.CompareAndSwap(b, nil)
}
