package config

import (
	"slices"

	"github.com/spf13/pflag"

	"scrubber/report"
)

// Settings returns, without secrets, what was set, and the defaults of the groups that are in use.
func (c *Config) Settings() []report.Setting {
	var settings []report.Setting
	inUse := map[*pflag.Flag]bool{}
	for _, s := range c.sections {
		used := false
		s.flags.VisitAll(func(flag *pflag.Flag) { used = used || flag.Changed })
		s.flags.VisitAll(func(flag *pflag.Flag) { inUse[flag] = used })
	}
	c.each(func(name string, flag *pflag.Flag) {
		values := Values(flag)
		unset := !flag.Changed && (len(values) == 0 || slices.Contains([]string{"", "0", "0s", "false"}, values[0]))
		if !inUse[flag] || unset || has(flag, secret) {
			return
		}
		for i, value := range values {
			if values[i] = withoutCredentials(value); has(flag, localPath) && value != "" {
				values[i] = pathFrom("", values[i])
			}
		}
		settings = append(settings, report.Setting{Name: name, Values: values})
	})
	return settings
}

// Values returns a setting in the form that Fill takes.
func Values(flag *pflag.Flag) []string {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return slices.Clone(list.GetSlice())
	}
	return []string{flag.Value.String()}
}
