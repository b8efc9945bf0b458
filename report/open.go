package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"scrubber/finding"
)

// Contents is a report read back from its folder.
type Contents struct {
	ID   string
	Kind finding.Kind
	Type string
	// Run holds this report's share of the plans, with their findings. Its Types name this report's type alone.
	Run Run
}

// Open reads the report in dir as the basis of a purge. People review the CSV, so it must still list
// exactly what the plan file does.
func Open(dir string) (*Contents, error) {
	stored, stem, err := openPlan(dir)
	if err != nil {
		return nil, err
	}
	if err := checkCSV(stem+csvSuffix, stored); err != nil {
		return nil, fmt.Errorf("%s does not match the report's plan: %w. Editing the CSV spares nothing: "+
			"put the original back or make a new report, and name what must stay with --exclude", stem+csvSuffix, err)
	}
	return stored, nil
}

// OpenPlan reads the report in dir whatever became of its CSV. It serves work that deletes nothing, such as restore.
func OpenPlan(dir string) (*Contents, error) {
	stored, _, err := openPlan(dir)
	return stored, err
}

// openPlan also returns the path of the report's files, less their suffixes.
func openPlan(dir string) (stored *Contents, stem string, err error) {
	path, err := findPlan(dir)
	if err != nil {
		return nil, "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, "", err
	}
	switch stored, err = readPlan(file, info.Size()); {
	case errors.Is(err, errNewerFormat):
		return nil, "", fmt.Errorf("%s was %w: upgrade scrubber, or make a new report with this one", path, err)
	case err != nil:
		return nil, "", fmt.Errorf("%s is damaged or was edited: %w. Copy the report again, or make a new one", path, err)
	}
	return stored, strings.TrimSuffix(path, planSuffix), nil
}

// findPlan goes by suffix, since the folder may have been renamed.
func findPlan(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", fmt.Errorf("%w: give the folder of a report, %s-TIME-TYPE", err, Dataset)
	}
	var plans []string
	for _, entry := range entries {
		// macOS leaves a ._NAME beside each file that it copies to a share or an archive.
		if name := entry.Name(); strings.HasSuffix(name, planSuffix) && !strings.HasPrefix(name, ".") {
			plans = append(plans, filepath.Join(dir, name))
		}
	}
	if len(plans) != 1 {
		return "", fmt.Errorf("%s holds %d files named *%s, and a report has one: give the folder of a report, %s-TIME-TYPE",
			dir, len(plans), planSuffix, Dataset)
	}
	return plans[0], nil
}
