package grq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"
)

const (
	pageSize  = 5000
	keepAlive = 5 * time.Minute
	// A scroll holds a context on each of its shards, and a node allows 500 for all its clients.
	concurrentScrolls = 4
	shardsPerScroll   = 24
	// A request line may have 4 kB.
	namesPerScroll = 2048
)

// Scan visits every searchable document of some concrete indices once, or fails. Calls of visit never overlap.
func (c *Client) Scan(ctx context.Context, indices []string, visit func([]Document) error) error {
	state, err := c.state(ctx, c.names)
	if err != nil {
		return err
	}
	indices = slices.Compact(slices.Sorted(slices.Values(indices)))
	for _, index := range indices {
		if err := state.checkSource(index); err != nil {
			return err
		}
	}

	var visiting sync.Mutex
	var stopped error
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentScrolls)
	for _, batch := range state.batches(indices) {
		group.Go(func() error {
			err := c.scroll(ctx, batch, state.shardCount(batch...), func(page []Document) error {
				visiting.Lock()
				defer visiting.Unlock()
				if stopped == nil {
					stopped = visit(page)
				}
				return stopped
			})
			if err != nil {
				return fmt.Errorf("read %s from GRQ at %s: %w", describe(batch), c.where, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// batches groups the indices that one scroll reads. The server reads a scroll's shards in parallel.
func (s *clusterState) batches(indices []string) (batches [][]string) {
	var shards, length int
	for _, index := range indices {
		own := s.shardCount(index)
		if len(batches) == 0 || shards+own > shardsPerScroll || length+len(index) > namesPerScroll {
			batches, shards, length = append(batches, nil), 0, 0
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], index)
		shards, length = shards+own, length+len(index)+1
	}
	return batches
}

func describe(indices []string) string {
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

func (c *Client) scroll(ctx context.Context, indices []string, shards int, visit func([]Document) error) error {
	var page searchPage
	err := c.call(ctx, c.repeatable, esapi.SearchRequest{
		Index: indices, Scroll: keepAlive, TrackTotalHits: true,
		AllowPartialSearchResults: new(false), IgnoreUnavailable: new(false), AllowNoIndices: new(false),
		// Elasticsearch 7 would leave out a frozen index, even one that is named.
		IgnoreThrottled: new(false),
		Body:            jsonBody(searchRequest{Size: pageSize, Sort: []string{"_doc"}, Source: sourceFields}),
	}, &page)
	if err != nil {
		return err
	}
	id, total := page.ScrollID, page.Hits.Total
	defer func() { c.clearScroll(ctx, id) }()
	if total.Relation != "eq" {
		return errors.New("the server gave no exact count of the documents")
	}
	if page.Shards.Total != shards {
		return fmt.Errorf("the search reached %d shards, but the indices have %d", page.Shards.Total, shards)
	}

	for seen := 0; ; {
		documents, err := page.documents()
		if err != nil {
			return err
		}
		seen += len(documents)
		if seen > total.Value || seen < total.Value && len(documents) == 0 {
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
		// A repeated request would skip the page whose reply was lost.
		page = searchPage{}
		if err := c.call(ctx, c.once, esapi.ScrollRequest{Scroll: keepAlive, Body: jsonBody(scrollRequest{id})}, &page); err != nil {
			return err
		}
		id = cmp.Or(page.ScrollID, id)
	}
}

// clearScroll is a courtesy: the server drops the scroll by itself after keepAlive.
func (c *Client) clearScroll(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if id != "" {
		_ = c.call(ctx, c.once, esapi.ClearScrollRequest{Body: jsonBody(scrollRequest{id})}, &struct{}{})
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

func (p *searchPage) documents() ([]Document, error) {
	switch shards := p.Shards; {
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
		var err error
		if documents[i], err = p.Hits.Hits[i].document(); err != nil {
			return nil, err
		}
	}
	return documents, nil
}
