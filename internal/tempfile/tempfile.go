// Package tempfile creates temporary files that cannot outlive the process.
package tempfile

import (
	"fmt"
	"os"
)

// New returns an open file in the temporary folder. The file is already unlinked, so its space is freed
// when it is closed, even if the process is killed.
func New() (*os.File, error) {
	file, err := os.CreateTemp("", "scrubber-")
	if err != nil {
		return nil, Explain(err)
	}
	if err := os.Remove(file.Name()); err != nil { //nolint:forbidigo // The file was created just above.
		_ = file.Close()
		return nil, Explain(err)
	}
	return file, nil
}

// Explain adds the remedy to an error from reading or writing a temporary file. It returns nil for nil.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: set TMPDIR to a writable folder with enough space", err)
}
