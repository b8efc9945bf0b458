package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMeter_WritesSparseLinesToALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		meter := Start(&log, "listing", "objects")
		meter.Add(1500)
		time.Sleep(15 * time.Second)
		meter.SetTotal(9000)
		meter.Add(500)
		time.Sleep(10 * time.Second)
		meter.Done()
		meter.Done()
		time.Sleep(time.Minute)
		assert.Equal(t, "listing: 1,500 objects after 10s\nlisting: 2,000 of 9,000 objects after 20s\n", log.String())
	})
}

func TestMeter_ShortWorkShowsNothing(t *testing.T) {
	var log strings.Builder
	for _, meter := range []*Meter{Start(&log, "listing", "objects"), Start(nil, "listing", "objects")} {
		meter.SetTotal(2)
		meter.Add(1)
		meter.Done()
	}
	assert.Empty(t, log.String())
}

func TestMeter_ShowsOneBarAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var one, two strings.Builder
		first := start(&bar{w: &one}, "listing", "objects", barDelay, barInterval)
		first.Add(42)
		time.Sleep(time.Second)
		second := start(&bar{w: &two}, "deleting", "objects", barDelay, barInterval)
		second.SetTotal(8)
		second.Add(2)
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Empty(t, two.String())

		first.Done()
		time.Sleep(time.Second)
		second.Done()
		assert.Regexp(t, `listing.*42`, one.String())
		assert.Regexp(t, `25%.*deleting: 2 of 8 objects`, two.String())
	})
}
