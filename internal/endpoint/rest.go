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

// API is a client for one of HySDS's REST services. It never retries, because some methods are not safe to repeat.
type API struct {
	// Version is "v0.1" or "v0.2".
	Version string

	root   Address
	client *http.Client
}

// NewAPI returns a client. The URL may be that of the service, of one version of its API, or of any method.
// If the URL names no version, the client uses v0.1.
func NewAPI(rawURL string, transport http.RoundTripper) (*API, error) {
	root, err := Parse(rawURL)
	if err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport: transport,
		Timeout:   restTimeout,
		// A redirect would turn a POST into a GET, or lead to a login page.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	api := &API{Version: "v0.1", root: root, client: client}
	if parts := apiPath.FindStringSubmatch(root.URL.Path); parts != nil {
		root.URL.Path = parts[1]
		api.Version = parts[2]
	}
	root.URL.Path += "/api/" + api.Version
	return api, nil
}

// Reply is a successful reply. Each method sets only some of the fields.
type Reply struct {
	Success bool            `json:"success"`
	Result  json.RawMessage `json:"result"`
	Status  string          `json:"status"`
	Index   string          `json:"index"`
}

// StatusError is a reply that does not report success.
type StatusError struct {
	URL  string
	Code int
	// FromService is true if the service itself answered, and not some other server at that address.
	FromService bool
	Message     string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d %s: %s", e.URL, e.Code, http.StatusText(e.Code), e.Message)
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
	err = json.Unmarshal(text, &reply)
	if err == nil && reply.Success && response.StatusCode == http.StatusOK {
		return reply, nil
	}
	return Reply{}, newStatusError(request.URL, response.StatusCode, text)
}

func newStatusError(requestURL *url.URL, code int, body []byte) error {
	var failure struct {
		Success *bool           `json:"success"`
		Message json.RawMessage `json:"message"`
	}
	err := json.Unmarshal(body, &failure)
	fromService := err == nil && failure.Success != nil
	message := body
	if fromService && failure.Message != nil {
		message = failure.Message
	}
	return &StatusError{
		URL:         requestURL.String(),
		Code:        code,
		FromService: fromService,
		Message:     Excerpt(string(message)),
	}
}

// Excerpt shortens a server's text to one line without control characters, for use in an error message.
func Excerpt(text string) string {
	isSpaceOrControl := func(r rune) bool { return r <= ' ' || (r >= 0x7f && r <= 0x9f) }
	line := []rune(strings.Join(strings.FieldsFunc(text, isSpaceOrControl), " "))
	if len(line) > maxExcerpt {
		return string(line[:maxExcerpt]) + "..."
	}
	return string(line)
}
