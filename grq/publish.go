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

// Record is a document to publish. It has the fields that HySDS's own publisher writes.
type Record struct {
	ID string `json:"id"`
	// Dataset is the type of dataset. Together with Version, it determines the name of the index.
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

// encode returns the record as JSON, with the fields that HySDS derives from the others.
func (r Record) encode(indexed time.Time) ([]byte, error) {
	if r.ID == "" || r.Dataset == "" || r.Version == "" {
		return nil, errors.New("a GRQ record needs an ID, a dataset and a version")
	}
	// Tosca, the web interface of GRQ, needs empty lists instead of null.
	r.URLs = append([]string{}, r.URLs...)
	r.BrowseURLs = append([]string{}, r.BrowseURLs...)
	return json.Marshal(struct {
		Record
		ObjectID      string     `json:"objectid"`
		SystemVersion string     `json:"system_version"`
		Images        []struct{} `json:"images"`
		Prov          struct{}   `json:"prov"`
		Indexed       time.Time  `json:"@timestamp,omitzero"`
	}{
		Record:        r,
		ObjectID:      r.ID,
		SystemVersion: r.Version,
		Images:        []struct{}{},
		Indexed:       indexed,
	})
}

// recordMappings are the mappings of a new index. They agree with GRQ's index template, which the server merges in
// if it is installed. Date detection is off, or a string that looks like a date would make later records fail.
const recordMappings = `{"mappings":{"date_detection":false,"properties":{
	"@timestamp":{"type":"date"},"creation_timestamp":{"type":"date"},` +
	`"starttime":{"type":"date"},"endtime":{"type":"date"}}}}`

// Publish writes a record into the index that GRQ would choose, ALIAS_VERSION_DATASET, and returns the index's name.
// If necessary, it creates that index and adds it to alias. If alias is itself a concrete index, Publish writes
// into that. The record is searchable when Publish returns.
func (c *Client) Publish(ctx context.Context, alias string, record Record) (index string, err error) {
	source, err := record.encode(time.Now().UTC().Truncate(time.Millisecond))
	if err != nil {
		return "", err
	}
	index, err = c.prepareIndex(ctx, alias, record.index(alias))
	if err == nil {
		err = c.write(ctx, documentRef{Index: index, ID: record.ID}, source)
	}
	if err != nil {
		return "", fmt.Errorf("index %s in GRQ at %s: %w", record.ID, c.displayURLs, err)
	}
	return index, nil
}

// prepareIndex makes sure that index exists and belongs to alias. It returns the index to write into.
func (c *Client) prepareIndex(ctx context.Context, alias, index string) (string, error) {
	if _, err := parseIndexNames([]string{index}); err != nil || strings.ContainsAny(index, "*,") {
		return "", fmt.Errorf("%q cannot be the name of an index", index)
	}
	if target, err := c.existingTarget(ctx, alias, index); target != "" || err != nil {
		return target, err
	}
	create := esapi.IndicesCreateRequest{Index: index, Body: strings.NewReader(recordMappings)}
	err := c.call(ctx, c.retrying, create, &struct{}{})
	if err != nil && !hasErrorType(err, "resource_already_exists_exception") {
		return "", err
	}
	// GRQ's template may have added the alias, possibly with a filter. Adding the alias again would remove that filter.
	if target, err := c.existingTarget(ctx, alias, index); target != "" || err != nil {
		return target, err
	}
	actions := map[string][]map[string]map[string]string{"actions": {{"add": {"index": index, "alias": alias}}}}
	return index, c.call(ctx, c.retrying, esapi.IndicesUpdateAliasesRequest{Body: jsonBody(actions)}, &struct{}{})
}

// existingTarget returns alias if that is a concrete index, index if it already belongs to alias, and otherwise "".
func (c *Client) existingTarget(ctx context.Context, alias, index string) (string, error) {
	state, err := c.clusterState(ctx, []string{alias})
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

// write stores one document. It uses a bulk request because that keeps the ID out of the URL.
func (c *Client) write(ctx context.Context, target documentRef, source []byte) error {
	action, err := json.Marshal(map[string]documentRef{"index": target})
	if err != nil {
		return err
	}
	var reply struct {
		Errors *bool `json:"errors"`
		Items  [1]struct {
			Index struct {
				Error errorCause `json:"error"`
			} `json:"index"`
		} `json:"items"`
	}
	lines := bytes.NewReader(fmt.Appendf(nil, "%s\n%s\n", action, source))
	if err := c.call(ctx, c.retrying, esapi.BulkRequest{Refresh: "true", Body: lines}, &reply); err != nil {
		return err
	}
	if reply.Errors == nil || *reply.Errors {
		return fmt.Errorf("the server rejected it (%s)", reply.Items[0].Index.Error)
	}
	return nil
}

// PublishREST sends a record to GRQ's REST API. It uses v0.1 of the API unless apiURL names v0.2, and only v0.1 returns
// the name of the index. It uses the client's TLS settings, but no credentials other than those in apiURL.
func (c *Client) PublishREST(ctx context.Context, apiURL string, record Record) (index string, err error) {
	const method = "grq/dataset/index"
	api, err := endpoint.NewAPI(apiURL, c.signer.network)
	if err != nil {
		return "", fmt.Errorf("GRQ API URL: %w", err)
	}
	source, err := record.encode(time.Time{})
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
		return "", fmt.Errorf("index %s through GRQ's API: %w", record.ID, err)
	}
	return reply.Index, nil
}
