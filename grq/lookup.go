package grq

import (
	"context"
	"fmt"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"
)

const (
	lookupBatch       = 4000
	concurrentLookups = 4
)

type address struct {
	Index string `json:"_index"`
	ID    string `json:"_id"`
}

// Lookup returns the documents that have one of the IDs in one of the concrete indices, or fails.
// Unlike a search, it sees those that were indexed a moment ago.
func (c *Client) Lookup(ctx context.Context, indices, ids []string) ([]Document, error) {
	indices, ids = slices.Compact(slices.Sorted(slices.Values(indices))), slices.Compact(slices.Sorted(slices.Values(ids)))
	pairs := len(indices) * len(ids)
	found := make([][]Document, (pairs+lookupBatch-1)/lookupBatch)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentLookups)
	for batch := range found {
		group.Go(func() (err error) {
			var wanted []address
			for pair := batch * lookupBatch; pair < min(pairs, (batch+1)*lookupBatch); pair++ {
				wanted = append(wanted, address{indices[pair/len(ids)], ids[pair%len(ids)]})
			}
			found[batch], err = c.multiGet(ctx, wanted)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("look up datasets in GRQ at %s: %w", c.where, err)
	}
	return slices.Concat(found...), nil
}

func (c *Client) multiGet(ctx context.Context, wanted []address) ([]Document, error) {
	var reply struct {
		Docs []struct {
			hit
			// Found is absent from an item that failed, and the reply's status is 200 all the same.
			Found *bool `json:"found"`
			Error cause `json:"error"`
		} `json:"docs"`
	}
	err := c.call(ctx, c.repeatable, esapi.MgetRequest{
		Realtime: new(true), SourceIncludes: sourceFields, Body: jsonBody(map[string][]address{"docs": wanted}),
	}, &reply)
	if err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(wanted) {
		return nil, fmt.Errorf("the server answered for %d of %d documents", len(reply.Docs), len(wanted))
	}
	var documents []Document
	for i, item := range reply.Docs {
		if item.Found == nil || item.ID != wanted[i].ID {
			return nil, fmt.Errorf("index %s gave no answer for %q (%s)", wanted[i].Index, wanted[i].ID, item.Error)
		}
		if *item.Found {
			document, err := item.document()
			if err != nil {
				return nil, err
			}
			documents = append(documents, document)
		}
	}
	return documents, nil
}
