package iceberg

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"scrubber/internal/policy"
)

const (
	// DefaultMinAge is how old an unreferenced file must be to count as an orphan.
	DefaultMinAge = 72 * time.Hour
	minAgeFloor   = 24 * time.Hour
	// shortestIgnored keeps a slip of the hand from matching every metadata file.
	shortestIgnored = 8
)

// Options tune a survey of a table's location.
type Options struct {
	MinAge time.Duration
	// AllowRecent permits a MinAge under 24 hours.
	AllowRecent bool
	// Policy is shown the live files, which get no rows.
	Policy  *policy.Policy
	Ignored Ignored
	// TrustLocation vouches that the location holds this table's files alone, though the listing suggests otherwise.
	TrustLocation bool
	// Progress, if set, is called with the number of files read or listed while the plan is made.
	// It may be called from several goroutines.
	Progress func(files int64)
}

// Check returns an error for options that no survey accepts.
func (o Options) Check() error {
	if o.MinAge < 0 {
		return errors.New("the minimum age cannot be negative")
	}
	if o.MinAge < minAgeFloor && !o.AllowRecent {
		return errors.New("cannot remove orphan files with a minimum age of less than 24 hours: a file that young may belong to a commit " +
			"still in flight, and deleting it would corrupt that commit. If nothing is writing to the table, add --unsafe-allow-recent")
	}
	for _, ignored := range o.Ignored {
		if len(path.Base(ignored)) < shortestIgnored {
			return fmt.Errorf("--unsafe-ignore-metadata %q is too short: give a table's UUID or at least %d characters of a file's name", ignored, shortestIgnored)
		}
	}
	return nil
}

// Ignored holds the metadata that the operator declares dead: the UUIDs of dropped tables, and the starts of file names.
type Ignored []string

func (i Ignored) file(location string) bool {
	return slices.ContainsFunc(i, func(start string) bool { return strings.HasPrefix(path.Base(location), path.Base(start)) })
}

func (i Ignored) table(id uuid.UUID) bool {
	return slices.ContainsFunc(i, func(text string) bool { return strings.EqualFold(text, id.String()) })
}
