package textfile

import "bytes"

// Separator returns the field separator of a CSV file, given the start of its text and the ASCII separators to accept.
// It returns the first candidate that occurs, so no column name may contain a candidate. The default is a comma.
func Separator(start []byte, candidates string) rune {
	if first := bytes.IndexAny(start, candidates); first >= 0 {
		return rune(start[first])
	}
	return ','
}
