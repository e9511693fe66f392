// Package docs holds the manual to the product.
package docs

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"sluice/internal/config"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, found)
	return append(found, root+"/README.md")
}

func TestEveryConfigurationExampleLoads(t *testing.T) {
	examples := 0
	for _, page := range pages(t) {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
			if strings.HasPrefix(block[1], "- uses:") { // a step of a GitHub workflow
				continue
			}
			examples++
			path := filepath.Join(t.TempDir(), "sluice.yaml")
			require.NoError(t, os.WriteFile(path, completed(t, block[1]), 0o600))
			_, err := config.Load(path)
			assert.NoError(t, err, "%s:\n%s", page, block[1])
		}
	}
	assert.Greater(t, examples, 10)
	_, err := config.Load(root + "/compose/sluice.yaml")
	assert.NoError(t, err)
}

// completed gives the services of an excerpt the keys that every service needs.
func completed(t *testing.T, example string) []byte {
	t.Helper()
	var file struct {
		Services map[string]map[string]yaml.Node `yaml:"services,omitempty"`
		Rest     map[string]yaml.Node            `yaml:",inline"`
	}
	require.NoError(t, yaml.Unmarshal([]byte(example), &file), example)
	for name, keys := range file.Services {
		text := func(value string) yaml.Node { return yaml.Node{Kind: yaml.ScalarNode, Value: value} }
		full := map[string]yaml.Node{"hosts": text(name), "port": text("80")}
		if _, composed := keys["compose"]; !composed {
			full["container"] = text(name)
		}
		maps.Copy(full, keys)
		file.Services[name] = full
	}
	content, err := yaml.Marshal(file)
	require.NoError(t, err)
	return content
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	quoted := strings.Join(regexp.MustCompile("`[^`\n]+`").FindAllString(read(t, root+"/docs/configuration.md"), -1), " ")
	var walk func(reflect.Type)
	walk = func(kind reflect.Type) {
		switch kind.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			walk(kind.Elem())
		case reflect.Struct:
			for field := range kind.Fields() {
				if key, _, _ := strings.Cut(field.Tag.Get("koanf"), ","); key != "-" {
					assert.True(t, regexp.MustCompile(`\b`+key+`\b`).MatchString(quoted), "%s of %s", key, kind)
					walk(field.Type)
				}
			}
		}
	}
	walk(reflect.TypeFor[config.Config]())
}

func TestLinksAndNamedTestsExist(t *testing.T) {
	var tests strings.Builder
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, "_test.go") {
			tests.WriteString(read(t, path))
		}
		return err
	}))
	for _, page := range pages(t) {
		for _, name := range regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(read(t, page), -1) {
			assert.True(t, strings.Contains(tests.String(), "func "+name[1]+"("), "%s names %s", page, name[1])
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && link[2] != "" {
				heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[2], "-", ",?[ -]") + `$`)
				assert.True(t, heading.MatchString(read(t, target)), "%s links to %s", page, link[0])
			}
		}
	}
}
