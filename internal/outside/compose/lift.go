package compose

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// firstHeader opened the override files that the first release of Sluice made, and let the owner add to.
const firstHeader = `# Sluice pins each released service here, so that "compose up" keeps its live version.
# To change an image, use "sluice release". Anything else that you add here is kept.
`

// MadeByFirstRelease reports whether the first release of Sluice created a file.
func MadeByFirstRelease(path string) bool {
	content, _ := os.ReadFile(path) // one that cannot be read was not
	return bytes.HasPrefix(content, []byte(firstHeader))
}

// Lift takes a pin's lines out of a file that also holds, or may hold, the owner's, and leaves every other byte
// alone. Only values that Sluice wrote go: it always quoted them. The image goes if it is one of images.
// A file that Sluice made is deleted once nothing is left in it. Lift returns the image that it took out.
func Lift(path, service string, images []string, env map[string]string) (image string, lifted bool, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", false, err
	}
	rest, image := lift(content, service, images, Pin{Env: env}.escaped().Env)
	if bytes.Equal(rest, content) {
		return "", false, nil
	}
	made := bytes.HasPrefix(content, []byte(firstHeader)) || headerPattern.Match(content)
	if len(bytes.TrimSpace(uncommented(rest))) > 0 {
		return image, true, replaceFile(path, rest)
	}
	rest = headerPattern.ReplaceAll(bytes.TrimPrefix(rest, []byte(firstHeader)), nil)
	if made && len(bytes.TrimSpace(rest)) == 0 {
		return image, true, os.Remove(path)
	}
	return image, true, replaceFile(path, append(rest, "services: {}\n"...))
}

func lift(content []byte, service string, images []string, env map[string]string) (rest []byte, image string) {
	var document yaml.Node
	if yaml.Unmarshal(content, &document) != nil || len(document.Content) == 0 {
		return content, ""
	}
	pinned := func(path []string, value *yaml.Node) bool {
		if len(path) < 3 || path[0] != "services" || path[1] != service || value.Style != yaml.DoubleQuotedStyle {
			return false
		}
		switch name, text := path[len(path)-1], value.Value; {
		case len(path) == 3 && name == "image" && slices.Contains(images, text):
			image = text
			return true
		case len(path) == 3 && name == "pull_policy":
			return image != "" && text == "never"
		case path[2] == "environment":
			if len(path) == 3 { // an item of a list
				name, text, _ = strings.Cut(text, "=")
			}
			ours, set := env[name]
			return set && ours == text
		}
		return false
	}
	drop := map[int]bool{}
	prune(document.Content[0], nil, pinned, drop)
	for i, line := range slices.Collect(bytes.Lines(content)) {
		if !drop[i+1] {
			rest = append(rest, line...)
		}
	}
	return rest, image
}

// prune marks the lines of the pinned values under a node, and of the keys that are then left empty.
// It reports whether nothing of the node is left.
func prune(n *yaml.Node, path []string, pinned func([]string, *yaml.Node) bool, drop map[int]bool) bool {
	if n.Kind == yaml.ScalarNode {
		return pinned(path, n)
	}
	if n.Style&yaml.FlowStyle != 0 { // its values share lines
		return false
	}
	step, gone := 1, len(n.Content) > 0
	if n.Kind == yaml.MappingNode {
		step = 2
	}
	for entry := range slices.Chunk(n.Content, step) {
		below := path
		if n.Kind == yaml.MappingNode {
			below = append(slices.Clone(path), entry[0].Value)
		}
		if prune(entry[step-1], below, pinned, drop) {
			drop[entry[0].Line] = true
		} else {
			gone = false
		}
	}
	return gone
}
