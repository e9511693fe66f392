package e2e

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// inbox is a webhook that keeps what it is sent.
type inbox struct {
	*httptest.Server
	mu    sync.Mutex
	heard strings.Builder
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{}
	in.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		in.mu.Lock()
		defer in.mu.Unlock()
		_, _ = io.Copy(&in.heard, r.Body)
	}))
	t.Cleanup(in.Close)
	return in
}

func (in *inbox) yaml() string { return `notify: {team: {url: "` + in.URL + `", secret: {env: PATH}}}` }

func (in *inbox) await(t *testing.T, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		in.mu.Lock()
		defer in.mu.Unlock()
		return harness.Unless(strings.Contains(in.heard.String(), text), "the notifier has not heard %q", text)
	})
}

func TestAPauseAndAWeightHoldDuringAHookAndAFiringInAPauseIsAnnounced(t *testing.T) {
	t.Parallel()
	dir, team := t.TempDir(), newInbox(t)
	s := harness.New(t, harness.Options{
		Plan: "{steps: [{percent: 25, bake: 1s}], min_requests: 0, hold: 1h, hooks: {before_promotion: slow}}", Gates: "{warmup: 1h}",
		Top: team.yaml() + "\nhooks: {slow: {timeout: 5m, command: [sh, -c, 'cd " + dir + "; touch began; until test -e go; do sleep 0.1; done']}}",
	})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	harness.Eventually(t, func() error { _, err := os.Stat(filepath.Join(dir, "began")); return err })

	s.Do("weight", "app", "50")
	s.AwaitEvent(id, "v2 has 50% of traffic")
	s.Do("pause", "app")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
	s.AwaitEvent(id, "hook slow passed")
	load.AwaitAnswers("v1", 100)
	assert.Equal(t, "paused at 50%", s.AwaitPhase(id, release.Paused).State())

	s.Control(s.Canaries()[0], "ERROR_RATE=1&ERROR_STATUS=404")
	team.await(t, "paused: client-errors fired")
	s.Control(s.Canaries()[0], "ERROR_RATE=0")
	assert.Contains(t, s.Do("resume", "app"), "accepting client-errors")
	s.AwaitEvent(id, "v2 has 100% of traffic")
}

func TestAnArmThatStopsServingIsAnnouncedWithTheRealShare(t *testing.T) {
	t.Parallel()
	team := newInbox(t)
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Top: team.yaml()})
	id := s.Start(s.Image("v2"))
	s.Await(id, func(r api.Release) bool { return !r.Progress.Deadline.IsZero() })
	assert.Regexp(t, `deadline +without that, the release ends as inconclusive in (2h|1h ?5)`, s.Do("status", "app"))

	canary := s.Canaries()[0]
	s.Docker("pause", canary)
	team.await(t, "no canary instance can serve")
	assert.Contains(t, s.Do("status", "app"), "baking at 0%")
	s.Docker("unpause", canary)
	team.await(t, "both versions serve again")
	assert.Contains(t, s.Do("status", "app"), "baking at 10%")
	s.Docker("stop", s.Baseline[0])
	team.await(t, "no baseline instance can serve")
	assert.Contains(t, s.Do("status", "app"), "baking at 100%")
}

func TestAFixIsReleasedDuringAnOutage(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{
		Run:  []string{"--restart", "always"},
		Plan: "{steps: [{percent: 10, bake: 1s, approval: true}], min_requests: 10, hold: 500ms}",
	})
	s.Docker("stop", s.Baseline[0])
	id := s.Start(s.Image("v2"))
	s.AwaitEvent(id, "v2 has 100% of traffic, for 1s. It is not compared")
	load := s.Load(50)
	s.AwaitPhase(id, release.AwaitingApproval)
	s.Docker("start", s.Baseline[0])
	s.AwaitEvent(id, "v2 has 10% of traffic")
	load.AwaitAnswers("v1", 10)
	s.Do("abort", "app")
	s.AwaitOutcome(id, release.RolledBack)
	load.StopWhole()

	// The only container now crashes as soon as it starts.
	s.Docker("rm", "--force", s.Baseline[0])
	s.Run("1", s.Image("v3", "CRASH_AFTER=300ms"), "--restart", "always")
	harness.Eventually(t, func() error {
		live := s.Do("status")
		return harness.Unless(strings.Contains(live, "v3") && s.Inspect(s.Baseline[0], "{{gt .RestartCount 3}}") == "true", "%s", live)
	})
	id = s.Start(s.Image("v4"))
	s.AwaitEvent(id, "It is not compared")
	load = s.Load(50)
	s.AwaitPhase(id, release.AwaitingApproval)
	s.Do("approve", "app")
	assert.Contains(t, s.AwaitOutcome(id, release.Promoted).Reason, "not compared")
	load.StopWhole()
	s.Serves("v4")
}

func TestARefusedVariableIsStoredNowhere(t *testing.T) {
	t.Parallel()
	const value = "sk-live-planted"
	s := harness.New(t, harness.Options{})
	refused := s.Release("--env", "PAY_KEY="+value)
	assert.Equal(t, release.Refused.ExitCode(), refused.Code)
	assert.Contains(t, refused.Output(), "releases may not set PAY_KEY")
	assert.NotContains(t, s.Do("history", "--json")+s.Sluiced.Log(), value)
	files, err := filepath.Glob(filepath.Join(s.DataDir, "*.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(content, []byte(value)), file)
	}
}

func TestTheAdviceForLowTrafficWorksAndAPromotionSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan})
	v2 := s.Image("v2")
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go harness.Fetch(ctx, http.MethodGet, s.URL+"/stream?events=600&gap=1s", "")
	s.Get("/")
	assert.Contains(t, s.Do("release", "app", v2, "--dry-run"),
		"set plan: low-traffic under services.app in sluice.yaml and send sluiced SIGHUP")

	s.Edit("plan: test", "plan: low-traffic")
	id := s.Start(v2)
	assert.Equal(t, release.LowTrafficPlan, s.AwaitPhase(id, release.Baking).Plan.Name)
	s.Do("promote", "app")
	s.AwaitPhase(id, release.Holding)
	s.Do("promote", "app")
	s.AwaitEvent(id, "waiting up to 1m30s for 1 open requests or streams on "+s.Baseline[0])
	hangUp()
	s.AwaitOutcome(id, release.Promoted)
}
