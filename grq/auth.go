package grq

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/bgentry/go-netrc/netrc"

	"scrubber/internal/endpoint"
	"scrubber/internal/textfile"
)

// signer is an HTTP transport that adds credentials and counts requests. It runs once for each attempt,
// so that a retry on another node is signed for that node.
type signer struct {
	network  http.RoundTripper
	sign     signFunc
	requests atomic.Int64
}

// signFunc adds credentials to a request.
type signFunc func(*http.Request) error

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.requests.Add(1)
	request = request.Clone(request.Context())
	if err := s.sign(request); err != nil {
		return nil, err
	}
	return s.network.RoundTrip(request)
}

func newSigner(ctx context.Context, config Config, nodes []endpoint.Address) (*signer, error) {
	network, err := endpoint.NewTransport(config.CAFile, config.SkipVerify)
	if err != nil {
		return nil, fmt.Errorf("GRQ: %w", err)
	}
	// Compression makes a scan's replies a tenth as large, but over loopback it only costs time.
	network.DisableCompression = net.ParseIP(nodes[0].URL.Hostname()).IsLoopback()
	sign, err := chooseAuth(ctx, config, nodes)
	if err != nil {
		return nil, err
	}
	return &signer{network: network, sign: sign}, nil
}

// chooseAuth returns the authentication method that config selects.
func chooseAuth(ctx context.Context, config Config, nodes []endpoint.Address) (signFunc, error) {
	hasKey := config.APIKey != ""
	hasUser := config.Username != ""
	switch {
	case config.SigV4 && (hasKey || hasUser), hasKey && hasUser:
		return nil, errors.New("GRQ has more than one way to sign in: keep one of API key, username and SigV4")
	case config.SigV4:
		return sigV4Auth(ctx, config.Region, nodes[0].URL.Hostname())
	case hasKey:
		return apiKeyAuth(config.APIKey), nil
	}
	user, err := basicUser(config, nodes)
	if err != nil {
		return nil, err
	}
	return basicAuth(user), nil
}

func apiKeyAuth(key string) signFunc {
	return func(request *http.Request) error {
		request.Header.Set("Authorization", "ApiKey "+strings.TrimSpace(key))
		return nil
	}
}

// basicAuth adds no credentials if user is nil.
func basicAuth(user *url.Userinfo) signFunc {
	return func(request *http.Request) error {
		if user != nil {
			password, _ := user.Password()
			request.SetBasicAuth(user.Username(), password)
		}
		return nil
	}
}

// basicUser returns the credentials from config, a node's URL or ~/.netrc-os, in that order, or nil if there are none.
func basicUser(config Config, nodes []endpoint.Address) (*url.Userinfo, error) {
	if config.Username != "" {
		return url.UserPassword(config.Username, config.Password), nil
	}
	for _, node := range nodes {
		if node.User != nil {
			password, _ := node.User.Password()
			return url.UserPassword(node.User.Username(), cmp.Or(config.Password, password)), nil
		}
	}
	if config.Password != "" {
		return nil, errors.New("GRQ has a password but no username")
	}
	return netrcUser(nodes[0].URL.Hostname())
}

// netrcUser returns the credentials for host from ~/.netrc-os, where HySDS keeps them, or nil if there are none.
func netrcUser(host string) (*url.Userinfo, error) {
	home, _ := os.UserHomeDir()
	if home == "" {
		return nil, nil
	}
	path := filepath.Join(home, ".netrc-os")
	text, err := textfile.Read(path)
	// Docker mounts an empty folder in place of a file that the worker does not have.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("GRQ credentials: %w", err)
	}
	entries, err := netrc.Parse(bytes.NewReader(text))
	if err != nil {
		// The parser's error is left out because it may quote a password.
		return nil, fmt.Errorf("%s is not a netrc file: expected \"default login USER password PASSWORD\"", path)
	}
	// Python's netrc, which HySDS uses, treats "machine default" like "default".
	entry := cmp.Or(entries.FindMachine(host), entries.FindMachine("default"))
	if entry == nil {
		return nil, nil
	}
	return url.UserPassword(entry.Login, entry.Password), nil
}

var amazonHost = regexp.MustCompile(`\.([a-z0-9-]+)\.es\.amazonaws\.com(?:\.cn)?$`)

func sigV4Auth(ctx context.Context, region, host string) (signFunc, error) {
	if match := amazonHost.FindStringSubmatch(host); match != nil {
		region = cmp.Or(region, match[1])
	}
	awsConfig, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err != nil {
		return nil, fmt.Errorf("AWS credentials for GRQ: %w", err)
	}
	if awsConfig.Region == "" {
		return nil, errors.New("SigV4 for GRQ needs a region: set AWS_REGION")
	}
	v4Signer := v4.NewSigner()
	return func(request *http.Request) error {
		credentials, err := awsConfig.Credentials.Retrieve(request.Context())
		if err != nil {
			return fmt.Errorf("AWS credentials: %w", err)
		}
		hash, err := bodyHash(request)
		if err != nil {
			return err
		}
		return v4Signer.SignHTTP(request.Context(), credentials, request, hash, "es", awsConfig.Region, time.Now())
	}, nil
}

// bodyHash returns the hexadecimal SHA-256 of a request's body, without consuming the body.
func bodyHash(request *http.Request) (string, error) {
	hash := sha256.New()
	if request.GetBody != nil {
		body, err := request.GetBody()
		if err != nil {
			return "", err
		}
		if _, err := io.Copy(hash, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
