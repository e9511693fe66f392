package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func folder(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "Shop")
	require.NoError(t, os.Mkdir(dir, 0o700))
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o640))
	}
	return dir
}

func read(path string) string {
	content, _ := os.ReadFile(path) // a missing file reads as empty
	return string(content)
}

func TestPinsShareAFileThatGoesWithTheLastOfThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "compose.override.yaml")
	require.NoError(t, WritePin(path, "web", Pin{Image: "app:v2", Env: map[string]string{"PROMPT": "$v7\non", "FLAG": "on"}}, false))
	require.NoError(t, WritePin(path, "jobs", Pin{Image: "app:v2"}, false))
	assert.YAMLEq(t, `services: {web: {image: "app:v2", environment: {PROMPT: "$$v7\non", FLAG: "on"}}, jobs: {image: "app:v2"}}`, read(path))
	require.NoError(t, WritePin(path, "web", Pin{}, false))
	assert.YAMLEq(t, `services: {jobs: {image: "app:v2"}}`, read(path))
	require.NoError(t, WritePin(path, "jobs", Pin{}, false))
	assert.NoFileExists(t, path)
}

func TestAPinFileThatTheOwnerEditsIsTheirs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "compose.override.yaml")
	require.NoError(t, WritePin(path, "web", Pin{Image: "app:v2"}, false))
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(read(path), "v2", "v3", 1)), 0o600))
	require.ErrorIs(t, WritePin(path, "web", Pin{}, false), ErrOwnersFile)
	assert.Contains(t, read(path), "app:v3")
}

func TestLiftingAPinLeavesEveryOtherByte(t *testing.T) {
	const pin = "    image: \"app:v2\"\n    environment:\n      PROMPT: \"$$v7\"\n"
	for name, c := range map[string]struct{ before, after string }{
		"nothing else":      {firstHeader + "services:\n  web:\n" + pin, ""},
		"another's pin":     {firstHeader + "services:\n  web:\n" + pin + "  api:\n    image: \"api:1\"\n", firstHeader + "services:\n  api:\n    image: \"api:1\"\n"},
		"the owner's lines": {"services:\n\n  web:   # ours\n    ports: [80]\n" + pin + "      OWN:  1\n", "services:\n\n  web:   # ours\n    ports: [80]\n    environment:\n      OWN:  1\n"},
		"a list":            {"services:\n  web:\n    environment:\n      - A=1\n      - \"PROMPT=$$v7\"\n", "services:\n  web:\n    environment:\n      - A=1\n"},
		"only a comment":    {"# Ours.\nservices:\n  web:\n" + pin, "# Ours.\nservices: {}\n"},
		"the owner's image": {"services:\n  web:\n    image: app:v2\n", "services:\n  web:\n    image: app:v2\n"},
	} {
		path := filepath.Join(folder(t, map[string]string{"override.yml": c.before}), "override.yml")
		_, lifted, err := Lift(path, "web", []string{"app:v2"}, map[string]string{"PROMPT": "$v7"})
		require.NoError(t, err, name)
		assert.Equal(t, c.after, read(path), name)
		assert.Equal(t, c.before != c.after, lifted, name)
	}
}

func TestAnOverrideFileIsUsedOnlyWhereItReachesThisProjectAlone(t *testing.T) {
	const services = "services: {}"
	for name, c := range map[string]struct {
		project, used string
		files         map[string]string
		want          string
	}{
		"the folder's project":  {"shop", "compose.yaml", map[string]string{"compose.yaml": services}, "compose.override.yaml"},
		"named in the file":     {"prod", "compose.yaml", map[string]string{"compose.yaml": "name: prod"}, "compose.override.yaml"},
		"named in .env":         {"prod", "compose.yml", map[string]string{"compose.yml": services, ".env": "\ufeffCOMPOSE_PROJECT_NAME='prod'\r\n"}, "compose.override.yml"},
		"a pin that has gone":   {"shop", "compose.yaml,compose.override.yaml", map[string]string{"compose.yaml": services}, "compose.override.yaml"},
		"a setting left unused": {"shop", "compose.yaml", map[string]string{"compose.yaml": services, ".env": "# COMPOSE_FILE=x"}, "compose.override.yaml"},
		"named with -p":         {"staging", "compose.yaml", map[string]string{"compose.yaml": services}, ""},
		"COMPOSE_FILE":          {"shop", "compose.yaml", map[string]string{"compose.yaml": services, ".env": "COMPOSE_FILE=compose.yaml"}, ""},
		"another file":          {"shop", "prod.yml", map[string]string{"prod.yml": services}, ""},
		"the owner's override":  {"shop", "compose.yaml", map[string]string{"compose.yaml": services, "compose.override.yml": services}, ""},
	} {
		dir := folder(t, c.files)
		got := Project{Name: c.project, Directory: dir, Files: Paths(dir, c.used)}.PinFile()
		assert.Equal(t, c.want, strings.TrimPrefix(got, dir+"/"), name)
	}
}

func TestOnlyWhatTheFileAloneDecidesIsLiteral(t *testing.T) {
	dir := folder(t, map[string]string{"compose.yaml": `
x-app: &app {image: "app:v1", environment: [A=1, "B=${B}", C, D=$$5]}
services:
  web: {<<: *app}
  tagged: {image: "app:${TAG}", env_file: .env, environment: {A: 1}}
  built: {image: "app:v1", build: .}
`})
	services, err := Project{Files: Paths(dir, "compose.yaml")}.Read()
	require.NoError(t, err)
	for service, want := range map[string][]string{"web": {ImageKey, "A", "D", "E"}, "tagged": {"A"}, "built": {"A", "B", "C", "D", "E"}} {
		var literal []string
		for _, key := range []string{ImageKey, "A", "B", "C", "D", "E"} {
			if _, ok := services[service].Literal(key); ok {
				literal = append(literal, key)
			}
		}
		assert.Equal(t, want, literal, service)
	}
}

func TestComposesErrorsDoNotQuoteASecret(t *testing.T) {
	assert.NotContains(t, complaint(`failed to read .env: line 2: unterminated quoted value "hunter22`), "hunter22")
}
