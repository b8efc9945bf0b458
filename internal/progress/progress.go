// Package progress shows the progress of long tasks: as a bar on a terminal, and as occasional lines in a log.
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

	// These two values are defined by package progressbar.
	dotsSpinner  = 14
	unknownTotal = -1
)

// Meter shows the progress of one task. Its methods are safe for concurrent use, and do nothing on a nil Meter.
type Meter struct {
	done, total atomic.Int64
	stop        func()
}

// renderer draws a meter. Only the meter's own goroutine calls it.
type renderer interface {
	show(status string, done, total int64)
	clear()
}

// Start starts a meter with a label such as "listing" and a unit such as "objects". It writes nothing if the task
// ends quickly. If w is nil, Start returns nil.
func Start(w io.Writer, label, unit string) *Meter {
	if w == nil {
		return nil
	}
	if isTerminal(w) {
		return start(&bar{w: w}, label, unit, barDelay, barInterval)
	}
	return start(logLines{w}, label, unit, lineInterval, lineInterval)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// start draws the meter for the first time after delay, and then after every interval.
func start(out renderer, label, unit string, delay, interval time.Duration) *Meter {
	quit := make(chan struct{})
	ended := make(chan struct{})
	meter := &Meter{stop: sync.OnceFunc(func() {
		close(quit)
		<-ended
	})}
	began := time.Now()
	go func() {
		defer close(ended)
		defer out.clear()
		timer := time.NewTimer(delay)
		for {
			select {
			case <-quit:
				return
			case <-timer.C:
			}
			done := meter.done.Load()
			total := meter.total.Load()
			elapsed := time.Since(began).Round(time.Second)
			out.show(fmt.Sprintf("%s: %s %s after %s", label, formatAmount(done, total), unit, elapsed), done, total)
			timer.Reset(interval)
		}
	}()
	return meter
}

func formatAmount(done, total int64) string {
	if total > 0 {
		return display.Number(done) + " of " + display.Number(total)
	}
	return display.Number(done)
}

// Add counts n more units as done. It costs one atomic addition.
func (m *Meter) Add(n int64) {
	if m != nil {
		m.done.Add(n)
	}
}

// SetTotal sets the total number of units.
func (m *Meter) SetTotal(total int64) {
	if m != nil {
		m.total.Store(total)
	}
}

// Done removes the meter from the screen. Nothing is written after it returns.
func (m *Meter) Done() {
	if m != nil {
		m.stop()
	}
}

// logLines writes one line for each update.
type logLines struct{ w io.Writer }

func (l logLines) show(status string, _, _ int64) { fmt.Fprintln(l.w, status) }

func (logLines) clear() {}

// activeBar is the bar that is drawn on the terminal's last line. Other bars are hidden until it is done,
// because two bars would overwrite each other.
var activeBar atomic.Pointer[bar]

// bar draws a progress bar, or a spinner if the total is unknown.
type bar struct {
	w      io.Writer
	widget *progressbar.ProgressBar
	total  int64
}

// show ignores errors, because a closed terminal must not stop the task.
func (b *bar) show(status string, done, total int64) {
	activeBar.CompareAndSwap(nil, b)
	if activeBar.Load() != b {
		return
	}
	if total <= done {
		total = unknownTotal
	}
	if b.widget == nil || total != b.total {
		b.total = total
		// The widget is created after the task has started, so its own times would be wrong and are turned off.
		b.widget = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(b.w),
			progressbar.OptionSetWidth(15),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSpinnerType(dotsSpinner),
			progressbar.OptionSetSpinnerChangeInterval(0),
			progressbar.OptionSetDescription(status),
		)
	}
	b.widget.Describe(status)
	_ = b.widget.Set64(done)
}

func (b *bar) clear() {
	if b.widget != nil {
		_ = b.widget.Clear()
	}
	activeBar.CompareAndSwap(b, nil)
}
