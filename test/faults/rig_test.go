//go:build faults

// Package faults breaks things around the real programs, always under load. With -short it runs a
// seeded sample; FAULT_SEED chooses another.
package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/githubstub"
	"sluice/test/harness"
)

func random(t *testing.T, stream uint64) *rand.Rand {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("FAULT_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	return rand.New(rand.NewPCG(seed, stream))
}

// rig is a stack under load, with a proxy in front of each system that sluiced calls.
type rig struct {
	*harness.Stack
	t                                         *testing.T
	github                                    *githubstub.Server
	toDocker, toGateway, toGitHub, toTemporal *harness.Proxy
	load                                      *harness.Load
	// releases counts those that were started, and bad names the versions that may fail requests.
	releases int
	bad      []string
}

// Kills starve whatever shares the machine, and a starved canary really is slower.
const patientGates = "{warmup: 0s, actions: {latency-p50: notify, latency-p95: notify, latency-p99: notify}}"

type temporalKind bool

const embedded, separate temporalKind = false, true

func newRig(t *testing.T, options harness.Options, kind temporalKind) *rig {
	t.Helper()
	r := prepareRig(t, options, kind)
	r.up()
	return r
}

func (r *rig) up() {
	r.Up()
	r.load = r.Load(60)
}

func prepareRig(t *testing.T, options harness.Options, kind temporalKind) *rig {
	t.Helper()
	options.Gates = cmp.Or(options.Gates, patientGates)
	r := &rig{Stack: harness.Prepare(t, options), t: t, github: githubstub.New(t)}
	r.toDocker, r.toGateway, r.toGitHub = harness.ProxyDocker(r.Sandbox), harness.ProxyHTTP(t, r.AdminURL), harness.ProxyHTTP(t, r.github.URL)
	r.Options.Service += "\ngithub: {repository: " + githubstub.Repository + "}"
	r.Options.Top += fmt.Sprintf("\ngateways: [{url: %q}]\ngithub: {url: %q, token: {env: DEPLOY_TOKEN}}", r.toGateway.Address, r.toGitHub.Address)
	r.Sluiced.Env = []string{"DEPLOY_TOKEN=" + githubstub.Token, "DOCKER_HOST=" + r.toDocker.Address}
	if kind == separate {
		r.toTemporal, r.TemporalAddress = harness.ProxyTemporal(t)
		r.Sluiced.Env = append(r.Sluiced.Env, "TEMPORAL_ADDRESS="+r.toTemporal.Address)
	}
	return r
}

// begin starts a release or a rollback, through the API.
func (r *rig) begin(req release.Request) string {
	r.t.Helper()
	r.releases++
	req.Service, req.Ref = harness.Service, fmt.Sprint("commit-", r.releases)
	started, err := r.API().Start(r.t.Context(), req)
	require.NoError(r.t, err)
	return started.ID
}

func (r *rig) good(version string) release.Request { return release.Request{Image: r.Image(version)} }

func (r *rig) broken(version string) release.Request {
	r.bad = append(r.bad, version)
	return release.Request{Image: r.Image(version, "ERROR_RATE=1")}
}

func (r *rig) restart() {
	r.Sluiced.Kill()
	r.Sluiced.Start()
}

// settled checks what every release must leave behind, whatever happened on its way.
func (r *rig) settled(id string, outcome release.Outcome, live string) api.Release {
	r.t.Helper()
	ended := r.AwaitOutcome(id, outcome)
	r.Serves(live)
	history, err := r.API().History(r.t.Context(), "", 1000)
	require.NoError(r.t, err)
	assert.Len(r.t, history, r.releases, "one ledger record for each release")
	assert.Len(r.t, slices.DeleteFunc(slices.Clone(ended.Events), func(e release.Event) bool { return e.Kind != release.EventEnded }), 1)

	final := cmp.Or(map[release.Outcome]string{release.Promoted: "success", release.RolledBack: "failure"}[outcome], "error")
	harness.Eventually(r.t, func() error {
		deployments := r.github.Deployments()
		require.LessOrEqual(r.t, len(deployments), r.releases, "one deployment for each release")
		if len(deployments) < r.releases {
			return fmt.Errorf("GitHub has %d deployments", len(deployments))
		}
		states := deployments[r.releases-1].States()
		return harness.Unless(len(states) > 0 && states[len(states)-1] == final, "GitHub has %q", states)
	})

	tally := r.load.Tally()
	for version, failed := range tally.Failures {
		require.Contains(r.t, r.bad, version, "%d requests failed; the first of all was %s", failed, tally.FirstFailure)
	}
	return ended
}

// stories are the three kinds of release. Each prepares, and returns its request and how it must end.
var stories = map[string]func(*rig) (req release.Request, outcome release.Outcome, live string){
	"good": func(r *rig) (release.Request, release.Outcome, string) { return r.good("v2"), release.Promoted, "v2" },
	"bad": func(r *rig) (release.Request, release.Outcome, string) {
		return r.broken("v2"), release.RolledBack, "v1"
	},
	"rollback": func(r *rig) (release.Request, release.Outcome, string) {
		r.settled(r.begin(r.good("v2")), release.Promoted, "v2")
		return release.Request{Rollback: true}, release.Promoted, "v1"
	},
}
