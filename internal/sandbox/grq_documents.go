package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
)

// single returns the one index that a read or write by ID means.
func (g *GRQ) single(name string) (*index, error) {
	if exact := g.indices[name]; exact != nil {
		return exact, exact.usable()
	}
	switch matches := g.matching(name); len(matches) {
	case 0:
		return nil, noSuchIndex(name)
	case 1:
		return matches[0], matches[0].usable()
	}
	return nil, errors.New("alias [" + name + "] has more than one index associated with it")
}

func (g *GRQ) write(indexName, id string, source []byte) (*index, error) {
	target, err := g.single(indexName)
	if err != nil && asSearchError(err).status == http.StatusNotFound {
		target, err = g.newIndex(indexName)
	}
	if err != nil {
		return nil, err
	}
	if !json.Valid(source) {
		return nil, &searchError{http.StatusBadRequest, "mapper_parsing_exception", "failed to parse"}
	}
	target.unrefreshed[id] = source
	if !target.manual {
		target.refresh()
	}
	return target, nil
}

func (g *GRQ) putDocument(r *http.Request, body []byte) (fields, error) {
	target, err := g.write(r.PathValue("target"), r.PathValue("id"), body)
	if err != nil {
		return nil, err
	}
	return fields{"_index": target.name, "_id": r.PathValue("id"), "result": "created"}, nil
}

func (g *GRQ) deleteDocument(r *http.Request, _ []byte) (fields, error) {
	target, err := g.single(r.PathValue("target"))
	if err != nil {
		return nil, err
	}
	delete(target.documents, r.PathValue("id"))
	delete(target.unrefreshed, r.PathValue("id"))
	return fields{"result": "deleted"}, nil
}

type address struct {
	Index string `json:"_index"`
	ID    string `json:"_id"`
}

func (g *GRQ) bulk(_ *http.Request, body []byte) (fields, error) {
	for lines := json.NewDecoder(bytes.NewReader(body)); lines.More(); {
		var action struct{ Index address }
		var source json.RawMessage
		if err := errors.Join(lines.Decode(&action), lines.Decode(&source)); err != nil {
			return nil, err
		}
		if _, err := g.write(action.Index.Index, action.Index.ID, source); err != nil {
			return nil, err
		}
	}
	return fields{"errors": false}, nil
}

// multiGet is real-time, and reports a failure inside a successful reply.
func (g *GRQ) multiGet(r *http.Request, body []byte) (fields, error) {
	var request struct {
		Docs []address
		IDs  []string
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	for _, id := range request.IDs {
		request.Docs = append(request.Docs, address{r.PathValue("target"), id})
	}
	items := make([]fields, len(request.Docs))
	for i, wanted := range request.Docs {
		items[i] = fields{"_index": wanted.Index, "_id": wanted.ID}
		target, err := g.single(wanted.Index)
		if err != nil {
			items[i]["error"] = asSearchError(err)
			continue
		}
		source := target.unrefreshed[wanted.ID]
		if source == nil {
			source = target.documents[wanted.ID]
		}
		items[i]["_index"], items[i]["found"] = target.name, source != nil
		if source != nil {
			items[i]["_source"] = source
		}
	}
	return fields{"docs": items}, nil
}
