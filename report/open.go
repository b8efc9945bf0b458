package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"scrubber/finding"
)

// Contents is a report that was read back from its folder.
type Contents struct {
	ID   string
	Kind finding.Kind
	// Type is the same as [Report.Type].
	Type string
	// Run is the run that wrote the report, reduced to the plans, findings and dataset type of this report.
	Run Run
}

// Open reads the report in dir so that it can be applied. People review the CSV and not the plan file,
// so Open fails unless the CSV still lists exactly the findings of the plan file.
func Open(dir string) (*Contents, error) {
	planPath, err := findPlanFile(dir)
	if err != nil {
		return nil, err
	}
	contents, err := readPlanFile(planPath)
	if err != nil {
		return nil, err
	}
	csvPath := strings.TrimSuffix(planPath, planSuffix) + csvSuffix
	if err := checkCSVFile(csvPath, contents); err != nil {
		return nil, fmt.Errorf("%s does not match the report's plan: %w. Editing the CSV does not protect any data: "+
			"put the original back or make a new report, and name what must be kept with --exclude", csvPath, err)
	}
	return contents, nil
}

// OpenPlan is like [Open], but does not read the CSV. Use it for work that deletes nothing, such as restore.
func OpenPlan(dir string) (*Contents, error) {
	planPath, err := findPlanFile(dir)
	if err != nil {
		return nil, err
	}
	return readPlanFile(planPath)
}

func readPlanFile(path string) (*Contents, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	contents, err := readPlan(file, info.Size())
	if errors.Is(err, errNewerFormat) {
		return nil, fmt.Errorf("%s was %w: upgrade scrubber, or make a new report with this version", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged or was edited: %w. Copy the report again, or make a new one", path, err)
	}
	return contents, nil
}

// findPlanFile finds the plan file by its suffix, because the folder may have been renamed.
func findPlanFile(dir string) (string, error) {
	const remedy = "give the folder of a report, " + Dataset + "-TIME-TYPE"
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, remedy)
	}
	var paths []string
	for _, entry := range entries {
		// Skip hidden files: macOS adds a ._NAME for each file that it copies to a network drive or an archive.
		if name := entry.Name(); strings.HasSuffix(name, planSuffix) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	if len(paths) != 1 {
		return "", fmt.Errorf("%s holds %d files named *%s, and a report has one: %s", dir, len(paths), planSuffix, remedy)
	}
	return paths[0], nil
}
