package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/test/harness"
)

func TestClonesKeepTheOwnersSettingsButNotTheOldImagesDefaults(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "-", Plan: "{steps: [{percent: 50, bake: 1h}], hold: 0s}"})
	back, shared, published := s.Name+"-back", t.TempDir(), harness.FreeAddress(t)
	s.Docker("network", "create", "--label", s.Label, back)
	image := func(tag, directory string) string {
		return s.Import(s.Name+":"+tag, "demoapp", "ENV APP_VERSION="+tag, "ENV ONLY_"+tag+"=1", "WORKDIR "+directory, "LABEL built="+tag, "VOLUME /cache")
	}
	name := s.Run("web", image("v1", "/old"), "--network-alias", "web", "--env", "DB=postgres://db", "--env", "CRON=on", "--label", "team=shop",
		"--volume", shared+":/shared:ro", "--tmpfs", "/scratch", "--memory", "128m", "--cpus", "1.5", "--pids-limit", "200", "--user", "1234:1234",
		"--restart", "on-failure:3", "--log-opt", "max-size=1m", "--publish", published+":8080", "--stop-timeout", "7", "--cap-drop", "ALL", "--read-only")
	s.Docker("network", "connect", "--alias", "inner", back, name)
	s.Baseline, s.Options.Baseline, s.Options.Service = []string{name}, "", "share_mounts: true\ncanary_env: {CRON: off}"
	s.Up()

	const settings = `{{with .HostConfig}}{{.Binds}} {{.Tmpfs}} {{.Memory}} {{.NanoCpus}} {{json .PidsLimit}} {{.RestartPolicy}} {{.LogConfig}} {{.CapDrop}} {{.ReadonlyRootfs}}{{end}}` +
		` {{.Config.User}} {{json .Config.StopTimeout}} {{.Config.Labels.team}} {{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}`
	const aliases, cache = `{{range .NetworkSettings.Networks}}{{.Aliases}}{{end}}`, `{{range .Mounts}}{{if eq .Destination "/cache"}}{{.Name}}{{end}}{{end}}`
	before, volume := s.Inspect(name, settings), s.Inspect(name, cache)
	faithful := func(clone, cron string) {
		t.Helper()
		assert.Equal(t, before, s.Inspect(clone, settings))
		assert.Equal(t, "/new v2", s.Inspect(clone, "{{.Config.WorkingDir}} {{.Config.Labels.built}}"))
		var env []string
		require.NoError(t, json.Unmarshal([]byte(s.Inspect(clone, "{{json .Config.Env}}")), &env))
		assert.ElementsMatch(t, []string{"APP_VERSION=v2", "ONLY_v2=1", "DB=postgres://db", "CRON=" + cron}, env)
	}

	id := s.Start(image("v2", "/new"))
	s.AwaitPhase(id, release.Baking)
	canary := s.Canaries()[0]
	faithful(canary, "off")
	assert.NotRegexp(t, "web|inner", s.Inspect(canary, aliases), "siblings must not bypass the weight")
	assert.Empty(t, s.Docker("port", canary))
	assert.Equal(t, volume, s.Inspect(canary, cache), "share_mounts covers an image's VOLUME too")

	s.Docker("tag", s.Image("other"), s.Name+":v2") // moving the tag changes nothing
	s.Do("promote", "app")
	s.AwaitOutcome(id, release.Promoted)
	faithful(name, "on")
	assert.Regexp(t, "web.*inner", s.Inspect(name, aliases))
	assert.Equal(t, volume, s.Inspect(name, cache), "an anonymous volume keeps its data")
	assert.Equal(t, "v2", harness.Fetch(t.Context(), "GET", "http://"+published, "").Header.Get("X-App-Version"))
}

func TestReadinessWaitsForDockersHealthCheckToo(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "-", Service: "ready_timeout: 4s"})
	// Only a Dockerfile can give an image a health check that needs no shell.
	image := func(tag, check string) string {
		dir := t.TempDir()
		dockerfile := "FROM " + s.Image(tag) + "\nHEALTHCHECK --interval=500ms --retries=100 CMD [\"/demoapp\", " + check + "]\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile), 0o600))
		s.Docker("build", "--quiet", "--tag", s.Name+":"+tag, dir)
		return s.Name + ":" + tag
	}
	s.Baseline, s.Options.Baseline = []string{s.Run("1", image("v1", `"healthcheck"`))}, ""
	s.Up()
	load := s.Load(50)
	assert.Contains(t, s.AwaitOutcome(s.Start(image("v2", `"exit", "1"`)), release.Failed).Reason, `Docker's health check`)
	assert.Zero(t, load.StopWhole().Answers["v2"])
}

func TestBothPromotionModesAndRollback(t *testing.T) {
	t.Parallel()
	for mode, options := range map[string]harness.Options{
		"recreate":                  {Service: "promotion: recreate", Run: []string{"--rm"}},
		"keep":                      {Service: "promotion: keep"},
		"recreate, published ports": {Service: "address: published", Run: []string{"--publish", "127.0.0.1::8080"}},
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			options.Replicas = 3
			s := harness.Prepare(t, options)
			s.Options.Service += "\nallowed_env: [STARTUP]"
			s.Up()
			load, v2 := s.Load(100), s.Image("v2", "SHUTDOWN=abrupt")
			s.Do("release", "app", v2, "--env", "STARTUP=500ms")
			s.Do("release", "app", s.Image("v3"), "--env", "STARTUP=0s")
			s.Docker("rmi", v2) // the version outlives its tag
			s.Do("rollback", "app", "--reason", "orders are wrong")
			load.StopWhole()

			if mode == "keep" {
				s.Baseline = s.Canaries()
				assert.Len(t, s.Baseline, 3)
			}
			s.Serves("v2")
			assert.Contains(t, s.Inspect(s.Baseline[0], "{{.Config.Env}}"), "STARTUP=500ms")
			assert.Regexp(t, "v3.*orders are wrong", s.Do("blocked"))

			s.Do("rollback", "app", "--no-block")
			assert.Equal(t, "v1", s.Get("/").Header.Get("X-App-Version"))
			assert.NotContains(t, s.Inspect(s.Containers()[0], "{{.Config.Env}}"), "STARTUP")
		})
	}
}

func TestTrafficFollowsARestartedBaselineAndNeverItsOldAddress(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	stranger, address := s.Image("stranger"), s.Sandbox.URL(s.Baseline[0])
	load := s.Load(50)
	s.Sluiced.Kill() // the gateway must manage alone
	s.Docker("stop", s.Baseline[0])
	harness.Eventually(t, func() error {
		status, err := s.Admin().Service(t.Context(), "app")
		return harness.Unless(err == nil && status.Instances[0].Health == gatewayapi.Unhealthy, "the gateway still trusts the address: %v", err)
	})
	require.Equal(t, address, s.Sandbox.URL(s.Run("stranger", stranger)))
	s.Docker("start", s.Baseline[0])
	load.AwaitAnswers("v1", 20)
	assert.Zero(t, load.Stop().Answers["stranger"])
}

func TestAnotherSluicesCanaryIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{})
	foreign := s.Run("foreign", s.Image("foreign"), "--label", "sluice.service=app", "--label", "sluice.role=canary",
		"--label", "sluice.version=v1", "--label", "sluice.release=r000000000000")
	load := s.Load(100)
	s.Do("release", "app", s.Image("v2"))
	assert.Zero(t, load.StopWhole().Answers["foreign"])
	assert.Equal(t, "running", s.Inspect(foreign, "{{.State.Status}}"))
}

func TestAReplacementThatCannotStartLeavesTheCanariesServing(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Service: "canary_env: {STARTUP: 0s}\nready_timeout: 5s"})
	load := s.Load(100)
	r := s.AwaitOutcome(s.Start(s.Image("v2", "STARTUP=1h")), release.Failed)
	assert.Regexp(t, "canaries keep serving.*sluice rollback app", r.Reason)
	assert.Equal(t, "v2", s.Get("/").Header.Get("X-App-Version"))
	assert.Equal(t, s.Name+":v1", s.Inspect(s.Baseline[0], "{{.Config.Image}}"), "the record of the owner's settings is kept")

	s.Do("rollback", "app")
	load.StopWhole()
	s.Serves("v1")
}

func TestAContainerWithASimilarNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{})
	others := []string{s.Run("10", s.Name+":v1"), s.Run("other-"+s.Baseline[0], s.Name+":v1")}
	s.Up()
	load := s.Load(100)
	s.AwaitOutcome(s.Start(s.Image("v2")), release.Promoted)
	load.StopWhole()
	for _, other := range others {
		assert.Equal(t, s.Name+":v1 true", s.Inspect(other, "{{.Config.Image}} {{.State.Running}}"))
	}
}

func TestAVersionThatListensOnAnotherPortIsReleasedAndRolledBack(t *testing.T) {
	t.Parallel()
	published := harness.FreeAddress(t)
	s := harness.New(t, harness.Options{Run: []string{"--publish", published + ":8080"}})
	direct := func() string {
		return harness.Fetch(t.Context(), "GET", "http://"+published, "").Header.Get("X-App-Version")
	}
	load := s.Load(100)
	assert.Contains(t, s.Do("release", "app", s.Import(s.Name+":v2", "demoapp", "ENV APP_VERSION=v2 PORT=9000", "EXPOSE 9000")), "port 9000")
	s.Serves("v2")
	assert.Equal(t, "v2", direct())
	s.Do("rollback", "app")
	load.StopWhole()
	s.Serves("v1")
	assert.Equal(t, "v1", direct())
}
