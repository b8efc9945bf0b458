// Package textfile reads the small text files that people write by hand.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"scrubber/internal/display"
)

// MaxSize is the largest file that Read accepts.
const MaxSize = 16 << 20

// Read returns a file's text as UTF-8, without a byte order mark.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file", path, display.Size(MaxSize))
	}
	return text, nil
}
