package datasets

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Trust is one value of --unsafe-trust-grq: the operator's statement that GRQ is complete for a dataset type.
type Trust struct {
	Type string
	// Month, if set, limits the statement to the datasets uploaded in that month, written as YYYY-MM.
	Month string
}

// ParseTrust parses TYPE or TYPE:YYYY-MM.
func ParseTrust(text string) (Trust, error) {
	trust := Trust{Type: strings.TrimSpace(text)}
	var err error
	if colon := strings.LastIndexByte(trust.Type, ':'); colon >= 0 {
		trust = Trust{Type: trust.Type[:colon], Month: trust.Type[colon+1:]}
		_, err = time.Parse(monthFormat, trust.Month)
	}
	if trust.Type == "" || err != nil {
		return Trust{}, fmt.Errorf("--unsafe-trust-grq %q: write TYPE or TYPE:YYYY-MM, such as slc:2024-06", text)
	}
	return trust, nil
}

// trusts reports whether --unsafe-trust-grq covers the datasets of a type that were uploaded on a given day.
func (o Options) trusts(datasetType string, uploaded day) bool {
	return slices.ContainsFunc(o.Trust, func(t Trust) bool {
		return t.Type == datasetType && (t.Month == "" || t.Month == uploaded.month())
	})
}

// flagsToTrust returns the flag that covers a type in the month of a given day, or nil if the flag cannot name that type.
func flagsToTrust(datasetType string, uploaded day) []string {
	value := datasetType + ":" + uploaded.month()
	if trust, err := ParseTrust(value); err != nil || trust.Type != datasetType {
		return nil
	}
	if strings.ContainsAny(value, ",\"\n") { // the flag's value is parsed as a line of CSV
		value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return []string{"--unsafe-trust-grq=" + value}
}
