package compose

import (
	"bytes"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar quotes a value, and doubles each $ so that Compose does not interpolate it.
func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: strings.ReplaceAll(value, "$", "$$")}
}

// find returns the index of a mapping's own key, or -1.
func find(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func set(mapping *yaml.Node, key string, value *yaml.Node) {
	i := find(mapping, key)
	if i < 0 {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
		return
	}
	if old := mapping.Content[i+1]; value.Kind != yaml.ScalarNode || old.Kind != yaml.ScalarNode || old.Value != value.Value {
		value.LineComment = old.LineComment
		mapping.Content[i+1] = value
	}
}

// section returns the mapping under a key, made if need be. One that other services share through an
// anchor is merged into a new mapping, so that changes reach only this one.
func section(mapping *yaml.Node, key string) *yaml.Node {
	fresh := &yaml.Node{Kind: yaml.MappingNode}
	if i := find(mapping, key); i >= 0 {
		switch old := mapping.Content[i+1]; {
		case old.Kind == yaml.AliasNode || old.Anchor != "":
			fresh.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, old}
		case old.Kind == yaml.MappingNode:
			return old
		}
	}
	set(mapping, key, fresh)
	return fresh
}

func encode(document *yaml.Node) ([]byte, error) {
	untagMerges(document)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// untagMerges stops the encoder from writing each << as "!!merge <<".
func untagMerges(node *yaml.Node) {
	if node.Tag == "!!merge" {
		node.Tag = ""
	}
	for _, child := range node.Content {
		untagMerges(child)
	}
}

// rehome moves an anchor whose place the pin has taken to the first alias that needs it.
func rehome(node *yaml.Node, defined map[*yaml.Node]bool) {
	defined[node] = true
	for i, child := range node.Content {
		if child.Kind == yaml.AliasNode && !defined[child.Alias] {
			node.Content[i] = child.Alias
		}
		rehome(node.Content[i], defined)
	}
}
