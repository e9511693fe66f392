package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// noBreakSpace finds one before a line's quotes or comment. It looks like a space, but YAML takes it for a letter.
var noBreakSpace = regexp.MustCompile(`(?m)^[^#"'\n]*\x{a0}`)

// parse reads one YAML document, with every scalar left as text.
func parse(content []byte) (map[string]any, error) {
	if at := noBreakSpace.FindIndex(content); at != nil {
		return nil, fmt.Errorf("line %d has a no-break space, as text pasted from a web page may. Retype it as a plain space, or quote the value",
			1+bytes.Count(content[:at[1]], []byte("\n")))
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
		keepAsText(&document)
		if err := document.Decode(&tree); err != nil {
			return nil, err
		}
		for key := range tree {
			if strings.HasPrefix(key, "x-") { // a home for anchors, as in Compose files
				delete(tree, key)
			}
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
