package grq

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Document is what the scrubber needs of a dataset's record.
type Document struct {
	Index, ID, Version string
	// URLs holds urls, then browse_urls.
	URLs []string
	// Products holds metadata.product_s3_paths and metadata.product_urls, by which jobs find their inputs.
	Products []string
	// GeneratedBy is prov.wasGeneratedBy, which HySDS writes as task_id:ID.
	GeneratedBy []string
}

const provenanceField = "prov.wasGeneratedBy"

var (
	// backingFields say which datasets a document stands for.
	backingFields = []string{"urls", "browse_urls", "version", "metadata.product_s3_paths", "metadata.product_urls"}
	// sourceFields are read, not searched, so it does not matter how an index maps them.
	sourceFields = append([]string{provenanceField}, backingFields...)
)

// hit is a document in a reply. Products write these fields themselves, so their shapes vary.
type hit struct {
	Index  string `json:"_index"`
	ID     string `json:"_id"`
	Source *struct {
		URLs       texts      `json:"urls"`
		BrowseURLs texts      `json:"browse_urls"`
		Version    scalar     `json:"version"`
		Metadata   products   `json:"metadata"`
		Prov       provenance `json:"prov"`
		// A producer may also write a nested field as one dotted name.
		S3Paths     texts `json:"metadata.product_s3_paths"`
		ProductURLs texts `json:"metadata.product_urls"`
		GeneratedBy texts `json:"prov.wasGeneratedBy"`
	} `json:"_source"`
}

func (h *hit) document() (Document, error) {
	var problem string
	switch source := h.Source; {
	case h.ID == "" || source == nil:
		problem = "came without its _id or _source"
	case source.URLs.unreadable || source.BrowseURLs.unreadable:
		problem = "has urls or browse_urls that are not text: correct it"
	case source.Version.unreadable:
		problem = "has a version that is neither text nor a number: correct it"
	default:
		return Document{
			Index: h.Index, ID: h.ID, Version: source.Version.text, URLs: append(source.URLs.values, source.BrowseURLs.values...),
			Products:    append(append(source.Metadata.found.values, source.S3Paths.values...), source.ProductURLs.values...),
			GeneratedBy: append(source.Prov.found.values, source.GeneratedBy.values...),
		}, nil
	}
	return Document{}, fmt.Errorf("document %q of index %s %s", h.ID, h.Index, problem)
}

// texts is a string, null, or a list of those. Another shape is noted rather than refused, so that the error can name the document.
type texts struct {
	values     []string
	unreadable bool
}

func (t *texts) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	for depth := decoder.StackDepth(); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		switch token.Kind() {
		case '"':
			t.values = append(t.values, token.String())
		case 'n', '[', ']':
		default:
			t.unreadable = true
		}
		if decoder.StackDepth() == depth {
			return nil
		}
	}
}

// readMembers adds the text in the named members of an object, or of a list of objects. No shape is an error: the producer chooses it.
func (t *texts) readMembers(decoder *jsontext.Decoder, names ...string) error {
	kind := decoder.PeekKind()
	if kind != '{' && kind != '[' {
		return decoder.SkipValue()
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		if kind == '[' {
			err = t.readMembers(decoder, names...)
		} else {
			err = t.readMember(decoder, names)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

func (t *texts) readMember(decoder *jsontext.Decoder, names []string) error {
	name, err := decoder.ReadToken()
	switch {
	case err != nil:
		return err
	case slices.Contains(names, name.String()):
		return t.UnmarshalJSONFrom(decoder)
	}
	return decoder.SkipValue()
}

type products struct{ found texts }

func (p *products) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return p.found.readMembers(decoder, "product_s3_paths", "product_urls")
}

type provenance struct{ found texts }

func (p *provenance) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return p.found.readMembers(decoder, "wasGeneratedBy")
}

// scalar is a string, null, or a number as it was written.
type scalar struct {
	text       string
	unreadable bool
}

func (s *scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	kind := decoder.PeekKind()
	if kind != '"' && kind != '0' {
		s.unreadable = kind != 'n'
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	s.text = token.String()
	return err
}
