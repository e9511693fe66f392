package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"sluice/internal/plain"
)

// The limits on a configuration file, besides its size. Without them a small file can cost gigabytes.
const (
	maxEntries    = 400_000
	maxKeys       = 20_000
	maxKeyLength  = 600
	maxDepth      = 32
	maxExpanded   = 16 << 20
	maxErrorLines = 20
	maxErrorWidth = 500
)

// checkEntries runs before the parser, which needs some hundred bytes for each entry. It counts the signs that can start one.
func checkEntries(content []byte) error {
	entries := 0
	for line := range bytes.Lines(content) {
		line = bytes.TrimSpace(line)
		// YAML also ends a comment at a lone carriage return, so entries may follow one.
		if bytes.HasPrefix(line, []byte("#")) && !bytes.Contains(line, []byte("\r")) {
			continue
		}
		for _, sign := range []string{",", ": ", "- ", "? ", "[", "{"} {
			entries += bytes.Count(line, []byte(sign))
		}
		if bytes.HasSuffix(line, []byte(":")) || bytes.HasSuffix(line, []byte("-")) || bytes.HasSuffix(line, []byte("?")) {
			entries++
		}
	}
	if entries > maxEntries {
		return fmt.Errorf("the file has more than the limit of %d keys and list items", maxEntries)
	}
	return nil
}

// checkShape walks a document as the decoder will, through its aliases, and stops at the first thing that is too much.
// The decoder itself would report every pair of equal keys.
func checkShape(document *yaml.Node) error {
	size := 0
	var walk func(node *yaml.Node, depth int) error
	walk = func(node *yaml.Node, depth int) error {
		const nodeSize = 16
		size += nodeSize + len(node.Value)
		switch {
		case size > maxExpanded:
			return fmt.Errorf("line %d: aliasing takes the file over the limit of %d MiB", node.Line, maxExpanded>>20)
		case depth > maxDepth:
			return fmt.Errorf("line %d: this is nested more than %d deep, or an alias refers to itself", node.Line, maxDepth)
		case node.Kind == yaml.AliasNode:
			return walk(node.Alias, depth+1)
		case node.Kind == yaml.MappingNode:
			if err := checkKeys(node); err != nil {
				return err
			}
		}
		for _, child := range node.Content {
			if err := walk(child, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(document, 0)
}

func checkKeys(mapping *yaml.Node) error {
	if len(mapping.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: one section may have %d keys at most", mapping.Line, maxKeys)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if len(key.Value) > maxKeyLength {
			return fmt.Errorf("line %d: a key may be %d bytes long at most", key.Line, maxKeyLength)
		}
		if first, repeated := lines[key.Value]; repeated {
			return fmt.Errorf("line %d: mapping key %.60q already defined at line %d; remove one, or join the two",
				key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

// brief keeps the first mistakes, and counts the rest.
func brief(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	lines := strings.SplitN(text, "\n", maxErrorLines+1)
	if len(lines) > maxErrorLines {
		lines[maxErrorLines] = fmt.Sprintf("and %d more", strings.Count(lines[maxErrorLines], "\n")+1)
	}
	for i, line := range lines {
		lines[i] = plain.Clip(line, maxErrorWidth)
	}
	return errors.New(strings.Join(lines, "\n"))
}
