package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	restTimeout  = 3 * time.Minute
	maxRESTReply = 4 << 20
	maxExcerpt   = 300
)

var apiPath = regexp.MustCompile(`^(.*)/api/(v0\.[12])(?:/.*)?$`)

// API is one of HySDS's REST services. It sends each request once: they are not all safe to repeat.
type API struct {
	// Version is "v0.1" or "v0.2".
	Version string

	root   Address
	client *http.Client
}

// NewAPI takes the URL of the service, of one version of its API or of any method. The default version is v0.1.
func NewAPI(rawURL string, transport http.RoundTripper) (*API, error) {
	root, err := Parse(rawURL)
	if err != nil {
		return nil, err
	}
	api := &API{Version: "v0.1", root: root, client: &http.Client{
		Transport: transport,
		Timeout:   restTimeout,
		// A redirect would turn a POST into a GET, or lead to a login page.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if parts := apiPath.FindStringSubmatch(root.URL.Path); parts != nil {
		root.URL.Path, api.Version = parts[1], parts[2]
	}
	root.URL.Path += "/api/" + api.Version
	return api, nil
}

// Reply holds the fields that HySDS's methods answer with.
type Reply struct {
	Success bool            `json:"success"`
	Result  json.RawMessage `json:"result"`
	Status  string          `json:"status"`
	Index   string          `json:"index"`
}

// StatusError is any answer but success.
type StatusError struct {
	URL  string
	Code int
	// FromService is true if the service itself answered, and not some other server at that address.
	FromService bool
	Message     string
}

func (r *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s: %s", r.URL, r.Code, http.StatusText(r.Code), r.Message)
}

// Get calls a method, such as "job/status".
func (a *API) Get(ctx context.Context, method string, query url.Values) (Reply, error) {
	return a.call(ctx, http.MethodGet, method+"?"+query.Encode(), "", nil)
}

// PostForm calls a method with form fields.
func (a *API) PostForm(ctx context.Context, method string, form url.Values) (Reply, error) {
	return a.call(ctx, http.MethodPost, method, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

// PostJSON calls a method with a JSON body.
func (a *API) PostJSON(ctx context.Context, method string, body io.Reader) (Reply, error) {
	return a.call(ctx, http.MethodPost, method, "application/json", body)
}

func (a *API) call(ctx context.Context, verb, method, contentType string, body io.Reader) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, verb, a.root.URL.String()+"/"+method, body)
	if err != nil {
		return Reply{}, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if user := a.root.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxRESTReply))
	if err != nil {
		return Reply{}, fmt.Errorf("read the reply of %s: %w", request.URL, err)
	}

	var reply Reply
	if json.Unmarshal(text, &reply) == nil && reply.Success && response.StatusCode == http.StatusOK {
		return reply, nil
	}
	var failure struct {
		Success *bool           `json:"success"`
		Message json.RawMessage `json:"message"`
	}
	own := json.Unmarshal(text, &failure) == nil && failure.Success != nil
	if own && failure.Message != nil {
		text = failure.Message
	}
	return Reply{}, &StatusError{URL: request.URL.String(), Code: response.StatusCode, FromService: own, Message: Excerpt(string(text))}
}

// Excerpt makes a server's text fit one line of an error message.
func Excerpt(text string) string {
	line := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }), " "))
	if len(line) > maxExcerpt {
		return string(line[:maxExcerpt]) + "..."
	}
	return string(line)
}
