package hysds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// defaultReportEntry locates reports if the datasets.json has no entry for them.
var defaultReportEntry = Entry{
	Type:         "result",
	MatchPattern: `/(?P<id>orphaned_datasets_report-(?P<year>\d{4})(?P<month>\d{2})(?P<day>\d{2})(?P<time>\d{6})-.+)$`,
	Publish:      DefaultEntries()[0].Publish,
}

var reportFolder = regexp.MustCompile(`(^|/)orphaned_datasets_report-\d{14}-[^/]+/`)

// InReport reports whether dir, which ends in a slash, is the folder of a scrubber report or is inside such a folder.
func InReport(dir string) bool {
	return strings.Contains(dir, "orphaned_datasets_report-") && reportFolder.MatchString(dir)
}

// ReportLocation returns where to publish the report with this ID, and the URLs that its entry gives it.
// A URL with an unrendered {{ }} variable other than the bucket would not work, so it is omitted.
func (l *Layout) ReportLocation(id, version string) (bucket, folder string, urls []string, err error) {
	entry, replacements := l.findReportEntry(id)
	if replacements == nil {
		return "", "", nil, fmt.Errorf("%q is not the ID of a report", id)
	}
	replacements = append(replacements, "{version}", version, "{type}", entry.Type, "{level}", entry.Level)
	variables := strings.NewReplacer(replacements...)

	bucket, template, onS3 := splitLocation(entry.Publish.Location, l.bucket)
	folder = strings.Trim(variables.Replace(template), "/")
	if !onS3 || strings.ContainsAny(folder, "{}") || !InReport(folder+"/") {
		return "", "", nil, fmt.Errorf("the datasets.json entry %s must publish to an S3 folder named {id}, "+
			"with no variables but its groups, version, type and level", entry.IPath)
	}
	unrenderedBucket := ""
	if placeholder.MatchString(bucket) {
		unrenderedBucket = bucket
		bucket = l.bucket
	}
	for _, url := range entry.Publish.URLs {
		if unrenderedBucket != "" {
			url = strings.ReplaceAll(url, unrenderedBucket, bucket)
		}
		url = variables.Replace(url)
		if !strings.ContainsAny(url, "{}") {
			urls = append(urls, url)
		}
	}
	return bucket, folder, urls, nil
}

// findReportEntry returns the first entry for reports whose pattern matches the ID, which is the entry that HySDS would use.
// It also returns the pattern's groups as alternating {name} and value, or nil if no entry matches.
func (l *Layout) findReportEntry(id string) (Entry, []string) {
	for _, entry := range append(slices.Clone(l.Entries), defaultReportEntry) {
		pattern, err := regexp.Compile(entry.MatchPattern)
		if err != nil || !strings.Contains(entry.MatchPattern, "orphaned_datasets_report") {
			continue
		}
		if match := pattern.FindStringSubmatch("/" + id); match != nil {
			var replacements []string
			for i, name := range pattern.SubexpNames() {
				replacements = append(replacements, "{"+name+"}", match[i])
			}
			return entry, replacements
		}
	}
	return Entry{}, nil
}
