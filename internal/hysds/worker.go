package hysds

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"scrubber/internal/textfile"
)

// JobFolder is the folder in which a HySDS worker runs a job.
type JobFolder string

// Path returns the path of a file in the folder.
func (f JobFolder) Path(name string) string { return filepath.Join(string(f), name) }

func (f JobFolder) read(name string, into any) error {
	text, err := textfile.Read(f.Path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s is not the JSON that a worker writes: %w", f.Path(name), err)
	}
	return nil
}

// JobContext is _context.json: the job's parameters, among entries of the worker's own.
type JobContext map[string]json.RawMessage

// Context reads _context.json.
func (f JobFolder) Context() (context JobContext, err error) {
	err = f.read("_context.json", &context)
	return context, err
}

// Values returns a parameter as it would be typed, whether it came as text, a boolean, a number or a list of those.
// One that is absent, null or blank has no values.
func (c JobContext) Values(name string) (values []string, err error) {
	var list []any
	if raw := c[name]; raw != nil && json.Unmarshal(raw, &list) != nil {
		list = make([]any, 1)
		err = json.Unmarshal(raw, &list[0])
	}
	for _, element := range list {
		switch value := element.(type) {
		case nil:
		case string:
			if strings.TrimSpace(value) != "" {
				values = append(values, value)
			}
		case bool:
			values = append(values, strconv.FormatBool(value))
		case float64:
			// Tosca makes 24 into 24.0.
			values = append(values, strconv.FormatFloat(value, 'f', -1, 64))
		default:
			err = errors.New("expected text, a number, true or false")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("parameter %s in _context.json: %w", name, err)
	}
	return values, nil
}

// maxReserve is the most time that Deadline leaves for writing and publishing the report. It leaves a fifth of shorter limits.
const maxReserve = 10 * time.Minute

// Deadline returns when to stop so that the worker can still publish before its soft time limit, or zero if there is no limit.
func (f JobFolder) Deadline(now time.Time) (time.Time, error) {
	type limits struct {
		Soft float64 `json:"soft_time_limit"`
	}
	var job struct {
		Info limits `json:"job_info"`
	}
	var context struct {
		Spec limits `json:"job_specification"`
	}
	if err := f.read("_job.json", &job); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, err
	}
	if err := f.read("_context.json", &context); err != nil {
		return time.Time{}, err
	}
	seconds := job.Info.Soft
	if seconds == 0 {
		seconds = context.Spec.Soft
	}
	if seconds <= 0 || seconds > 1e9 {
		return time.Time{}, nil
	}
	limit := time.Duration(seconds * float64(time.Second))

	// The worker's clock has run since it wrote the context, through the loading of the image.
	// A context older than the limit means that somebody is running the job again by hand.
	started := now
	if info, err := os.Stat(f.Path("_context.json")); err == nil && info.ModTime().Before(now) && now.Sub(info.ModTime()) < limit {
		started = info.ModTime()
	}
	return started.Add(limit - min(limit/5, maxReserve)), nil
}

// WriteMessage leaves what Figaro shows beside the job. It shortens lines of more than 34 characters.
func (f JobFolder) WriteMessage(lines []string, details string) error {
	return errors.Join(f.write("_alt_msg.txt", strings.Join(lines, "\n")), f.write("_alt_msg_details.txt", details))
}

// WriteError leaves what Figaro shows for a failed job.
func (f JobFolder) WriteError(failure error) error {
	return errors.Join(f.write("_alt_error.txt", failure.Error()), f.write("_alt_traceback.txt", failure.Error()))
}

func (f JobFolder) write(name, text string) error {
	return os.WriteFile(f.Path(name), []byte(strings.TrimSpace(text)+"\n"), 0o644)
}
