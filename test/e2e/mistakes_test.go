package e2e

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

func TestDaemonsNameTheCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "container: absent", Service: "helth_path: /"})
	fails := func(program string, want ...string) {
		t.Helper()
		result := harness.Run(t, s.Dir, nil, harness.Binary(t, program), "--config", s.ConfigFile)
		assert.Equal(t, 1, result.Code)
		assert.Equal(t, 1, strings.Count(result.Output(), "\n"), result.Output())
		for _, text := range want {
			assert.Contains(t, result.Output(), text)
		}
	}
	s.WriteConfig()
	fails("sluiced", "services.app.helth_path", `"health_path"`)
	fails("sluice-gateway", "services.app.helth_path", `"health_path"`)

	s.Options.Service = ""
	s.WriteConfig()
	for _, url := range []string{s.URL, s.APIURL} {
		taken, err := net.Listen("tcp", strings.TrimPrefix(url, "http://"))
		require.NoError(t, err)
		t.Cleanup(func() { _ = taken.Close() })
	}
	fails("sluiced", "already in use", "api.listen")
	assert.NoDirExists(t, s.DataDir)
	fails("sluice-gateway", "already in use", "--listen")
}

func TestBadRequestsAreRefusedWithTheCauseAndTheFix(t *testing.T) {
	t.Parallel()
	closed := harness.FreeAddress(t)
	s := harness.Prepare(t, harness.Options{})
	s.Options.Service = "images: [" + s.Name + ", " + closed + "/app]"
	s.Up()
	v2 := s.Image("v2")

	for want, args := range map[string][]string{
		`no service "ap".*lists app`:                   {"ap", v2},
		`cannot pull .*/app:v9.*Check the name`:        {"app", closed + "/app:v9"},
		`may run images from.*services.app.images`:     {"app", closed + "/other:v1"},
		`not an image reference`:                       {"app", "Not An Image"},
		`may not set PATH.*allowed_env`:                {"app", v2, "--env", "PATH=/tmp"},
		`weaker than.*allowed_plans`:                   {"app", v2, "--plan", "blue-green"},
		`(?s)breaking migration.*there is no plan "x"`: {"app", v2, "--migration", "breaking", "--plan", "x"},
	} {
		result := s.Sluice(append([]string{"release"}, args...)...)
		assert.Equal(t, 4, result.Code, result.Output())
		assert.Regexp(t, want, result.Output())
	}
	assert.Contains(t, s.Sluice("rollback", "app").Output(), "no earlier version")
	assert.Equal(t, 2, s.Sluice("release").Code)
	assert.Contains(t, s.Do("release", "app", v2, "--dry-run"), "version v2 is "+v2)
	assert.Contains(t, s.Do("doctor"), "app runs v1")

	second := harness.Run(t, s.Dir, nil, harness.Binary(t, "sluiced"), "--listen", "127.0.0.1:0")
	assert.Contains(t, second.Output(), "another sluiced is using")

	s.Sluiced.Stop()
	s.Sluiced.Env = []string{"DOCKER_HOST=unix://" + s.Dir + "/absent.sock"}
	s.Sluiced.Start()
	result := s.Release(v2)
	assert.Equal(t, 4, result.Code)
	assert.Regexp(t, `cannot reach Docker at unix://.*absent.sock. Start it`, result.Output())
	s.Serves("v1")
}

func TestPreflightReportsEveryRefusalTogether(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Run: []string{"--volume", "/data", "--publish", "127.0.0.1::8080"}})
	s.Options.Service = "risk: high\ndefault_version: v1\nchecks: [[/demoapp, exit, 0], [/demoapp, exit, 7]]"
	s.Up()
	v2 := s.Image("v2")
	result := s.Release(v2, "--dry-run")
	assert.Equal(t, 4, result.Code)
	for _, want := range []string{"risk: high", `only writer of ["/data"]`, "default_version is v1", "exited with status 7", "bypass the gateway", "passes in v2"} {
		assert.Contains(t, result.Output(), want)
	}
	s.Serves("v1")

	s.Sluiced.Stop()
	s.Options.Service = "singleton: true"
	s.WriteConfig()
	s.Sluiced.Start()
	assert.Contains(t, s.AwaitOutcome(s.Start(v2), release.Refused).Reason, "is a singleton")
}

func TestACanaryThatNeverGetsReadyFailsOnceWithItsCause(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Service: "ready_timeout: 3s\nrestore_url: https://wiki.example.com/restore"})
	load := s.Load(50)

	r := s.AwaitOutcome(s.Start(s.Image("slow", "STARTUP=45s"), "--migration", "compatible"), release.Failed)
	assert.Regexp(t, `not ready after 3s.*503.*neither ran nor reversed the migration.*wiki.example.com/restore`, r.Reason)

	r = s.AwaitOutcome(s.Start(s.Import(s.Name+":crash", "demoapp", `CMD ["exit", "9"]`)), release.Failed)
	assert.Contains(t, r.Reason, "exited with status 9 before it was ready")

	r = s.AwaitOutcome(s.Start(s.Import(s.Name+":empty", "demoapp", `ENTRYPOINT ["/absent"]`)), release.Failed)
	assert.Contains(t, r.Reason, "/absent")

	assert.Equal(t, map[string]int{"v1": load.StopWhole().Sent}, load.Tally().Answers)
	assert.NotRegexp(t, "slow|crash|empty", s.Do("blocked"))
	s.Serves("v1")
}

func TestDoctorPassesWhenRunRightAfterTheDaemonsAreStarted(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{})
	s.WriteConfig()
	s.Gateway.Start()
	s.Sluiced.Health = ""
	s.Sluiced.Start()
	assert.Contains(t, s.Do("doctor"), "app runs v1")
}
