package recipe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"scrubber/internal/textfile"
)

// readYAML returns the map of keys that a file holds, or nil if it holds nothing.
func readYAML(file string) (*yaml.Node, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, err
		}
		switch content := document.Content[0]; {
		case isNull(content):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here: remove the --- above it", content.Line)
		case content.Kind != yaml.MappingNode:
			return nil, errors.New("expected lines of the form `key: value`")
		default:
			root = content
		}
	}
}

func isNull(node *yaml.Node) bool { return node.IsZero() || node.ShortTag() == "!!null" }

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries ranges over the keys and values of a map, and over nothing for any other node.
func entries(node *yaml.Node) func(yield func(string, *yaml.Node) bool) {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, dealias(node.Content[i+1])) {
				return
			}
		}
	}
}

// child returns the value of a key, or a zero node.
func child(node *yaml.Node, name string) *yaml.Node {
	for key, value := range entries(node) {
		if key == name {
			return value
		}
	}
	return &yaml.Node{}
}

// withChild returns a copy of a map in which a key has a new value.
func withChild(node *yaml.Node, name string, value *yaml.Node) *yaml.Node {
	changed := *node
	changed.Content = append(slices.Clone(node.Content), &yaml.Node{Kind: yaml.ScalarNode, Value: name}, value)
	keepLastKeys(&changed)
	return &changed
}

// keepLastKeys lets the last of a map's repeated keys win, as it does in Python.
func keepLastKeys(node *yaml.Node) {
	last := make(map[string]int, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		last[node.Content[i].Value] = i
	}
	kept := node.Content[:0]
	for i := 0; i < len(node.Content); i += 2 {
		if last[node.Content[i].Value] == i {
			kept = append(kept, node.Content[i], node.Content[i+1])
		}
	}
	node.Content = kept
}

func keepLastKeysThroughout(node *yaml.Node) {
	if node.Kind == yaml.MappingNode {
		keepLastKeys(node)
	}
	for _, inner := range node.Content {
		keepLastKeysThroughout(inner)
	}
}

// checkSpelling rejects a key that is one of ours but for its case or a dash. Passing over it
// would silently drop a retention pin.
func checkSpelling(node *yaml.Node, ours ...string) error {
	for key, value := range entries(node) {
		plain := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(key)), "-", "_")
		if key != plain && slices.Contains(ours, plain) {
			return fmt.Errorf("near line %d: the key %q would be ignored: spell it %s", value.Line, key, plain)
		}
	}
	return nil
}
