package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportingThatCannotWorkIsRefusedOnLoad(t *testing.T) {
	for settings, want := range map[string]string{
		`github: {token: {env: T}, app: {id: 1}}`:          "github: set either token or app",
		`github: {app: {id: 1}}`:                           "needs id, installation_id and private_key",
		`github: {url: "https://github.example.com"}`:      "set a token or an app",
		`notify: {a: {slack: "https://example.com/hook"}}`: "secrets do not go in this file",
		`notify: {a: {url: "https://example.com"}}`:        "notify.a: url and secret go together",
		`notify: {a: {slack: {env: S}, services: [cart]}}`: `no service "cart"`,
		`services: {a: {github: {repository: ../a}}}`:      "not of the form owner/name",
		`temporal: {address: temporal.example.com}`:        "not of the form host:port",
	} {
		path := filepath.Join(t.TempDir(), "sluice.yaml")
		require.NoError(t, os.WriteFile(path, []byte(settings), 0o600))
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}
