// Package endpoint holds what the clients of GRQ and Mozart share: URLs that may carry a password, TLS, and HySDS's REST replies.
package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"scrubber/internal/textfile"
)

// Address is a server's URL with its credentials set apart, so that the URL is safe to print.
type Address struct {
	// URL has no trailing slash.
	URL  *url.URL
	User *url.Userinfo
}

// Parse reads an HTTP or HTTPS URL. Its errors quote no part of it.
func Parse(text string) (Address, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	// An unescaped / ? or # in a password pushes the rest of it, and the @, out of the authority.
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		strings.Contains(parsed.Path, "@") || parsed.RawQuery != "" || parsed.Fragment != "" {
		return Address{}, errors.New("expected http://HOST:PORT or https://HOST:PORT, with any special characters of a password percent-encoded")
	}
	return Address{URL: &url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimRight(parsed.Path, "/")}, User: parsed.User}, nil
}

// NewTransport returns a transport that trusts the system's authorities and those in caFile, if one is named.
func NewTransport(caFile string, skipVerify bool) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: skipVerify} //nolint:gosec // Only at the operator's request.
	if caFile != "" {
		certificates, err := textfile.Read(caFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("read the system's certificates: %w", err)
		}
		if !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", caFile)
		}
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
	}, nil
}

// IsUntrusted reports whether a request failed on the server's certificate.
func IsUntrusted(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}
