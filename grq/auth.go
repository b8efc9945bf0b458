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

// signer adds the credentials below the retries, so that each attempt is signed for the node that it goes to.
type signer struct {
	network  http.RoundTripper
	sign     func(*http.Request) error
	requests atomic.Int64
}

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
	// Compression makes a scan's replies a tenth as large, but on this host it would only cost time.
	network.DisableCompression = net.ParseIP(nodes[0].URL.Hostname()).IsLoopback()
	s := &signer{network: network}

	switch hasKey, hasUser := config.APIKey != "", config.Username != ""; {
	case config.SigV4 && (hasKey || hasUser), hasKey && hasUser:
		return nil, errors.New("GRQ has more than one way to sign in: keep one of API key, username and SigV4")
	case config.SigV4:
		s.sign, err = sigV4(ctx, config.Region, nodes[0].URL.Hostname())
	case hasKey:
		s.sign = func(request *http.Request) error {
			request.Header.Set("Authorization", "ApiKey "+strings.TrimSpace(config.APIKey))
			return nil
		}
	default:
		var user *url.Userinfo
		user, err = basicUser(config, nodes)
		s.sign = func(request *http.Request) error {
			if password, _ := user.Password(); user != nil {
				request.SetBasicAuth(user.Username(), password)
			}
			return nil
		}
	}
	return s, err
}

// basicUser returns nil if there are no credentials.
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

// netrcUser reads the file in which HySDS keeps OpenSearch's credentials.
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
		// The parser's message may quote a password.
		return nil, fmt.Errorf("%s is not a netrc file: expected \"default login USER password PASSWORD\"", path)
	}
	// Python's netrc, which HySDS uses, takes "machine default" for "default".
	entry := cmp.Or(entries.FindMachine(host), entries.FindMachine("default"))
	if entry == nil {
		return nil, nil
	}
	return url.UserPassword(entry.Login, entry.Password), nil
}

var amazonHost = regexp.MustCompile(`\.([a-z0-9-]+)\.es\.amazonaws\.com(?:\.cn)?$`)

func sigV4(ctx context.Context, region, host string) (func(*http.Request) error, error) {
	if named := amazonHost.FindStringSubmatch(host); named != nil {
		region = cmp.Or(region, named[1])
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err != nil {
		return nil, fmt.Errorf("AWS credentials for GRQ: %w", err)
	}
	if aws.Region == "" {
		return nil, errors.New("SigV4 for GRQ needs a region: set AWS_REGION")
	}
	signatures := v4.NewSigner()
	return func(request *http.Request) error {
		credentials, err := aws.Credentials.Retrieve(request.Context())
		if err != nil {
			return fmt.Errorf("AWS credentials: %w", err)
		}
		hash := sha256.New()
		if request.GetBody != nil {
			body, err := request.GetBody()
			if err == nil {
				_, err = io.Copy(hash, body)
			}
			if err != nil {
				return err
			}
		}
		return signatures.SignHTTP(request.Context(), credentials, request, hex.EncodeToString(hash.Sum(nil)), "es", aws.Region, time.Now())
	}, nil
}
