package compose

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPinChangesOnlyItsOwnService(t *testing.T) {
	pin := Pin{Service: "web", Image: "app:v2", Env: map[string]*string{"PROMPT": new("$v7"), "GONE": nil}}
	const web = `web: {image: "app:v2", environment: {KEPT: "1", PROMPT: $$v7}}`
	for name, c := range map[string]struct{ before, after string }{
		"a mapping":     {`services: {web: {image: app:v1, environment: {KEPT: "1", GONE: x, PROMPT: v6}}}`, `services: {` + web + `}`},
		"a list":        {`services: {web: {environment: [KEPT=1, GONE=x, PROMPT]}}`, `services: {web: {image: "app:v2", environment: [KEPT=1, PROMPT=$$v7]}}`},
		"only comments": {"# nothing yet", `services: {web: {image: "app:v2", environment: {PROMPT: $$v7}}}`},
		"a service that another inherits from": {
			`services: {web: &web {image: app:v1, environment: {KEPT: "1"}}, worker: {<<: *web}}`,
			`services: {` + web + `, worker: {image: app:v1, environment: {KEPT: "1"}}}`,
		},
		"shared variables": {
			`services: {web: {environment: &env {KEPT: "1"}}, worker: {environment: *env}}`,
			`services: {` + web + `, worker: {environment: {KEPT: "1"}}}`,
		},
		"a shared list": {
			`services: {web: {environment: &env [KEPT=1]}, worker: {environment: *env}}`,
			`services: {web: {image: "app:v2", environment: [KEPT=1, PROMPT=$$v7]}, worker: {environment: [KEPT=1]}}`,
		},
		"a shared image": {
			`services: {web: {image: &image app:v1, environment: {KEPT: "1"}}, worker: {image: *image}}`,
			`services: {` + web + `, worker: {image: app:v1}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			pinned, err := pin.apply([]byte(c.before))
			require.NoError(t, err)
			assert.YAMLEq(t, c.after, string(pinned))
			again, err := pin.apply(pinned)
			require.NoError(t, err)
			assert.Nil(t, again, "a second pin leaves the file alone")
		})
	}
}

func TestAPinKeepsCommentsAndModeAndLeavesABrokenFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prod.yml")
	pin := Pin{Service: "web", Image: "app:v2"}
	require.NoError(t, os.WriteFile(path, []byte("# The shop.\nservices:\n  web:\n    image: app:v1 # ours\n    ports: !override\n      - 22:22\n"), 0o640))
	require.NoError(t, pin.Write(path))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "# The shop.\nservices:\n  web:\n    image: \"app:v2\" # ours\n    ports: !override\n      - 22:22\n", string(content))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())

	for _, broken := range []string{"services: [", "- a list", "services: {}\n---\nservices: {db: {}}"} {
		require.NoError(t, os.WriteFile(path, []byte(broken), 0o600))
		require.Error(t, pin.Write(path))
		content, _ = os.ReadFile(path)
		assert.Equal(t, broken, string(content))
	}
}

func TestThePinGoesWhereComposeWillReadIt(t *testing.T) {
	for _, c := range []struct {
		used    string
		present []string
		want    string
	}{
		{"compose.yaml", []string{"compose.yaml"}, "compose.override.yaml"},
		{"docker-compose.yml", []string{"docker-compose.yml", "docker-compose.override.yaml"}, "docker-compose.override.yaml"},
		{"prod.yml", []string{"prod.yml"}, "prod.yml"},
		{"compose.yaml,prod.yml", []string{"compose.yaml", "prod.yml"}, "prod.yml"},
	} {
		dir := t.TempDir()
		for _, name := range c.present {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		}
		got, err := Project{Directory: dir, Files: c.used}.PinFile()
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(dir, c.want), got)
	}
}
