package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

func TestWithoutTrafficAReleaseIsInconclusive(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 50, bake: 1s}], max_wait: 1s}"})
	result := s.Release(s.Image("v2"))
	assert.Equal(t, 5, result.Code)
	assert.Contains(t, result.Output(), "no recent traffic")
	assert.Contains(t, result.Output(), "300 more good responses")
	assert.NotContains(t, s.Do("blocked"), "v2")
	s.Serves("v1")
}

func TestAStepDoesNotPassOnTheLastStepsRequests(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: `{steps: [{percent: 25, bake: 1s, approval: true}, {percent: 50, bake: 1s}],
    min_requests: 20, max_wait: 5s, pause_if_inconclusive: true, hold: 0s}`})
	load := s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitPhase(id, release.AwaitingApproval)
	load.Stop()
	s.Do("approve", "app")
	assert.Contains(t, strings.Join(s.AwaitPhase(id, release.Paused).Progress.Needs, ";"), "(0 of 20)")

	s.Load(100)
	s.Do("resume", "app")
	s.AwaitOutcome(id, release.Promoted)
}

func TestACanaryThatAnswers404IsPausedAndANotifyGateOnlyTells(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: harness.LongPlan, Gates: "{warmup: 1h, actions: {errors: notify}}"})
	s.Load(200)
	id := s.Start(s.Image("v2", "ERROR_RATE=1", "ERROR_STATUS=404"))
	s.AwaitPhase(id, release.Paused)
	s.AwaitEvent(id, "paused: client-errors fired")
	assertShare(t, s, 0)

	s.Control(s.Canaries()[0], "ERROR_STATUS=500")
	s.Do("resume", "app")
	r := s.Await(id, func(r api.Release) bool { return r.Events[len(r.Events)-1].Kind == release.EventGate })
	assert.Equal(t, release.Baking, r.Phase)
	assert.Contains(t, s.Do("review"), "client-errors")
}

func TestACanaryThatBreaksAtFullTrafficIsComparedAgain(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: "{steps: [{percent: 25, bake: 1s}], min_requests: 20, hold: 1h}"})
	s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitPhase(id, release.Holding)
	s.Control(s.Canaries()[0], "ERROR_RATE=1")
	s.AwaitEvent(id, "back at the last split")
	assert.Contains(t, s.AwaitOutcome(id, release.RolledBack).Reason, "errors fired")
	s.Serves("v1")
}

func TestHooksTestTheCanaryAndBringTraffic(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{
		Plan:    "{steps: [{percent: 50, bake: 1s}], min_requests: 20, hold: 0s, hooks: {load: traffic, before_promotion: last}}",
		Service: "hooks: {smoke: home}\nallowed_plans: [blue-green]",
	})
	s.Options.Top = `hooks:
  home: {path: /}
  traffic: {command: ["` + harness.Binary(t, "demoapp") + `", load, "` + s.URL + `", 100, 1m]}
  last: {command: [sh, -c, 'echo "checked $SLUICE_CANARY"; test "$SLUICE_CANARY" != v4']}`
	s.Up()

	assert.Contains(t, s.Do("release", "app", s.Image("v2")), "before-promotion hook last passed")

	r := s.AwaitOutcome(s.Start(s.Image("v3", "ERROR_RATE=1"), "--plan", "blue-green"), release.RolledBack)
	assert.Equal(t, "hook:home fired: GET / answered 500", r.Reason)
	assert.Zero(t, r.Step, "it never had traffic")

	r = s.AwaitOutcome(s.Start(s.Image("v4")), release.RolledBack)
	assert.Equal(t, "hook:last fired: exit status 1: checked v4", r.Reason)

	id := s.Start(s.Image("v5"), "--plan", "blue-green")
	s.AwaitPhase(id, release.Holding)
	assert.Equal(t, "v5", s.Get("/").Header.Get("X-App-Version"))
	s.Do("abort", "app")
	s.AwaitOutcome(id, release.RolledBack)
	s.Serves("v2")
}
