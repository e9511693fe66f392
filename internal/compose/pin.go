package compose

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
)

const newFile = `# Sluice pins each released service here, so that "compose up" keeps its live version.
# To change an image, use "sluice release". Anything else that you add here is kept.
services:
`

// Pin is what Compose must use for a service.
type Pin struct {
	Service, Image string
	// Env sets variables; a nil value removes one.
	Env map[string]*string
}

// Write puts the pin into a Compose file, creating it if need be, and keeps all else that it holds.
func (p Pin) Write(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		content = []byte(newFile)
	} else if err != nil {
		return err
	}
	pinned, err := p.apply(content)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if pinned == nil {
		return nil
	}
	if info, err := os.Stat(path); err == nil {
		return replace(path, pinned, info)
	}
	return renameio.WriteFile(path, pinned, 0o644)
}

// replace keeps the file's owner, who would otherwise lose it to a sluiced that runs as root.
func replace(path string, content []byte, old fs.FileInfo) error {
	file, err := renameio.NewPendingFile(path, renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid)) // only root may, and only root needs to
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// apply returns the file with the pin in it, or nil if it is there already.
func (p Pin) apply(content []byte) ([]byte, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) { // only comments
		return p.apply(slices.Concat(content, []byte("\nservices:\n")))
	} else if err != nil {
		return nil, err
	}
	if document.Content[0].Kind != yaml.MappingNode || !errors.Is(decoder.Decode(&yaml.Node{}), io.EOF) {
		return nil, errors.New("it is not a single YAML mapping")
	}
	before, err := encode(&document)
	if err != nil {
		return nil, err
	}
	service := section(section(document.Content[0], "services"), p.Service)
	set(service, "image", scalar(p.Image))
	if err := p.applyEnv(service); err != nil {
		return nil, err
	}
	rehome(&document, map[*yaml.Node]bool{})
	after, err := encode(&document)
	if err != nil || bytes.Equal(before, after) {
		return nil, err
	}
	return after, nil
}

func (p Pin) applyEnv(service *yaml.Node) error {
	if len(p.Env) == 0 {
		return nil
	}
	own := find(service, "environment") >= 0
	var resolved struct {
		Environment yaml.Node `yaml:"environment"`
	}
	if err := service.Decode(&resolved); err != nil {
		return err
	}
	current := &resolved.Environment
	if current.Kind == yaml.AliasNode {
		current = current.Alias
	}
	if current.Kind == yaml.SequenceNode {
		list := &yaml.Node{Kind: yaml.SequenceNode, Content: slices.DeleteFunc(slices.Clone(current.Content), func(item *yaml.Node) bool {
			name, _, _ := strings.Cut(item.Value, "=")
			_, pinned := p.Env[name]
			return pinned
		})}
		for _, name := range slices.Sorted(maps.Keys(p.Env)) {
			if value := p.Env[name]; value != nil {
				list.Content = append(list.Content, scalar(name+"="+*value))
			}
		}
		set(service, "environment", list)
		return nil
	}
	if !own && current.Kind == yaml.MappingNode { // inherited through a merge
		set(service, "environment", &yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(current.Content)})
	}
	environment := section(service, "environment")
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		if value := p.Env[name]; value != nil {
			set(environment, name, scalar(*value))
		} else if i := find(environment, name); i >= 0 {
			environment.Content = slices.Delete(environment.Content, i, i+2)
		}
	}
	return nil
}
