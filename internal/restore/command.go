package restore

import (
	"regexp"

	"al.essio.dev/pkg/shellescape"

	"scrubber/internal/s3url"
	"scrubber/s3scan"
)

// specialInGlob matches the characters that a glob, or a list of globs, does not read literally.
var specialInGlob = regexp.MustCompile(`[*?\[\]{}\\,\s\p{C}]`)

// Command returns the shell command that restores some paths of a journal, or all of it if there are none.
// It includes the flags for connecting, which a journal does not record.
func Command(s3 s3scan.Connection, journalURL string, paths []string) string {
	words := []string{"scrubber", "restore", journalURL}
	for _, path := range paths {
		words = append(words, "--only", specialInGlob.ReplaceAllString(path, "?"))
	}
	if s3url.Is(journalURL) && s3.Endpoint != "" {
		words = append(words, "--s3-endpoint", s3.Endpoint)
	}
	if s3url.Is(journalURL) && s3.Profile != "" {
		words = append(words, "--s3-profile", s3.Profile)
	}
	return shellescape.QuoteCommand(words)
}
