package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const toscaQuery = `{"query": {"bool": {"must": [
	{"term": {"dataset_type.keyword": "result"}}, {"term": {"dataset.keyword": "orphaned_datasets_report"}}]}}}`

// Published is a report as Tosca lists it.
type Published struct {
	ID   string   `json:"id"`
	URLs []string `json:"urls"`
}

// Tosca asks GRQ for the published reports, the way that Tosca does.
func (s *Site) Tosca(ctx context.Context) ([]Published, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.grq.URL+"/grq/_search", strings.NewReader(toscaQuery))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	var reply struct {
		Hits struct {
			Hits []struct {
				Source Published `json:"_source"`
			}
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, err
	}
	if len(reply.Hits.Hits) == 0 {
		return nil, fmt.Errorf("GRQ has no report (%s)", response.Status)
	}
	var reports []Published
	for _, hit := range reply.Hits.Hits {
		reports = append(reports, hit.Source)
	}
	return reports, nil
}
