package compose

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"
)

// header opens a pin file. Its checksum shows whether the owner has edited the rest.
const header = `# Written by Sluice (%.6x), so that "compose up" keeps the released version. Do not commit it.
# While sluiced runs, a line goes as soon as you change that setting in your own file. "sluice forget" removes all.
`

var headerPattern = regexp.MustCompile(`(?m)^# Written by Sluice \(.*\n.*"sluice forget".*\n`)

// Pin is what Compose must use for a service, in place of what the owner's files say.
type Pin struct {
	Image string `yaml:"image,omitempty"`
	// PullPolicy is "never" for an image that no registry holds, so that "compose pull" skips it.
	PullPolicy string            `yaml:"pull_policy,omitempty"`
	Env        map[string]string `yaml:"environment,omitempty"`
}

// Empty reports whether the pin holds nothing.
func (p Pin) Empty() bool { return p.Image == "" && len(p.Env) == 0 }

// escaped doubles each $, so that Compose does not interpolate it.
func (p Pin) escaped() Pin {
	p.Env = maps.Clone(p.Env)
	for name, value := range p.Env {
		p.Env[name] = strings.ReplaceAll(value, "$", "$$")
	}
	return p
}

type pinFile struct {
	Services map[string]Pin `yaml:"services"`
}

func (f pinFile) render() []byte {
	var body bytes.Buffer
	encoder := yaml.NewEncoder(&body)
	encoder.SetIndent(2)
	var document yaml.Node
	_ = document.Encode(f) // strings always encode
	quoteValues(&document)
	_ = encoder.Encode(&document)
	return append(fmt.Appendf(nil, header, sha256.Sum256(body.Bytes())), body.Bytes()...)
}

// quoteValues keeps a parser of YAML 1.1 from reading a value such as "on" or "1:30" as anything but text.
func quoteValues(mapping *yaml.Node) {
	for i := 1; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Kind == yaml.ScalarNode {
			mapping.Content[i].Style = yaml.DoubleQuotedStyle
		}
		quoteValues(mapping.Content[i])
	}
}

// parsePins reports false unless the content is just as Sluice wrote it.
func parsePins(content []byte) (f pinFile, ours bool) {
	err := yaml.Unmarshal(content, &f)
	return f, err == nil && bytes.Equal(f.render(), content)
}

// IsPinFile reports whether a file is Sluice's, with no edit of the owner's.
func IsPinFile(path string) bool {
	content, _ := os.ReadFile(path) // one that cannot be read is not ours
	_, ours := parsePins(content)
	return ours
}

// ErrOwnersFile says that a pin file has become the owner's.
var ErrOwnersFile = errors.New("the override file is the owner's")

// WritePin sets or, if it is empty, removes a service's pin. A file with no pins left is deleted, unless it must stay.
func WritePin(path, service string, pin Pin, stay bool) error {
	content, err := os.ReadFile(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !missing {
		return err
	}
	file, ours := parsePins(content)
	if !ours && !missing {
		return ErrOwnersFile
	}
	if file.Services == nil {
		file.Services = map[string]Pin{}
	}
	file.Services[service] = pin.escaped()
	maps.DeleteFunc(file.Services, func(_ string, p Pin) bool { return p.Empty() })
	switch {
	case len(file.Services) == 0 && !stay && missing:
		return nil
	case len(file.Services) == 0 && !stay:
		return os.Remove(path)
	case bytes.Equal(file.render(), content):
		return nil
	}
	return replaceFile(path, file.render())
}

// replaceFile gives the file to its owner, or a new one to its folder's, who would otherwise lose it to a sluiced that runs as root.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o644), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	like, err := os.Stat(path)
	if err != nil {
		like, err = os.Stat(filepath.Dir(path))
	}
	if err != nil {
		return err
	}
	if stat, ok := like.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid)) // only root may, and only root needs to
	}
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
