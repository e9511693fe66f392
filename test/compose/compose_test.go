//go:build interop

package compose

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

// inStacksFolder moves the project to where sluice.yaml is, as init expects.
func (p *project) inStacksFolder() {
	p.folder, p.env = p.Dir, append(p.env, "COMPOSE_PROJECT_NAME="+p.Name)
	p.Sluiced.Env = p.env
}

func (p *project) awaitServing(replicas int, version string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		status, err := p.Admin().Service(p.t.Context(), "web")
		listing, _ := json.Marshal(status.Instances)
		healthy := strings.Count(string(listing), `"health":"healthy"`)
		return harness.Unless(healthy == replicas && len(status.Instances) == replicas && p.Get("/").Header.Get("X-Upstream-Version") == version, "%s %v", listing, err)
	})
}

const shop = `# The shop.
version: "3.8"
services:
  web:
    image: NAME:latest
    deploy: {replicas: 3}
    environment:
      GREETING: hello
      PROMPT_VERSION: v6
    volumes: ["uploads:/uploads"]
    networks: [front, back]
  sibling:
    image: NAME:sibling
    environment: {UPSTREAM: "http://web.sluice/"}
    networks: [front]
  db:
    image: NAME:sibling
    networks: [back]
volumes:
  uploads:
networks:
  front:
  back:
`

func TestAProjectIsAdoptedReleasedReUppedAndRolledBack(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.inStacksFolder()
		latest := p.Name + ":latest"
		build := func(version string, env ...string) { p.Docker("tag", p.Image(version, env...), latest) }
		build("v1")
		p.Image("sibling")
		p.write("docker-compose.yml", shop)
		p.compose("up", "-d")

		// Follow what init prints.
		steps := harness.Run(t, p.Dir, []string{
			"SLUICE_API_LISTEN=" + p.APIURL[7:], "SLUICE_GATEWAY_ADMIN_LISTEN=" + p.AdminURL[7:], "SLUICE_TEMPORAL_LISTEN=" + p.TemporalAddress,
		}, harness.Binary(t, "sluiced"), "init", "--in-compose", "--project", p.Name, "--data-dir", p.DataDir)
		require.Zero(t, steps.Code, steps.Output())
		assert.Regexp(t, `db +singleton`, steps.Stdout)
		gateway := regexp.MustCompile(`(?s)  sluice-gateway:\n.*?\n\n`).FindString(steps.Stdout)
		gateway = strings.Replace(gateway, "image: sluice-gateway", "image: "+p.Import(p.Name+":gateway", "sluice-gateway"), 1)
		p.replace("docker-compose.yml", "services:\n", "services:\n"+gateway)
		p.replace("sluice.yaml", "bake: 1m", "bake: 2s, approval: true", "hold: 10s", "hold: 0s", "# allowed_env", "gates: {warmup: 0s}\n    allowed_env")
		p.compose("up", "-d")
		p.Sluiced.Start()
		sibling := p.Containers("label=com.docker.compose.service=sibling")[0]
		p.URL = "http://" + p.Inspect(sibling, "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}") + ":8080/call?"
		p.awaitServing(3, "v1")
		assert.Contains(t, p.Do("doctor"), "web runs latest")
		names := p.Containers()

		start := func(args ...string) string {
			var r release.Release
			require.NoError(t, json.Unmarshal([]byte(p.Do(append([]string{"release", "web", "--plan", "trial", "--detach", "--json"}, args...)...)), &r))
			return r.ID
		}
		underLoad := func(act func()) {
			t.Helper()
			load := p.Load(100)
			act()
			load.StopWhole()
		}

		underLoad(func() {
			id := start(p.Image("v2"), "--env", "PROMPT_VERSION=v7 $5")
			p.AwaitPhase(id, release.AwaitingApproval)
			canary, before := p.Canaries(), p.inspect("web", "{{.Id}}")
			p.compose("up", "-d", "--remove-orphans")
			assert.Equal(t, canary, p.Canaries(), "compose up leaves the canary alone")
			assert.Equal(t, before, p.inspect("web", "{{.Id}}"))
			p.Do("approve", "web")
			p.AwaitOutcome(id, release.Promoted)

			before = p.inspect("web", "{{.Id}}")
			p.compose("up", "-d")
			assert.Equal(t, before, p.inspect("web", "{{.Id}}"), "Compose finds the replacements up to date")
		})
		assert.Equal(t, names, p.Containers())

		// A bad build takes the tag in the file, and the owner edits a variable.
		build("v3", "ERROR_RATE=1")
		load := p.Load(100)
		p.AwaitOutcome(start(latest), release.RolledBack)
		load.Stop()
		p.replace("docker-compose.yml", "hello", "welcome", "replicas: 3", "replicas: 4")
		p.compose("up", "-d")
		p.awaitServing(4, "v2")
		for _, env := range p.inspect("web", "{{.Config.Env}}") {
			assert.Contains(t, env, "PROMPT_VERSION=v7 $5")
			assert.Contains(t, env, "GREETING=welcome")
		}

		underLoad(func() {
			p.Do("rollback", "web")
			p.compose("up", "-d")
		})
		p.replace("docker-compose.yml", "welcome", "again", "replicas: 4", "replicas: 3")
		p.compose("up", "-d")
		p.awaitServing(3, "v1")
		for _, settings := range p.inspect("web", "{{.Config.Env}} {{range .Mounts}}{{.Name}}{{end}} networks={{len .NetworkSettings.Networks}}") {
			assert.Regexp(t, "PROMPT_VERSION=v6.*"+p.Name+"_uploads networks=2", settings)
		}
		assert.Len(t, p.Containers(), len(names))
		assert.NotContains(t, p.Do("doctor"), "drift")

		// A blocked version that the owner brings up is served, and reported.
		p.Docker("tag", p.Name+":v3", latest)
		p.compose("up", "-d")
		harness.Eventually(t, func() error {
			findings := p.Sluice("doctor").Output()
			return harness.Unless(strings.Contains(findings, "which is blocked"), "%s", findings)
		})
	})
}

func TestTheShippedStackRunsARelease(t *testing.T) {
	root, err := harness.Root()
	require.NoError(t, err)
	images := harness.NewSandbox(t)
	built := harness.Run(t, root, nil, "deploy/images", filepath.Dir(harness.Binary(t, "sluiced")), images.Name+"-", "--label", images.Label)
	require.Zero(t, built.Code, built.Output())

	eachCompose(t, func(t *testing.T, p *project) {
		p.inStacksFolder()
		require.NoError(t, os.CopyFS(p.Dir, os.DirFS(filepath.Join(root, "compose"))))
		assert.Contains(t, p.compose("--profile", "monitoring", "config"), "grafana")
		assert.Contains(t, p.compose("--env-file", "cluster.env", "--profile", "cluster", "config"), "temporal:7233")

		p.replace("compose.yaml", "image: sluice", "image: "+images.Name+"-sluice", "127.0.0.1:8080", p.URL[7:], "127.0.0.1:8090", p.APIURL[7:])
		p.replace("sluice.yaml", "project: sluice", "project: "+p.Name, "bake: 15s", "bake: 2s", "hold: 5s", "hold: 0s")
		p.compose("up", "-d")
		harness.Eventually(t, func() error {
			reply := p.Get("/")
			return harness.Unless(reply.Status == 200, "%v", reply)
		})
		load := p.Load(100)
		output := p.compose("exec", "-T", "sluiced", "sluice", "release", "web", fmt.Sprintf("%s-sluice-sample:v2", images.Name))
		assert.Regexp(t, "(?s)still names .*sample:v1.*promoted", output)
		load.StopWhole()
		p.upChangesNothing()
		assert.Equal(t, "v2", p.Get("/").Header.Get("X-App-Version"))
	})
}
