package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"scrubber/internal/endpoint"
	"scrubber/internal/usage"
)

// signingParameter is a parameter that signs a URL, with all that follows it.
const signingParameter = `[?&;][\w-]*(?i:password|secret|token|signature|credential|(?:api|access)[_-]?key)[\w-]*=\S*`

var (
	// A secret may hold a slash, so a colon in the host's place counts with any later @.
	urlWithUser = regexp.MustCompile(`(?s)^[^/]*://[^/]*(@|:.*@)`)
	// GRQ spells a key s3://HOST:PORT/BUCKET/KEY, and there a later @ is the key's.
	urlWithPort = regexp.MustCompile(`^[^/]*://([a-z0-9.-]+|\[[0-9a-f:]+\]):\d{1,5}/[a-z0-9._-]{3,}/`)
	signedURL   = regexp.MustCompile(`(?s)^[^/]*://.*` + signingParameter)

	urlInText    = regexp.MustCompile(`[a-zA-Z0-9]://\S+`)
	secretsOfURL = regexp.MustCompile(`(?s)(://).*@|` + signingParameter)
)

// HoldsCredentials reports whether a value is a URL, of any scheme, with a user, a password or a token in it.
// An @ in a key is none of them.
func HoldsCredentials(value string) bool {
	return urlWithUser.MatchString(value) && !urlWithPort.MatchString(value) || signedURL.MatchString(value)
}

// withoutCredentials returns any other value as it is.
func withoutCredentials(value string) string {
	if !HoldsCredentials(value) {
		return value
	}
	return secretsOfURL.ReplaceAllString(value, "$1")
}

// Redact takes the credentials out of the URLs in a text.
func Redact(text string) string { return urlInText.ReplaceAllStringFunc(text, withoutCredentials) }

// RefuseCredentials returns an error, which quotes nothing, if the value of what is named holds credentials.
func RefuseCredentials(name, value string) error {
	if HoldsCredentials(value) {
		return credentialsError(name)
	}
	return nil
}

func credentialsError(name string) error {
	return usage.Errorf("%s cannot hold a user, a password or a token: take them out of the URL. S3's credentials come from the AWS variables or --s3-profile, "+
		"and a catalog's from SCRUBBER_ICEBERG_CATALOG_TOKEN or SCRUBBER_ICEBERG_CATALOG_CREDENTIAL", name)
}

// checkForSecrets refuses the values of a flag that would carry a secret into messages, reports or a job's parameters.
func (c *Config) checkForSecrets(name string, flag *pflag.Flag, values ...string) error {
	if has(flag, secret) {
		return nil
	}
	if swallowed := c.secretKeyIn(strings.Join(values, "\n")); swallowed != "" {
		return fmt.Errorf("%s runs on into %s: check the quotes, the indentation and the space after the colon", name, swallowed)
	}
	if has(flag, signsIn) {
		return checkSignInURLs(name, flag, values)
	}
	for _, value := range values {
		if has(flag, address) && strings.Contains(value, "@") && !strings.Contains(value, ":///") || HoldsCredentials(value) {
			return credentialsError(name)
		}
	}
	return nil
}

// secretKeyIn finds a secret's line that has become part of another value.
func (c *Config) secretKeyIn(value string) (found string) {
	spelled := variableOf(value)
	c.each(func(name string, flag *pflag.Flag) {
		key := strings.TrimPrefix(variableOf(flag.Name), variablePrefix)
		if has(flag, secret) && (strings.Contains(spelled, key+":") || strings.Contains(spelled, key+"=")) {
			found = name
		}
	})
	return found
}

// checkSignInURLs demands that credentials stand where they can be told from the rest of the URL.
func checkSignInURLs(name string, flag *pflag.Flag, urls []string) error {
	if IsList(flag) {
		urls = strings.Split(strings.Join(urls, ","), ",")
	}
	if !slices.ContainsFunc(urls, func(url string) bool { return strings.ContainsAny(url, "@?") }) {
		return nil
	}
	for _, url := range Trimmed(urls) {
		if _, err := endpoint.Parse(url); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
