package compose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Written is a service as the owner wrote it, with nothing resolved. Reading it takes a millisecond, where
// asking Compose takes as long as the "compose up" that follows an edit.
type Written struct {
	Image string
	Env   Variables
	// Built is set if the service has a build section.
	Built bool
	// Extends and EnvFile are set if settings or variables also come from elsewhere.
	Extends, EnvFile bool
	// Hooked is set if the service has configs or lifecycle hooks, which only Compose knows of.
	Hooked bool
}

// Variables is an environment section, in either of its forms. A nil value is taken from the shell.
type Variables map[string]*string

// UnmarshalYAML reads a mapping or a list.
func (v *Variables) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.SequenceNode {
		return node.Decode((*map[string]*string)(v))
	}
	var pairs []string
	err := node.Decode(&pairs)
	*v = Variables{}
	for _, pair := range pairs {
		name, value, set := strings.Cut(pair, "=")
		(*v)[name] = nil
		if set {
			(*v)[name] = &value
		}
	}
	return err
}

// Pairs lists the variables that have values, as NAME=value.
func (v Variables) Pairs() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] != nil {
			pairs = append(pairs, name+"="+*v[name])
		}
	}
	return pairs
}

// ImageKey stands for the image among the names of variables, none of which it can equal.
const ImageKey = "=image"

// Literal returns the text that decides the image or a variable. It reports false if something other than
// this text has a say, since a change there would go unnoticed.
func (w Written) Literal(key string) (text string, ok bool) {
	value, listed := w.Env[key]
	switch {
	case key == ImageKey:
		text, ok = w.Image, w.Image != "" && !w.Built
	case listed && value != nil:
		text, ok = "="+*value, true
	default:
		ok = !listed && !w.EnvFile
	}
	return text, ok && !w.Extends && !strings.Contains(strings.ReplaceAll(text, "$$", ""), "$")
}

type writtenFile struct {
	Name     string
	Services map[string]struct {
		Image       string
		Environment Variables
		Build       yaml.Node
		Extends     yaml.Node
		Configs     yaml.Node
		EnvFile     yaml.Node `yaml:"env_file"`
		PreStart    yaml.Node `yaml:"pre_start"`
		PostStart   yaml.Node `yaml:"post_start"`
		PreStop     yaml.Node `yaml:"pre_stop"`
	}
}

func readFile(path string) (file writtenFile, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return file, err
	}
	if len(content) == 0 {
		return file, fmt.Errorf("%s is empty", path) // as it is for a moment while it is saved
	}
	if err := yaml.Unmarshal(content, &file); err != nil {
		return file, fmt.Errorf("%s is not a Compose file", path) // the parser's error may quote a secret
	}
	return file, nil
}

// Read returns the services that the project's files define directly.
func (p Project) Read() (map[string]Written, error) {
	if len(p.Files) == 0 {
		return nil, errors.New("its containers do not say which files they came from")
	}
	services := map[string]Written{}
	for _, path := range p.Files {
		file, err := readFile(path)
		if err != nil {
			return nil, err
		}
		for name, s := range file.Services {
			w := services[name]
			w.Image = cmp.Or(s.Image, w.Image)
			w.Built, w.Extends, w.EnvFile = w.Built || !s.Build.IsZero(), w.Extends || !s.Extends.IsZero(), w.EnvFile || !s.EnvFile.IsZero()
			w.Hooked = w.Hooked || !s.Configs.IsZero() || !s.PreStart.IsZero() || !s.PostStart.IsZero() || !s.PreStop.IsZero()
			if w.Env == nil {
				w.Env = Variables{}
			}
			maps.Copy(w.Env, s.Environment)
			services[name] = w
		}
	}
	return services, nil
}
