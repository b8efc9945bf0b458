package datasets

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMarkerProof(t *testing.T) {
	const descriptor, context, contextLock = "/X.dataset.json", "/" + publishContext, "/" + publishContext + lockSuffix
	for name, c := range map[string]struct {
		times  map[string]int64
		proven bool
	}{
		"a lock on a file":                   {map[string]int64{"/a": 0, "/b" + lockSuffix: 9 * secondsPerDay}, true},
		"a lock beside the folder":           {map[string]int64{lockSuffix: 0}, true},
		"a publish context":                  {map[string]int64{context: 0, "/a": 0}, true},
		"a lock on the publish context":      {map[string]int64{contextLock: 0}, true},
		"files alone":                        {map[string]int64{"/a": 0}, false},
		"a subfolder's publish context":      {map[string]int64{"/sub" + context: 0}, false},
		"whole, with a publish context":      {map[string]int64{descriptor: 0, context: 0}, false},
		"whole, with the context's lock":     {map[string]int64{descriptor: 0, context: 0, contextLock: 0}, false},
		"whole, with an older lock":          {map[string]int64{descriptor: 9 * secondsPerDay, "/a" + lockSuffix: 0}, true},
		"whole, locked a day later":          {map[string]int64{descriptor: 0, "/a" + lockSuffix: secondsPerDay}, true},
		"whole, locked over a day later":     {map[string]int64{descriptor: 0, "/a" + lockSuffix: secondsPerDay + 1}, false},
		"whole, locked beside much later":    {map[string]int64{descriptor: 0, lockSuffix: 9 * secondsPerDay}, false},
		"whole, with both of the exceptions": {map[string]int64{descriptor: 0, contextLock: 0, "/a" + lockSuffix: 9 * secondsPerDay}, false},
		"an exception and a true lock":       {map[string]int64{descriptor: 0, contextLock: 9 * secondsPerDay, "/a" + lockSuffix: 1}, true},
	} {
		assert.Equal(t, c.proven, sampleDataset(c.times).markerProof() != "", name)
	}
}

func TestDeadTask_ProvesOnlyWhatWasWrittenInTheDayBefore(t *testing.T) {
	const begun = 5 * secondsPerDay
	// A later marker of another job must not move the time of death past the triage dataset.
	tasks := []*deadTask{{partial: sampleDataset(map[string]int64{"/" + publishContext: begun, "/" + publishContext + lockSuffix: begun + secondsPerHour})}}
	for name, c := range map[string]struct {
		first, last int64
		follows     bool
	}{
		"in the same second":      {0, 0, true},
		"a day before":            {-secondsPerDay, -60, true},
		"begun over a day before": {-secondsPerDay - 1, -60, false},
		"finished after":          {-60, 1, false},
		"a triage dataset":        {60, 60, false},
	} {
		assert.Equal(t, c.follows, firstTaskAfter(tasks, sampleDataset(map[string]int64{"/a": begun + c.first, "/b": begun + c.last})) != nil, name)
	}
}
