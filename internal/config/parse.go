package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parse reads one YAML document, with every scalar left as text. If sections are named, it reads only those.
func parse(content []byte, sections []string) (map[string]any, error) {
	number := 0
	for line := range bytes.Lines(content) {
		number++
		if bytes.HasPrefix(line, []byte("```")) {
			return nil, fmt.Errorf("line %d is a Markdown code fence, copied along with an example. Remove it, and the one that closes it",
				number)
		}
		// A no-break space looks like a space, but outside quotes and comments YAML takes it for a letter.
		if before, _, found := bytes.Cut(line, []byte("\u00a0")); found && !bytes.ContainsAny(before, `#"'`) {
			return nil, fmt.Errorf("line %d has a no-break space, as text pasted from a web page may. "+
				"Retype it as a plain space, or quote the value", number)
		}
	}
	if err := checkEntries(content); err != nil {
		return nil, err
	}
	tree := map[string]any{}
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return tree, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w (indent with spaces, and quote values such as \"*\")", err)
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
			continue
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: expected keys, such as services", root.Line)
		case len(tree) > 0:
			return nil, fmt.Errorf("line %d: a second YAML document starts here; remove the --- before it", root.Line)
		}
		if err := checkShape(&document); err != nil {
			return nil, err
		}
		keepAsText(&document)
		var nodes map[string]yaml.Node
		if err := document.Decode(&nodes); err != nil {
			return nil, err
		}
		wanted := yaml.Node{Kind: yaml.MappingNode}
		for key, node := range nodes {
			// Keys that start with x- are a home for anchors, as in Compose files.
			if !strings.HasPrefix(key, "x-") && (sections == nil || slices.Contains(sections, key)) {
				wanted.Content = append(wanted.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, &node)
			}
		}
		if err := wanted.Decode(&tree); err != nil {
			return nil, err
		}
	}
}

func keepAsText(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		keepAsText(child)
	}
}
