// Package textfile reads the small text files that people write by hand, such as YAML configs and CSV tables.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"scrubber/internal/display"
)

// maxSize is the size of the largest file that Read accepts.
const maxSize = 16 << 20

// Read returns a file's text as UTF-8, without a byte order mark.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %s: check that it is the right file",
			path, display.Size(maxSize))
	}
	return text, nil
}

// Decode converts text that is already in memory to UTF-8 without a byte order mark.
func Decode(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}
