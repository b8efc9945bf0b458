package grq

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Document is what the scrubber needs of a dataset's record.
type Document struct {
	Index, ID, Version string
	// URLs holds urls, then browse_urls.
	URLs []string
}

var sourceFields = []string{"urls", "browse_urls", "version"}

// hit is a document in a reply. Products write these fields themselves, so their shapes vary.
type hit struct {
	Index  string `json:"_index"`
	ID     string `json:"_id"`
	Source *struct {
		URLs       any             `json:"urls"`
		BrowseURLs any             `json:"browse_urls"`
		Version    json.RawMessage `json:"version"`
	} `json:"_source"`
}

func (h *hit) document() (Document, error) {
	document := Document{Index: h.Index, ID: h.ID}
	if err := h.fill(&document); err != nil {
		return document, fmt.Errorf("document %q of index %s %w", h.ID, h.Index, err)
	}
	return document, nil
}

func (h *hit) fill(document *Document) error {
	if h.ID == "" || h.Source == nil {
		return errors.New("came without its _id or _source")
	}
	var readable bool
	for _, field := range []any{h.Source.URLs, h.Source.BrowseURLs} {
		if document.URLs, readable = appendURLs(document.URLs, field); !readable {
			return errors.New("has urls or browse_urls that are not text: correct it")
		}
	}
	if version := h.Source.Version; len(version) > 0 && json.Unmarshal(version, &document.Version) != nil {
		var number json.Number
		if json.Unmarshal(version, &number) != nil {
			return errors.New("has a version that is neither text nor a number: correct it")
		}
		document.Version = number.String()
	}
	return nil
}

func appendURLs(urls []string, field any) (_ []string, readable bool) {
	switch value := field.(type) {
	case nil:
		return urls, true
	case string:
		return append(urls, value), true
	case []any:
		for _, element := range value {
			if urls, readable = appendURLs(urls, element); !readable {
				return nil, false
			}
		}
		return urls, true
	}
	return nil, false
}
