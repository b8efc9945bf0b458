package grq

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"scrubber/internal/endpoint"
)

// Record is a dataset's document, as HySDS's publisher builds it.
type Record struct {
	ID string `json:"id"`
	// Dataset and Version name the index.
	Dataset string `json:"dataset"`
	Version string `json:"version"`
	// IPath, Level and Type come from the dataset's entry in datasets.json.
	IPath string `json:"ipath"`
	Level string `json:"dataset_level"`
	Type  string `json:"dataset_type"`

	Label   string    `json:"label,omitempty"`
	Created time.Time `json:"creation_timestamp,omitzero"`
	Start   time.Time `json:"starttime,omitzero"`
	End     time.Time `json:"endtime,omitzero"`

	URLs       []string `json:"urls"`
	BrowseURLs []string `json:"browse_urls"`
	// Metadata is the dataset's met.json.
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

func (r Record) index(prefix string) string {
	return strings.ToLower(prefix + "_" + r.Version + "_" + r.Dataset)
}

// encode adds the fields that repeat others. Tosca expects lists, never null.
func (r Record) encode(indexed time.Time) ([]byte, error) {
	if r.ID == "" || r.Dataset == "" || r.Version == "" {
		return nil, errors.New("a GRQ record needs an ID, a dataset and a version")
	}
	r.URLs, r.BrowseURLs = append([]string{}, r.URLs...), append([]string{}, r.BrowseURLs...)
	return json.Marshal(struct {
		Record
		ObjectID      string     `json:"objectid"`
		SystemVersion string     `json:"system_version"`
		Images        []struct{} `json:"images"`
		Prov          struct{}   `json:"prov"`
		Indexed       time.Time  `json:"@timestamp,omitzero"`
	}{Record: r, ObjectID: r.ID, SystemVersion: r.Version, Images: []struct{}{}, Indexed: indexed})
}

// recordMappings agree with GRQ's template, which the server merges in where it is installed.
// Without date detection, a text that looks like a date cannot make the next record fail.
const recordMappings = `{"mappings":{"date_detection":false,"properties":{
	"@timestamp":{"type":"date"},"creation_timestamp":{"type":"date"},"starttime":{"type":"date"},"endtime":{"type":"date"}}}}`

// Publish writes a record into the index that GRQ would choose, ALIAS_VERSION_DATASET, and puts that under alias.
// Where alias is a plain index, it writes into that. The record is searchable on return.
func (c *Client) Publish(ctx context.Context, alias string, doc Record) (index string, err error) {
	source, err := doc.encode(time.Now().UTC().Truncate(time.Millisecond))
	if err != nil {
		return "", err
	}
	index, err = c.prepareIndex(ctx, alias, doc.index(alias))
	if err == nil {
		err = c.write(ctx, address{index, doc.ID}, source)
	}
	if err != nil {
		return "", fmt.Errorf("index %s in GRQ at %s: %w", doc.ID, c.where, err)
	}
	return index, nil
}

func (c *Client) prepareIndex(ctx context.Context, alias, index string) (string, error) {
	if _, err := indexNames([]string{index}); err != nil || strings.ContainsAny(index, "*,") {
		return "", fmt.Errorf("%q cannot be the name of an index", index)
	}
	if ready, err := c.underAlias(ctx, alias, index); ready != "" || err != nil {
		return ready, err
	}
	err := c.call(ctx, c.repeatable, esapi.IndicesCreateRequest{Index: index, Body: strings.NewReader(recordMappings)}, &struct{}{})
	if err != nil && !isKind(err, "resource_already_exists_exception") {
		return "", err
	}
	// An alias that the template has just given the index stays as it is.
	if ready, err := c.underAlias(ctx, alias, index); ready != "" || err != nil {
		return ready, err
	}
	actions := map[string][]map[string]map[string]string{"actions": {{"add": {"index": index, "alias": alias}}}}
	return index, c.call(ctx, c.repeatable, esapi.IndicesUpdateAliasesRequest{Body: jsonBody(actions)}, &struct{}{})
}

// underAlias returns index if alias leads to it, alias if that is a plain index, and otherwise nothing.
func (c *Client) underAlias(ctx context.Context, alias, index string) (string, error) {
	state, err := c.state(ctx, []string{alias})
	if err != nil {
		return "", err
	}
	for _, name := range []string{alias, index} {
		if _, exists := state.Metadata.Indices[name]; exists {
			return name, nil
		}
	}
	return "", nil
}

// write uses a bulk request because that keeps the ID out of the URL.
func (c *Client) write(ctx context.Context, target address, source []byte) error {
	action, err := json.Marshal(map[string]address{"index": target})
	if err != nil {
		return err
	}
	var reply struct {
		Errors *bool `json:"errors"`
		Items  [1]struct {
			Index struct {
				Error cause `json:"error"`
			} `json:"index"`
		} `json:"items"`
	}
	lines := bytes.NewReader(fmt.Appendf(nil, "%s\n%s\n", action, source))
	if err := c.call(ctx, c.repeatable, esapi.BulkRequest{Refresh: "true", Body: lines}, &reply); err != nil {
		return err
	}
	if reply.Errors == nil || *reply.Errors {
		return fmt.Errorf("the server rejected it (%s)", reply.Items[0].Index.Error)
	}
	return nil
}

// PublishREST hands a record to GRQ's REST API, v0.1 unless apiURL names v0.2. Only v0.1 tells the index.
// It shares the client's TLS settings, but sends only the credentials in apiURL.
func (c *Client) PublishREST(ctx context.Context, apiURL string, doc Record) (index string, err error) {
	const method = "grq/dataset/index"
	api, err := endpoint.NewAPI(apiURL, c.signer.network)
	if err != nil {
		return "", fmt.Errorf("GRQ API URL: %w", err)
	}
	source, err := doc.encode(time.Time{})
	if err != nil {
		return "", err
	}
	c.signer.requests.Add(1)
	var reply endpoint.Reply
	if api.Version == "v0.1" {
		reply, err = api.PostForm(ctx, method, url.Values{"dataset_info": {string(source)}})
	} else {
		// The body is a JSON string that holds the list of records.
		reply, err = api.PostJSON(ctx, method, jsonBody("["+string(source)+"]"))
	}
	if err != nil {
		return "", fmt.Errorf("index %s through GRQ's API: %w", doc.ID, err)
	}
	return reply.Index, nil
}
