package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"

	"sluice/internal/secret"
)

var fieldCache sync.Map

// fields maps a struct's keys to its fields, through squashed ones. The result is shared.
func fields(t reflect.Type) map[string]reflect.StructField {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.StructField)
	}
	found := map[string]reflect.StructField{}
	for field := range t.Fields() {
		switch key, option, _ := strings.Cut(field.Tag.Get("koanf"), ","); {
		case option == "squash":
			maps.Copy(found, fields(field.Type))
		case key != "" && key != "-":
			found[key] = field
		}
	}
	fieldCache.Store(t, found)
	return found
}

// variableKeys maps each SLUICE_* variable to the key that it overrides.
func variableKeys(t reflect.Type, prefix string, path []string) map[string]string {
	keys := map[string]string{}
	for key, field := range fields(t) {
		name, path := prefix+"_"+strings.ToUpper(key), append(slices.Clone(path), key)
		switch field.Type.Kind() {
		case reflect.Struct:
			maps.Copy(keys, variableKeys(field.Type, name, path))
		case reflect.Map, reflect.Slice:
		default:
			keys[name] = strings.Join(path, delimiter)
		}
	}
	return keys
}

// conform checks a parsed value's keys against the type that will hold it, and makes its paths absolute.
func conform(value any, t reflect.Type, at, dir string) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var errs []error
	switch value := value.(type) {
	case []any:
		if t.Kind() != reflect.Slice {
			return fmt.Errorf("%s: a list does not belong here", at)
		}
		for i, item := range value {
			errs = append(errs, conform(item, t.Elem(), fmt.Sprintf("%s[%d]", at, i), dir))
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			errs = append(errs, conformEntry(value, key, t, strings.TrimPrefix(at+"."+key, "."), dir))
		}
	case string:
		if t == reflect.TypeFor[secret.Ref]() {
			return fmt.Errorf("%s: secrets do not go in this file; write {file: PATH} or {env: VARIABLE}", at)
		}
	}
	return errors.Join(errs...)
}

func conformEntry(parent map[string]any, key string, t reflect.Type, at, dir string) error {
	switch t.Kind() {
	case reflect.Map:
		return conform(parent[key], t.Elem(), at, dir)
	case reflect.Struct:
	default:
		return fmt.Errorf("%s: this key does not belong here; check the indentation, and the - before list items", at)
	}
	known := fields(t)
	field, ok := known[key]
	if !ok {
		return fmt.Errorf("%s: unknown key; the nearest valid one is %q", at, Nearest(key, slices.Collect(maps.Keys(known))))
	}
	switch text, isText := parent[key].(string); {
	case parent[key] == nil:
		delete(parent, key) // an empty section keeps its defaults
	case isText && key == "percent":
		parent[key] = strings.TrimSuffix(text, "%")
	case isText && text != "" && field.Tag.Get("path") != "" && !filepath.IsAbs(text):
		parent[key] = filepath.Join(dir, text)
	}
	return conform(parent[key], field.Type, at, dir)
}

// Nearest returns the choice that is fewest edits from word.
func Nearest(word string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	word = fmt.Sprintf("%.64s", strings.ToLower(word))
	return slices.MinFunc(slices.Sorted(slices.Values(choices)), func(a, b string) int {
		return levenshtein.ComputeDistance(word, a) - levenshtein.ComputeDistance(word, b)
	})
}
