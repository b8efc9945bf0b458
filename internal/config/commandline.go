package config

import (
	"fmt"
	"regexp"

	"github.com/spf13/pflag"

	"scrubber/internal/usage"
)

// CheckCommandLine refuses what the parser lets pass: a second value for a flag that takes one, and misplaced secrets.
// It sets nothing.
func (c *Config) CheckCommandLine(flags *pflag.FlagSet, args []string) error {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.AddFlagSet(flags)
	given := map[*pflag.Flag]bool{}
	err := again.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if given[flag] && !IsList(flag) {
			return fmt.Errorf("--%s is given twice, and takes one value: keep one", flag.Name)
		}
		given[flag] = true
		return c.checkForSecrets("--"+flag.Name, flag, value)
	})
	if err != nil {
		return err
	}
	for _, argument := range again.Args() {
		if err := RefuseCredentials("an argument", argument); err != nil {
			return err
		}
	}
	return nil
}

var valueOfMistypedFlag = regexp.MustCompile(`(?s)( -[\w-]*)[^\w-].*`)

// WithoutValue cuts the parser's complaint about a mistyped flag off after its name: what follows may be a password.
func WithoutValue(err error) error {
	switch err.(type) { //nolint:errorlint // The parser returns them bare.
	case *pflag.NotExistError, *pflag.InvalidSyntaxError:
		return usage.Errorf("%s", valueOfMistypedFlag.ReplaceAllString(err.Error(), "$1"))
	}
	return err
}
