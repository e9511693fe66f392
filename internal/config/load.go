package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
	"go.yaml.in/yaml/v3"
)

// MaxFileSize is the largest configuration file that is read.
const MaxFileSize = 4 << 20

// delimiter cannot occur in a key. koanf's usual dot would split keys such as checkout/1.4.0.
const delimiter = "\x00"

// Load reads the file at path, if one is named, then the SLUICE_* variables, and validates the result.
func Load(path string) (*Config, error) {
	cfg, err := load(path)
	if err == nil {
		err = cfg.Validate()
	}
	if err != nil && path != "" {
		return nil, under(path, brief(err))
	}
	return cfg, brief(err)
}

func load(path string, sections ...string) (*Config, error) {
	k := koanf.New(delimiter)
	if path != "" {
		if err := k.Load(yamlFile{path, sections}, nil); err != nil {
			return nil, err
		}
	}
	keys := variableKeys(reflect.TypeFor[Config](), "SLUICE", nil)
	variables := env.Provider(delimiter, env.Opt{Prefix: "SLUICE_", TransformFunc: func(name, value string) (string, any) {
		if value == "" {
			return "", nil
		}
		return keys[name], value
	}})
	if err := k.Load(variables, nil); err != nil {
		return nil, err
	}
	cfg := Default()
	err := k.UnmarshalWithConf("", &cfg, koanf.UnmarshalConf{DecoderConfig: &mapstructure.DecoderConfig{
		WeaklyTypedInput: true,
		DecodeHook: mapstructure.ComposeDecodeHookFunc(
			mapstructure.StringToTimeDurationHookFunc(), mapstructure.TextUnmarshallerHookFunc(), asTyped),
	}})
	if joined, ok := errors.Unwrap(err).(interface{ Unwrap() []error }); ok {
		err = errors.Join(joined.Unwrap()...) // drops the decoder's preamble
	}
	return &cfg, err
}

// asTyped accepts the spellings that people use for numbers and switches.
func asTyped(_, to reflect.Kind, value any) (any, error) {
	text, isText := value.(string)
	switch {
	case isText && to == reflect.Float64:
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil {
			return nil, fmt.Errorf("%q is not a number such as 12.5", text)
		}
		return number, nil
	case isText && (to == reflect.Int || to == reflect.Int64):
		number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64) // the decoder would read 010 as 8
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number", text)
		}
		return number, nil
	case isText && to == reflect.Bool:
		var on bool
		if yaml.Unmarshal([]byte(text), &on) != nil {
			return nil, fmt.Errorf("%q is neither true nor false", text)
		}
		return on, nil
	}
	return value, nil
}

// yamlFile is a koanf provider that keeps every scalar as it was typed, so that version 1.10 is not 1.1.
type yamlFile struct {
	path     string
	sections []string
}

func (f yamlFile) ReadBytes() ([]byte, error) {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such file. Name another with --config, or write one with: sluiced init")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(content) > MaxFileSize {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return content, err
}

func (f yamlFile) Read() (map[string]any, error) {
	content, err := f.ReadBytes()
	if err != nil {
		return nil, err
	}
	tree, err := parse(content, f.sections)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(f.path))
	if err != nil {
		return nil, err
	}
	return tree, conform(tree, reflect.TypeFor[Config](), "", dir)
}
