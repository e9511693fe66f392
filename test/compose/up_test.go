//go:build interop

package compose

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

func (p *project) sluiceUp(outcome release.Outcome) string {
	p.t.Helper()
	return p.run(outcome, "up", harness.Service)
}

// keepsSecret checks that no file of Sluice's, log or listing holds a value.
func (p *project) keepsSecret(value string, outputs ...string) {
	p.t.Helper()
	files, err := filepath.Glob(filepath.Join(p.DataDir, "*.db*"))
	require.NoError(p.t, err)
	require.NotEmpty(p.t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(p.t, err)
		outputs = append(outputs, string(content))
	}
	for _, output := range append(outputs, p.Sluiced.Log(), p.Do("history", "--json")) {
		assert.NotRegexp(p.t, value, output)
	}
}

func TestUpReleasesEditsAndARollbackTakesThemBack(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.write(".env", "KEY=first-secret\n")
		p.write("web.env", "GREETING=hello\n")
		p.Options.Service = "allowed_env: [PROMPT_VERSION]\nshare_mounts: true"
		p.start(webAlone + `    deploy: {replicas: 2}
    env_file: web.env
    environment: {KEY: "${KEY}", PROMPT_VERSION: own}
    volumes: [/cache]
  db:
    image: NAME:v1
volumes: {uploads: {}}
`)
		const cache = `{{range .Mounts}}{{if eq .Destination "/cache"}}{{.Name}}{{end}}{{end}}`
		names, db, caches := p.Containers(), p.inspect("db", "{{.Id}}"), p.inspect("web", cache)
		p.sluiceUp(release.Unchanged)
		load := p.Load(50)

		p.write(".env", "KEY=second-secret\n")
		assert.Contains(t, p.run(release.Unchanged, "release", harness.Service, p.Name+":v1"), "leaves out: variable KEY")
		plain := p.promote(p.Image("v2"), "--env", "PROMPT_VERSION=v7")
		assert.Contains(t, plain, "leaves out: variable KEY. To release them: sluice up app")
		assert.Equal(t, "first-secret", p.sees("KEY"))

		p.write("web.env", "")
		p.replace("compose.yaml", "[/cache]", `[/cache, "uploads:/uploads"]`)
		output := p.sluiceUp(release.Promoted)
		assert.Contains(t, output, "settings that change: mount /uploads, variable GREETING, variable KEY\n")
		settings := func() []string {
			return []string{p.sees("APP_VERSION"), p.sees("PROMPT_VERSION"), p.sees("KEY"), p.sees("GREETING")}
		}
		assert.Equal(t, []string{"v2", "v7", "second-secret", ""}, settings(), "what was released stays")
		assert.Contains(t, p.inspect("web", "{{.Mounts}}")[1], p.Name+"_uploads")
		p.upChangesNothing()
		p.sluiceUp(release.Unchanged)

		back := p.run(release.Promoted, "rollback", harness.Service)
		assert.Contains(t, back, "the next compose up applies it")
		assert.Equal(t, []string{"v2", "v7", "first-secret", "hello"}, settings())
		assert.NotContains(t, p.inspect("web", "{{.Mounts}}")[1], "uploads")
		assert.Contains(t, p.sluiceUp(release.Refused), "is blocked")

		p.Image("v3")
		p.replace("compose.yaml", "web:\n    image: "+p.Name+":v1", "web:\n    image: NAME:v3", "own", "newer")
		p.sluiceUp(release.Promoted)
		assert.Equal(t, []string{"v3", "newer", "second-secret", ""}, settings())
		p.upChangesNothing()

		load.StopWhole()
		assert.Equal(t, names, p.Containers())
		assert.Equal(t, db, p.inspect("db", "{{.Id}}"))
		assert.Equal(t, caches, p.inspect("web", cache), "each replica keeps its own anonymous volume")
		for _, aliases := range p.inspect("web", "{{range .NetworkSettings.Networks}}{{.Aliases}}{{end}}") {
			assert.Regexp(t, `[\[ ]web[\] ]`, aliases)
			assert.NotContains(t, aliases, "sample")
		}
		assert.Equal(t, p.written, p.files())
		p.keepsSecret("(first|second)-secret", plain, output, back)
	})
}

func TestUpBuildsFollowsAPortAndSaysWhatAFailureLeaves(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.source("v1")
		p.start("services:\n  web:\n    build: .\n    container_name: NAME-web-1\n    environment: {PORT: '8080'}\n")
		load := p.Load(50)
		p.source("v2")
		p.replace("compose.yaml", "8080", "9000")
		assert.Contains(t, p.sluiceUp(release.Promoted), "port 9000")
		p.awaitVersion("v2")
		p.upChangesNothing()

		p.replace("compose.yaml", "    build:", "    command: [exit, '1']\n    build:")
		assert.Contains(t, p.sluiceUp(release.Failed), "the Compose files still hold the edit")
		p.replace("compose.yaml", "[exit, '1']", "[exit, '${FROM_THE_SHELL}']")
		assert.Contains(t, p.sluiceUp(release.Refused), "FROM_THE_SHELL, which sluiced has no value for")
		p.replace("compose.yaml", "command:", "comand:")
		assert.Contains(t, p.sluiceUp(release.Refused), "comand")

		p.run(release.Promoted, "rollback", harness.Service)
		assert.Equal(t, "v1 8080", p.sees("APP_VERSION")+" "+p.sees("PORT"))
		load.StopWhole()
	})
}
