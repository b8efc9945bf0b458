package grq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"scrubber/internal/parallel"
)

const (
	pageSize  = 5000
	keepAlive = 5 * time.Minute
	// These two limit the search contexts in use. A scroll holds one on each of its shards,
	// and a node allows only 500 for all its clients together.
	scrollConcurrency = 4
	shardsPerScroll   = 24
	// nameBytesPerScroll keeps the index names within the server's limit of 4 kB for a request line.
	nameBytesPerScroll = 2048
)

// Scan visits every searchable document in the indices exactly once, or fails. The indices must be concrete,
// as [Client.Resolve] returns them. Calls of visit never overlap, and an error from visit ends the scan.
func (c *Client) Scan(ctx context.Context, indices []string, visit func([]Document) error) error {
	state, err := c.clusterState(ctx, c.names)
	if err != nil {
		return err
	}
	indices = sortedUnique(indices)
	for _, index := range indices {
		if err := state.checkSource(index); err != nil {
			return err
		}
	}

	visit = parallel.Serialize(visit)
	batches := state.batches(indices)
	return parallel.Each(ctx, scrollConcurrency, len(batches), func(ctx context.Context, i int) error {
		batch := batches[i]
		if err := c.scroll(ctx, batch, state.shardCount(batch...), visit); err != nil {
			return fmt.Errorf("read %s from GRQ at %s: %w", describeIndices(batch), c.displayURLs, err)
		}
		return nil
	})
}

// batches divides the indices into groups, one for each scroll. The server reads a scroll's shards in parallel.
func (s *clusterState) batches(indices []string) [][]string {
	var batches [][]string
	var shards, nameBytes int
	for _, index := range indices {
		indexShards := s.shardCount(index)
		if len(batches) == 0 || shards+indexShards > shardsPerScroll || nameBytes+len(index) > nameBytesPerScroll {
			batches = append(batches, nil)
			shards = 0
			nameBytes = 0
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], index)
		shards += indexShards
		nameBytes += len(index) + 1
	}
	return batches
}

func describeIndices(indices []string) string {
	if len(indices) > 3 {
		return fmt.Sprintf("%s and %d more indices", indices[0], len(indices)-1)
	}
	return strings.Join(indices, ", ")
}

type searchRequest struct {
	Size   int      `json:"size"`
	Sort   []string `json:"sort"`
	Source []string `json:"_source"`
}

type scrollRequest struct {
	ID string `json:"scroll_id"`
}

// scroll reads the indices with one scroll. It fails unless the search reaches the given number of shards
// and yields exactly as many documents as the server announced.
func (c *Client) scroll(ctx context.Context, indices []string, shards int, visit func([]Document) error) error {
	var page searchPage
	err := c.call(ctx, c.retrying, esapi.SearchRequest{
		Index:                     indices,
		Scroll:                    keepAlive,
		TrackTotalHits:            true,
		AllowPartialSearchResults: new(false),
		IgnoreUnavailable:         new(false),
		AllowNoIndices:            new(false),
		// Elasticsearch 7 would otherwise skip a frozen index, even if the request names it.
		IgnoreThrottled: new(false),
		Body:            jsonBody(searchRequest{Size: pageSize, Sort: []string{"_doc"}, Source: sourceFields}),
	}, &page)
	if err != nil {
		return err
	}
	id := page.ScrollID
	total := page.Hits.Total
	defer func() { c.clearScroll(ctx, id) }()
	if total.Relation != "eq" {
		return errors.New("the server gave no exact count of the documents")
	}
	if page.Shards.Total != shards {
		return fmt.Errorf("the search reached %d shards, but the indices have %d", page.Shards.Total, shards)
	}

	seen := 0
	for {
		documents, err := page.documents()
		if err != nil {
			return err
		}
		seen += len(documents)
		endedEarly := seen < total.Value && len(documents) == 0
		if seen > total.Value || endedEarly {
			return fmt.Errorf("the scroll gave %d of %d documents", seen, total.Value)
		}
		if len(documents) > 0 {
			if err := visit(documents); err != nil {
				return err
			}
		}
		if seen == total.Value {
			return nil
		}
		page = searchPage{}
		next := esapi.ScrollRequest{Scroll: keepAlive, Body: jsonBody(scrollRequest{id})}
		// This request is not retried, because a retry would skip the page whose reply was lost.
		if err := c.call(ctx, c.atMostOnce, next, &page); err != nil {
			return err
		}
		id = cmp.Or(page.ScrollID, id)
	}
}

// clearScroll frees a scroll's resources early. Errors are ignored, because the server frees them anyway after keepAlive.
func (c *Client) clearScroll(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if id != "" {
		_ = c.call(ctx, c.atMostOnce, esapi.ClearScrollRequest{Body: jsonBody(scrollRequest{id})}, &struct{}{})
	}
}

type searchPage struct {
	ScrollID        string `json:"_scroll_id"`
	TimedOut        bool   `json:"timed_out"`
	TerminatedEarly bool   `json:"terminated_early"`
	Shards          struct {
		Total      int `json:"total"`
		Successful int `json:"successful"`
		Failed     int `json:"failed"`
	} `json:"_shards"`
	Hits struct {
		Total struct {
			Value    int    `json:"value"`
			Relation string `json:"relation"`
		} `json:"total"`
		Hits []hit `json:"hits"`
	} `json:"hits"`
}

// documents returns the documents of the page. It fails if the page may be incomplete.
func (p *searchPage) documents() ([]Document, error) {
	shards := p.Shards
	switch {
	case p.TimedOut:
		return nil, errors.New("the search timed out")
	case p.TerminatedEarly:
		return nil, errors.New("the search ended early")
	case shards.Total == 0 || shards.Successful != shards.Total || shards.Failed != 0:
		// Unassigned shards count as neither successful nor failed.
		return nil, fmt.Errorf("%d of %d shards answered, and %d failed", shards.Successful, shards.Total, shards.Failed)
	}
	documents := make([]Document, len(p.Hits.Hits))
	for i := range documents {
		document, err := p.Hits.Hits[i].document()
		if err != nil {
			return nil, err
		}
		documents[i] = document
	}
	return documents, nil
}
