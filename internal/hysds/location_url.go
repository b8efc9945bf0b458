package hysds

import (
	"net/netip"
	"regexp"
	"strings"
)

// placeholder matches a part of a location that is filled in later: {{X}} at deploy time, or {x} for each dataset.
var placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}|\$?\{[^{}]*\}`)

// splitLocation returns the bucket and the key template of an S3 location. Both may contain placeholders.
// Osaka accepts s3://ENDPOINT/BUCKET/KEY as well as s3://BUCKET/KEY. Where a location could be either,
// the reading that names scannedBucket wins.
func splitLocation(location, scannedBucket string) (bucket, template string, onS3 bool) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(location), "://")
	scheme = strings.ToLower(scheme)
	if !strings.HasPrefix(scheme, "s3") && !placeholder.MatchString(scheme) {
		return "", "", false
	}
	host, path, _ := strings.Cut(rest, "/")
	firstFolder, below, _ := strings.Cut(path, "/")
	switch {
	case host == scannedBucket:
		return host, path, true
	case strings.HasPrefix(host, scannedBucket+".s3.") || strings.HasPrefix(host, scannedBucket+".s3-"):
		return scannedBucket, path, true
	case isEndpoint(host), firstFolder == scannedBucket:
		return firstFolder, below, true
	case strings.HasPrefix(firstFolder, "{{") && !strings.Contains(strings.ToUpper(host), "BUCKET"):
		// For example s3://{{HOST}}/{{NAME}}/KEY.
		return firstFolder, below, true
	}
	return host, path, true
}

// isEndpoint reports whether the host of a location looks like a server and not like a bucket.
func isEndpoint(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	hasPort := strings.Contains(host, ":")
	return hasPort || strings.Contains(host, ".amazonaws.com") || strings.Contains(strings.ToUpper(host), "ENDPOINT")
}

// mayNameBucket reports whether name can equal bucket once its placeholders are filled in.
func mayNameBucket(name, bucket string) bool {
	literals := placeholder.Split(name, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	matched, _ := regexp.MatchString("^"+strings.Join(literals, ".*")+"$", bucket)
	return matched
}
