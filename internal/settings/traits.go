package settings

import (
	"strings"

	"github.com/spf13/pflag"
)

// A trait says how a setting is read, recorded in a report, and inherited by apply.
type trait string

const (
	// secret is never recorded. It is hidden from --help, since other users can see a command line.
	secret trait = "secret"
	// notInherited is recorded, but apply does not take it from the report.
	notInherited trait = "not-inherited"
	// cumulative adds up over all sources, so that no protection replaces another.
	cumulative trait = "cumulative"
	// localPath is relative to the config file, and is recorded as an absolute path. A URL is left as it is.
	localPath trait = "local-path"
	// catalogURI may hold the path of a SQLite file, which is relative to the config file.
	catalogURI trait = "catalog-uri"
	// loginURL may hold a user and a password. It is recorded without them.
	loginURL trait = "login-url"
	// hostOrBucket never holds an object's key, so any @ in it follows credentials.
	hostOrBucket trait = "host-or-bucket"
)

func mark(flags *pflag.FlagSet, t trait, names ...string) {
	for _, name := range names {
		if err := flags.SetAnnotation(name, string(t), nil); err != nil {
			panic(err) // The name is mistyped in this package.
		}
		if t == secret {
			hide(flags, name)
		}
	}
}

// hide leaves a setting out of --help.
func hide(flags *pflag.FlagSet, name string) { flags.Lookup(name).Hidden = true }

// hideDefault leaves a flag's default out of --help, where its help text explains the default instead.
func hideDefault(flags *pflag.FlagSet, name string) { flags.Lookup(name).DefValue = "0" }

func has(flag *pflag.Flag, t trait) bool {
	_, found := flag.Annotations[string(t)]
	return found
}

func isList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}

func isBool(flag *pflag.Flag) bool { return flag.Value.Type() == "bool" }

func isUnsafe(flag *pflag.Flag) bool { return strings.HasPrefix(flag.Name, "unsafe-") }
