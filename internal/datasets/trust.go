package datasets

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Trust is the operator's word that GRQ is complete for a dataset type, or for one upload month of it.
type Trust struct {
	Type, Month string
}

// ParseTrust reads TYPE or TYPE:YYYY-MM.
func ParseTrust(text string) (Trust, error) {
	trust := Trust{Type: strings.TrimSpace(text)}
	var err error
	if colon := strings.LastIndexByte(trust.Type, ':'); colon >= 0 {
		trust = Trust{trust.Type[:colon], trust.Type[colon+1:]}
		_, err = time.Parse(monthLayout, trust.Month)
	}
	if trust.Type == "" || err != nil {
		return Trust{}, fmt.Errorf("--unsafe-trust-grq %q: write TYPE or TYPE:YYYY-MM, such as slc:2024-06", text)
	}
	return trust, nil
}

func (o Options) trusts(datasetType string, uploaded day) bool {
	return slices.ContainsFunc(o.Trust, func(t Trust) bool {
		return t.Type == datasetType && (t.Month == "" || t.Month == uploaded.month())
	})
}

// flagsToTrust returns the flag that vouches for a type's upload month, or none if the flag cannot name that type.
func flagsToTrust(datasetType string, uploaded day) []string {
	value := datasetType + ":" + uploaded.month()
	if trust, err := ParseTrust(value); err != nil || trust.Type != datasetType {
		return nil
	}
	if strings.ContainsAny(value, ",\"\n") { // the flag takes a line of CSV
		value = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
	}
	return []string{"--unsafe-trust-grq=" + value}
}
