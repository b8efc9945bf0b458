package grq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// Index is a concrete index.
type Index struct {
	Name string
	// Problem is "closed" or "red" if the index cannot be read, and otherwise empty.
	Problem string
	// DropsProvenance says that its documents come without GeneratedBy, whatever they were given.
	DropsProvenance bool
}

// Resolve returns the indices that the configured names stand for, sorted, closed and hidden ones included.
// A name may match nothing, but not all of them.
func (c *Client) Resolve(ctx context.Context) ([]Index, error) {
	state, err := c.state(ctx, c.names)
	if err != nil {
		return nil, err
	}
	var indices []Index
	for _, name := range slices.Sorted(maps.Keys(state.Metadata.Indices)) {
		indices = append(indices, Index{Name: name, Problem: state.problem(name), DropsProvenance: !state.keeps(name, provenanceField)})
	}
	if len(indices) == 0 {
		return nil, fmt.Errorf("GRQ at %s has no index or alias named %s: check --grq-url and --grq-index", c.where, strings.Join(c.names, " or "))
	}
	return indices, nil
}

// IndicesOfAlias returns the names that cover a cluster's alias, and the indices that a template of their own keeps outside it.
func IndicesOfAlias(alias string) []string {
	return slices.Compact([]string{alias, alias + "_*", "grq_*"})
}

// Unmatched returns the configured names that match no index, and so are probably mistyped. The names that nobody
// types are left out: the defaults, and those of IndicesOfAlias. NAME and NAME_* count as one.
func (c *Client) Unmatched(ctx context.Context) ([]string, error) {
	if slices.Equal(c.names, IndicesOfAlias(c.names[0])) {
		return nil, nil
	}
	var unmatched []string
	for _, name := range c.names {
		stem := strings.TrimSuffix(name, "_*")
		if stem == "grq" {
			continue
		}
		pair := slices.DeleteFunc(slices.Clone(c.names), func(other string) bool { return strings.TrimSuffix(other, "_*") != stem })
		state, err := c.state(ctx, pair)
		if err != nil {
			return nil, err
		}
		if len(state.Metadata.Indices) == 0 {
			unmatched = append(unmatched, name)
		}
	}
	return unmatched, nil
}

func indexNames(given []string) ([]string, error) {
	var names []string
	for name := range strings.SplitSeq(strings.Join(given, ","), ",") {
		name = strings.TrimSpace(name)
		// An exclusion would hide documents, and the rest would change the request's meaning.
		if strings.HasPrefix(name, "-") || strings.ContainsAny(name, `\/?"<>| #:%`) {
			return nil, fmt.Errorf("GRQ index %q: expected the name of an index or alias, or a pattern with *", name)
		}
		if name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no GRQ index is named")
	}
	return names, nil
}

// clusterState is the one view that every server version has, and that also shows the indices which the role may not read.
type clusterState struct {
	Name     string `json:"cluster_name"`
	Metadata struct {
		Indices map[string]struct {
			State    string `json:"state"`
			Mappings map[string]struct {
				Source sourceMapping `json:"_source"`
			} `json:"mappings"`
		} `json:"indices"`
	} `json:"metadata"`
	Routing struct {
		Indices map[string]struct {
			Shards map[string][]shardCopy `json:"shards"`
		} `json:"indices"`
	} `json:"routing_table"`
}

type shardCopy struct {
	State   string `json:"state"`
	Primary bool   `json:"primary"`
}

func (c *Client) state(ctx context.Context, names []string) (*clusterState, error) {
	var state clusterState
	err := c.call(ctx, c.repeatable, esapi.ClusterStateRequest{
		Metric: []string{"metadata", "routing_table"}, Index: names,
		ExpandWildcards: "all", IgnoreUnavailable: new(true), AllowNoIndices: new(true),
		FilterPath: []string{
			"cluster_name", "metadata.indices.*.state", "metadata.indices.*.mappings.*._source",
			"routing_table.indices.*.shards.*.state", "routing_table.indices.*.shards.*.primary",
		},
	}, &state)
	if err == nil && state.Name == "" {
		err = errors.New("the reply is not what Elasticsearch or OpenSearch would send")
	}
	if err != nil {
		return nil, fmt.Errorf("list the indices of GRQ at %s: %w", c.where, err)
	}
	return &state, nil
}

func (s *clusterState) problem(index string) string {
	if s.Metadata.Indices[index].State != "open" {
		return "closed"
	}
	shards := s.Routing.Indices[index].Shards
	for _, copies := range shards {
		if !slices.ContainsFunc(copies, func(c shardCopy) bool { return c.Primary && (c.State == "STARTED" || c.State == "RELOCATING") }) {
			return "red"
		}
	}
	if len(shards) == 0 {
		return "red"
	}
	return ""
}

// sourceMapping says which fields of its documents an index keeps.
type sourceMapping struct {
	Enabled  *bool    `json:"enabled"`
	Includes []string `json:"includes"`
	Excludes []string `json:"excludes"`
}

func (m sourceMapping) keeps(field string) bool {
	matches := func(pattern string) bool {
		object, _, _ := strings.Cut(field, ".")
		whole, _ := path.Match(pattern, object)
		member, _ := path.Match(pattern, field)
		return whole || member
	}
	return (m.Enabled == nil || *m.Enabled) && !slices.ContainsFunc(m.Excludes, matches) &&
		(len(m.Includes) == 0 || slices.ContainsFunc(m.Includes, matches))
}

func (s *clusterState) keeps(index, field string) bool {
	for _, mapping := range s.Metadata.Indices[index].Mappings {
		if !mapping.Source.keeps(field) {
			return false
		}
	}
	return true
}

// checkSource fails if an index drops a field that backs datasets: its documents would seem to point nowhere.
func (s *clusterState) checkSource(index string) error {
	for _, field := range backingFields {
		if !s.keeps(index, field) {
			return fmt.Errorf("GRQ index %s does not keep %q in _source, so what it backs is unknown: reindex it, or leave it out of --grq-index if it holds no datasets", index, field)
		}
	}
	return nil
}

func (s *clusterState) shardCount(indices ...string) (count int) {
	for _, index := range indices {
		count += len(s.Routing.Indices[index].Shards)
	}
	return count
}
