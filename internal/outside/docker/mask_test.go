package docker

import (
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
)

func TestLogsDoNotShowSecrets(t *testing.T) {
	m := newMask(map[string]string{"DB": "postgres://shop:hunter22@db/shop", "KEY": "first-line\nsecond-line", "DEBUG": "true"},
		map[string]string{
			"/run/secrets/token":    "t0ken-value\n",
			"/run/secrets/windows":  "\ufeffnotepad-saved\r\n",
			"/run/secrets/queue":    "amqp://shop:rabbit-word@queue/\n",
			"/run/secrets/key.json": "{\n  \"private_key_id\": \"abc123def\",\n  \"n\": 1\n}",
			"/run/secrets/app.yml":  "mail:\n  password: 'mail word'\n",
			"/run/secrets/bundle":   strings.Repeat("common words\n", 10_000),
			"/app/.env":             "export STRIPE=sk_live_42 # rotated yearly\nSALT=\"two words\"\nPORT=8080\n",
		})
	for text, want := range map[string]string{
		"postgres://shop:hunter22@db/shop, password hunter22, second-line, true": "[$DB], password [$DB], [$KEY], true",

		"refused t0ken-value and notepad-saved":        "refused [token] and [windows]",
		"rabbit-word, abc123def, mail word":            "[queue], [key.json], [app.yml]",
		"sk_live_42, two words, 8080":                  "[.env], [.env], 8080",
		"common words":                                 "common words",
		"redis://:p@ss@cache:6379/0 is down":           "redis://:[password]@cache:6379/0 is down",
		"http://shop:8080/@ann and ann@example.com, 1": "http://shop:8080/@ann and ann@example.com, 1",
	} {
		assert.Equal(t, want, m.apply(text))
	}
}

func TestWhereSecretsAreLookedFor(t *testing.T) {
	c := Container{info: container.InspectResponse{
		Config: &container.Config{Env: []string{
			"DB_PASSWORD_FILE=/etc/shop/db", "API_KEY_FILE=/run/secrets/key", "GOOGLE_APPLICATION_CREDENTIALS=/keys/cloud.json",
			"LOG_FILE=/var/log/shop.log", "PATH=/bin", "TOKEN_FILE=relative",
		}},
		Mounts: []container.MountPoint{{Destination: "/app/.env"}, {Destination: "/app/.env.local"}, {Destination: "/data"}},
	}}
	assert.ElementsMatch(t, []string{"/run/secrets", "/etc/shop/db", "/keys/cloud.json", "/app/.env", "/app/.env.local"}, c.secretPaths())
}
