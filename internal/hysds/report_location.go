package hysds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// reportEntry says where reports go if the datasets.json does not.
var reportEntry = Entry{
	Type:         "result",
	MatchPattern: `/(?P<id>orphaned_datasets_report-(?P<year>\d{4})(?P<month>\d{2})(?P<day>\d{2})(?P<time>\d{6})-.+)$`,
	Publish:      DefaultEntries()[0].Publish,
}

var reportFolder = regexp.MustCompile(`(^|/)orphaned_datasets_report-\d{14}-[^/]+/`)

// InReport reports whether dir, which ends in a slash, is one of our own reports or lies in one.
func InReport(dir string) bool {
	return strings.Contains(dir, "orphaned_datasets_report-") && reportFolder.MatchString(dir)
}

// ReportLocation returns where the report with this ID belongs, and the URLs that its entry gives it.
// URLs that still hold a {{ }} variable other than the bucket lead nowhere, and are left out.
func (l *Layout) ReportLocation(id, version string) (bucket, folder string, urls []string, err error) {
	entry, values := l.reportEntry(id)
	if values == nil {
		return "", "", nil, fmt.Errorf("%q is not the ID of a report", id)
	}
	fill := strings.NewReplacer(append(values, "{version}", version, "{type}", entry.Type, "{level}", entry.Level)...).Replace

	bucket, template, onS3 := splitLocation(entry.Publish.Location, l.bucket)
	folder = strings.Trim(fill(template), "/")
	if !onS3 || strings.ContainsAny(folder, "{}") || !InReport(folder+"/") {
		return "", "", nil, fmt.Errorf("the datasets.json entry %s must publish to an S3 folder named {id}, with no variables but its groups, version, type and level", entry.IPath)
	}
	unrendered := ""
	if placeholder.MatchString(bucket) {
		unrendered, bucket = bucket, l.bucket
	}
	for _, url := range entry.Publish.URLs {
		if unrendered != "" {
			url = strings.ReplaceAll(url, unrendered, bucket)
		}
		if url = fill(url); !strings.ContainsAny(url, "{}") {
			urls = append(urls, url)
		}
	}
	return bucket, folder, urls, nil
}

// reportEntry returns the first entry whose pattern takes the ID, as HySDS would, with its groups as pairs of {name} and value.
func (l *Layout) reportEntry(id string) (Entry, []string) {
	for _, entry := range append(slices.Clone(l.Entries), reportEntry) {
		pattern, err := regexp.Compile(entry.MatchPattern)
		if err != nil || !strings.Contains(entry.MatchPattern, "orphaned_datasets_report") {
			continue
		}
		if match := pattern.FindStringSubmatch("/" + id); match != nil {
			values := []string{}
			for i, name := range pattern.SubexpNames() {
				values = append(values, "{"+name+"}", match[i])
			}
			return entry, values
		}
	}
	return Entry{}, nil
}
