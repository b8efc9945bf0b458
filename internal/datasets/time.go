package datasets

import "time"

// Times in this package are Unix seconds. S3 stores nothing finer, and inventories drop the fractions
// that other stores report.
const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

const monthFormat = "2006-01"

// isOld reports whether a time is at least --min-age before the start of the survey.
// The time was rounded down to a second, so the test uses the end of that second.
func (s *Surveyor) isOld(seconds int64) bool { return !unixTime(seconds + 1).After(s.cutoff) }

func unixTime(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func formatTime(seconds int64) string { return unixTime(seconds).Format(time.DateTime) + " UTC" }

// day is a number of UTC days since 1970.
type day int32

func dayOf(seconds int64) day { return day(seconds / secondsPerDay) }

func (d day) start() time.Time { return unixTime(int64(d) * secondsPerDay) }

func (d day) String() string { return d.start().Format(time.DateOnly) }

// month returns the day's month as YYYY-MM.
func (d day) month() string { return d.start().Format(monthFormat) }
