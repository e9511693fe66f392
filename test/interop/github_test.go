//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"sluice/internal/outside/notify"
	"sluice/internal/release"
	"sluice/test/githubstub"
	"sluice/test/harness"
)

func reportingToGitHub(t *testing.T, options harness.Options) (*harness.Stack, *githubstub.Server) {
	github := githubstub.New(t)
	options.Top += fmt.Sprintf("\ngithub: {url: %q, token: {env: DEPLOY_TOKEN}}", github.URL)
	s := harness.Prepare(t, options)
	s.Sluiced.Env = []string{"DEPLOY_TOKEN=" + githubstub.Token}
	s.Up()
	return s, github
}

func awaitEmptyOutbox(t *testing.T, s *harness.Stack) {
	harness.Eventually(t, func() error {
		metrics := harness.Fetch(t.Context(), http.MethodGet, s.APIURL+"/metrics", "").Body
		return harness.Unless(strings.Contains(metrics, `sluice_outbox_backlog{sink="github"} 0`), "statuses are still waiting")
	})
}

// assertStatuses matches a deployment's statuses, each as "state: description", one pattern for each.
func assertStatuses(t *testing.T, d githubstub.Deployment, first []string, then ...string) {
	t.Helper()
	var lines []string
	for _, status := range d.Statuses {
		lines = append(lines, status.State+": "+status.Description)
	}
	assert.Regexp(t, "^"+strings.Join(slices.Concat(first, then), ".*\n")+".*$", strings.Join(lines, "\n"))
}

func TestGitHubGetsEveryStatusInOrderThroughAnOutageAndACrash(t *testing.T) {
	endings := make(chan notify.Message, 100)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message notify.Message
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		endings <- message
	}))
	defer webhook.Close()
	s, github := reportingToGitHub(t, harness.Options{
		Service: "github: {repository: " + githubstub.Repository + "}",
		Top:     fmt.Sprintf("notify: {audit: {url: %q, secret: {env: DEPLOY_TOKEN}}}", webhook.URL),
	})
	v2, v3, v4 := s.Image("v2"), s.Image("v3", "ERROR_RATE=1"), s.Image("v4")
	s.Load(100)

	github.SetDown(true)
	s.AwaitOutcome(s.Start(v2, "--ref", "second"), release.Promoted)
	assert.Equal(t, release.Promoted, (<-endings).Outcome)
	s.Sluiced.Kill()
	github.SetDown(false)
	github.DropReplies(2)
	s.Sluiced.Start()
	rolledBack := s.AwaitOutcome(s.Start(v3, "--ref", "third"), release.RolledBack)
	s.AwaitOutcome(s.Start(v3, "--ref", "third"), release.Refused)
	s.AwaitOutcome(s.Start(v4, "--ref", "fourth"), release.Promoted)
	awaitEmptyOutbox(t, s)

	deployments := github.Deployments()
	require.Len(t, deployments, 4)
	checked := []string{"queued: ", "in_progress: .*preflight"}
	baking := slices.Concat(checked, []string{"in_progress: .*canary", "in_progress: .*25%"})
	promoted := slices.Concat(baking, []string{"in_progress: .*100%", "in_progress: .*promoting", "success: promoted"})
	assertStatuses(t, deployments[0], promoted, "inactive: replaced by app v4")
	assertStatuses(t, deployments[1], baking, "in_progress: .*stopped", `failure: rolled-back: errors fired \(canary \d+/\d+, baseline 0/\d+\)`)
	assertStatuses(t, deployments[2], checked, "failure: refused: .*blocked")
	assertStatuses(t, deployments[3], promoted)

	page := harness.Fetch(t.Context(), http.MethodGet, deployments[1].Statuses[0].LogURL, "", "Authorization", "Bearer "+s.Token())
	assert.Contains(t, page.Body, "Release "+rolledBack.ID)
}

// runAction does for the composite action's one step what a runner would.
func runAction(t *testing.T, dir string, inputs map[string]string, env ...string) harness.Result {
	path, err := filepath.Abs("../../deploy/github")
	require.NoError(t, err)
	source, err := os.ReadFile(filepath.Join(path, "action.yml"))
	require.NoError(t, err)
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(source, &action))
	require.Len(t, action.Runs.Steps, 1)
	step, expression := action.Runs.Steps[0], regexp.MustCompile(`^\$\{\{ inputs\.(\S+) }}$`)
	for variable, value := range step.Env {
		name := expression.ReplaceAllString(value, "$1")
		require.Contains(t, action.Inputs, name)
		env = append(env, variable+"="+cmp.Or(inputs[name], action.Inputs[name].Default))
	}
	return harness.Run(t, dir, append(env, "GITHUB_ACTIONS=true", "GITHUB_ACTION_PATH="+path, "RUNNER_TEMP="+dir), "bash", "-c", step.Run)
}

func TestTheActionReleasesAndWritesItsSummary(t *testing.T) {
	s, github := reportingToGitHub(t, harness.Options{Service: "allowed_env: [NOTE, ERROR_RATE]"})
	s.Load(100)
	dir := t.TempDir()
	const note = `two words; $(touch injected) "quoted"`
	result := runAction(t, dir, map[string]string{"url": s.APIURL, "token": s.Token(), "service": harness.Service, "env": "NOTE=" + note + "\r\n\nERROR_RATE=1\n"},
		"GITHUB_REPOSITORY="+githubstub.Repository, "GITHUB_SHA=abc123", "GITHUB_STEP_SUMMARY=summary", "GITHUB_OUTPUT=outputs")
	require.Equal(t, release.RolledBack.ExitCode(), result.Code, result.Output())

	r, err := s.API().Release(t.Context(), harness.Service, 0, 0)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"NOTE": note, "ERROR_RATE": "1"}, r.Request.Env)
	for file, want := range map[string]string{"summary": "| errors | fail |", "outputs": "release=" + r.ID + "\noutcome=rolled-back\n"} {
		written, err := os.ReadFile(filepath.Join(dir, file))
		require.NoError(t, err)
		assert.Contains(t, string(written), want)
	}
	awaitEmptyOutbox(t, s)
	require.Len(t, github.Deployments(), 1)
	assert.Equal(t, "abc123", github.Deployments()[0].Ref)
}
