package hysds

import (
	"net/netip"
	"regexp"
	"strings"
)

// placeholder is anything in a location that is filled in later: at deploy time, or for each dataset.
var placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}|\$?\{[^{}]*\}`)

// splitLocation returns the bucket and the key template of an S3 location, either of which may hold placeholders.
// Osaka takes both s3://ENDPOINT/BUCKET/KEY and s3://BUCKET/KEY; scanned, the bucket at hand, settles a doubt.
func splitLocation(location, scanned string) (bucket, template string, onS3 bool) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(location), "://")
	if scheme = strings.ToLower(scheme); !strings.HasPrefix(scheme, "s3") && !placeholder.MatchString(scheme) {
		return "", "", false
	}
	host, path, _ := strings.Cut(rest, "/")
	first, below, _ := strings.Cut(path, "/")
	_, notAnAddress := netip.ParseAddr(host)
	switch upper := strings.ToUpper(host); {
	case host == scanned:
		return host, path, true
	case strings.HasPrefix(host, scanned+".s3.") || strings.HasPrefix(host, scanned+".s3-"):
		return scanned, path, true
	case strings.Contains(host, ":"), notAnAddress == nil, strings.Contains(host, ".amazonaws.com"),
		strings.Contains(upper, "ENDPOINT"), first == scanned,
		strings.HasPrefix(first, "{{") && !strings.Contains(upper, "BUCKET"):
		return first, below, true
	}
	return host, path, true
}

// mayBe reports whether a bucket name, with its placeholders filled in, can be the scanned one.
func mayBe(bucket, scanned string) bool {
	fixed := placeholder.Split(bucket, -1)
	for i := range fixed {
		fixed[i] = regexp.QuoteMeta(fixed[i])
	}
	matched, _ := regexp.MatchString("^"+strings.Join(fixed, ".*")+"$", scanned)
	return matched
}
