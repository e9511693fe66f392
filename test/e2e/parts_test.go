package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/release"
	"sluice/test/githubstub"
	"sluice/test/harness"
)

const instantPlan = "{steps: [{percent: 50, bake: 100ms}], min_requests: 0, hold: 0s}"

func TestTheMigrationRunsOnceAndTheWorkerFollowsOrEverythingGoesBack(t *testing.T) {
	t.Parallel()
	a := harness.NewApplication(t, harness.Options{Plan: instantPlan, Run: []string{"--env", "SECRET_KEY=planted-key"}})
	load := a.Load(50)

	output := a.Do("release", "app", a.Image("v2"))
	assert.Contains(t, output, `| connecting with the key "[$SECRET_KEY]"`)
	assert.Equal(t, []string{"start mail v1", "migrate v2", "stop mail v1", "start mail v2"}, a.Journal())
	assert.Regexp(t, `migrate +migrate: finished\nworker +\S+: runs v2\nwatch +a crash loop in the next`, a.Do("status", "app"))
	assert.Contains(t, a.Do("status", "app", "--html"), a.Worker+": runs v2")
	a.Runs("v2")

	failed := a.AwaitOutcome(a.Start(a.Image("v3", "MIGRATION_FAILS=1")), release.Failed)
	assert.Regexp(t, `exited with status 1 \(.*the column exists already\).*may have been applied in part`, failed.Reason)
	assert.False(t, slices.ContainsFunc(failed.Events, func(e release.Event) bool { return e.Kind == release.EventCanaryStarted }))
	a.Runs("v2")

	id := a.Start(a.Image("v4", "MIGRATION_TIME=3s"))
	a.AwaitEvent(id, "connecting with the key")
	a.Do("abort", "app")
	assert.Contains(t, a.AwaitOutcome(id, release.RolledBack).Reason, "The migration of v4 ran and was not reversed")
	a.AwaitEvent(id, "added a column")
	assert.Contains(t, a.Do("blocked"), "v4")

	crashed := a.AwaitOutcome(a.Start(a.Image("v5", "WORKER_CRASH_AFTER=1s")), release.RolledBack)
	assert.Contains(t, crashed.Reason, "worker fired: "+a.Worker+" exited")
	assert.Contains(t, crashed.CanaryLog, "WORKER_CRASH_AFTER")
	assert.Contains(t, a.Do("blocked"), "v5")
	a.Runs("v2")

	assert.Contains(t, a.Do("rollback", "app"), "The migration of v2 ran and was not reversed")
	a.Runs("v1")
	assert.NotContains(t, a.Journal(), "migrate v1")
	load.StopWhole()
}

func TestAnOldVersionThatFailsAfterTheMigrationRaisesAnAlarm(t *testing.T) {
	t.Parallel()
	team := newInbox(t)
	a := harness.NewApplication(t, harness.Options{Plan: harness.LongPlan, Top: team.yaml()})
	a.Load(20).AwaitAnswers("v1", 20)
	id := a.Start(a.Image("v2", "STARTUP=1h"))
	a.AwaitEvent(id, "migration: finished")
	a.Control(a.Baseline[0], "ERROR_RATE=0.5")
	team.await(t, "THE OLD VERSION IS FAILING SINCE THE MIGRATION: v1 has failed")
	a.AwaitPhase(id, release.Starting)
}

func awaitRollback(t *testing.T, s *harness.Stack) {
	t.Helper()
	harness.Eventually(t, func() error {
		r, err := s.API().Release(t.Context(), "app", 0, 0)
		return harness.Unless(r.Request.Rollback && r.Outcome == release.Promoted, "the last release is %s: %v", r.State(), err)
	})
}

func TestACrashLoopAfterThePromotionBringsThePreviousVersionBackButARestartDoesNot(t *testing.T) {
	t.Parallel()
	team, github := newInbox(t), githubstub.New(t)
	s := harness.Prepare(t, harness.Options{
		Plan: instantPlan, Run: []string{"--restart", "always"}, Service: "github: {repository: " + githubstub.Repository + "}",
		Top: team.yaml() + "\ngithub: {url: " + github.URL + ", token: {env: DEPLOY_TOKEN}}",
	})
	s.Sluiced.Env = []string{"DEPLOY_TOKEN=" + githubstub.Token}
	s.Up()
	other := s.Run("cron", s.Name+":v1")
	assert.Contains(t, s.Do("release", "app", s.Image("v2"), "--migration", "compatible"), "Sluice will run none")
	assert.Contains(t, s.Do("doctor"), other+" runs "+s.Name+":v1, from the repository of app, and no release moves it")
	s.Docker("rm", "--force", other)

	s.Sluiced.Kill()
	for range 3 {
		s.Docker("kill", s.Baseline[0])
		s.Docker("start", s.Baseline[0])
	}
	s.Sluiced.Start()
	awaitAnswer(t, s, "v2")

	id := s.Start(s.Image("v3", "CRASH_AFTER=6s"), "--ref", "main")
	s.AwaitOutcome(id, release.Promoted)
	team.await(t, "rolling back after the promotion: "+s.Baseline[0]+" is crash-looping")
	awaitRollback(t, s)
	s.Serves("v2")
	assert.Contains(t, s.Do("blocked"), "v3")
	harness.Eventually(t, func() error {
		states := github.Deployments()[0].States()
		return harness.Unless(slices.Equal(states[len(states)-3:], []string{"success", "failure", "inactive"}), "GitHub has %q", states)
	})
}

func TestAReplacementThatRunsOutOfMemoryIsRolledBack(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Plan: instantPlan, Run: []string{"--restart", "always", "--memory", "32m", "--memory-swap", "32m"}})
	id := s.Start(s.Image("v2"))
	s.AwaitOutcome(id, release.Promoted)
	// A GET would be repeated on the version that comes back, and use up its memory too.
	harness.Fetch(t.Context(), http.MethodPost, s.URL+"/hoard?megabytes=128", "")
	awaitRollback(t, s)
	assert.Contains(t, s.Do("status", id), "was killed for lack of memory")
	s.Serves("v1")
}
