package guard_test

import (
	"encoding/json"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/timespan"
)

func TestBadSpecsAreRefused(t *testing.T) {
	for want, spec := range map[string]api.Guard{
		"needs a release": {Baseline: "v1", Canary: "v2"},
		"two versions":    {Release: "r", Baseline: "v1", Canary: "v1"},
		"negative":        {Release: "r", Baseline: "v1", Canary: "v2", Gateways: -1},
		`no gate "erors"`: {Release: "r", Baseline: "v1", Canary: "v2", Gates: gate.Config{Actions: map[string]gate.Action{"erors": gate.Pause}}},
	} {
		_, err := guard.New(time.Now(), spec)
		assert.ErrorContains(t, err, want)
	}
}

func TestArmingAgainKeepsTheEvidenceAndANewStepNeedsItsOwnTraffic(t *testing.T) {
	r := newRig(t)
	r.run(minute)
	before := r.status()
	again, err := r.Arm(r.now, r.spec)
	require.NoError(t, err)
	assert.Equal(t, before, again)

	r.nextStep(0.5)
	r.open = nil
	r.idle(0)
	r.nextStep(0.5)
	r.idle(minute)
	assert.Zero(t, r.status().Served)
	assert.Equal(t, minute, r.status().Watched.Std())
	assert.Equal(t, gate.NoEvidence, r.report(gate.Errors).Verdict)
	assert.Greater(t, r.report(gate.Errors).Canary.Total, int64(1000))

	r.spec.Sequence--
	_, err = r.Arm(r.now, r.spec)
	assert.True(t, api.Is(err, api.CodeStale))
}

func TestLeaseLapsesUntilTheStepRestarts(t *testing.T) {
	r := newRig(t, func(g *api.Guard) { g.Lease = 0 })
	r.idle(4 * minute)
	r.Renew(r.now)
	r.idle(4 * minute)
	require.False(t, r.Masked())

	changed := r.Changed()
	r.idle(2 * minute)
	<-changed
	assert.True(t, r.Masked())
	assert.Equal(t, api.Lapsed, r.Renew(r.now).State)
	assert.InDelta(t, 9*60, r.status().Watched.Std().Seconds(), 0.2)
	r.requireCommitRefused(api.CodeLapsed)

	r.nextStep(0.1)
	assert.False(t, r.Masked())
	_, err := r.Commit(r.now)
	require.NoError(t, err)
	r.idle(10 * minute)
	assert.Equal(t, api.Committed, r.state())
}

func TestConfirmSuspendsWithoutRenewalsAndAfterARestart(t *testing.T) {
	r := newRig(t, func(g *api.Guard) { g.Confirm = timespan.Duration(3 * second) })
	require.False(t, r.Masked())
	r.idle(4 * second)
	assert.True(t, r.Masked())
	assert.Equal(t, api.Watching, r.Renew(r.now).State)
	r.restart()
	assert.True(t, r.Masked())
	assert.Equal(t, api.Watching, r.Renew(r.now).State)
}

func TestTripAndCommitAreFinal(t *testing.T) {
	r := newRig(t)
	_, err := r.Trip(r.now, api.Trip{Epoch: 6})
	assert.True(t, api.Is(err, api.CodeStale))
	_, err = r.Commit(r.now)
	require.NoError(t, err)
	_, err = r.Trip(r.now, api.Trip{})
	assert.True(t, api.Is(err, api.CodeCommitted))

	_, err = r.Trip(r.now, api.Trip{Force: true, Reason: "first"})
	require.NoError(t, err)
	_, err = r.Trip(r.now, api.Trip{Reason: "second"})
	require.NoError(t, err)
	r.nextStep(0.5)
	r.restart()
	assert.Equal(t, "first", r.status().Trip.Reason)
	assert.True(t, r.Masked())
	r.requireCommitRefused(api.CodeTripped)
}

func TestNothingAutomaticStopsTheLastVersion(t *testing.T) {
	r := newRig(t)
	r.BaselineCanServe, r.canary = false, reports("render_error")
	r.idle(0)
	r.run(10 * second)
	assert.False(t, r.Masked())
	assert.True(t, r.status().BaselineDown)
	assert.Zero(t, r.status().Watched)
	assert.Equal(t, gate.Fail, r.report("render_error").Verdict)
	_, err := r.Trip(r.now, api.Trip{Automatic: true})
	assert.True(t, api.Is(err, api.CodeLastVersion))
	r.requireCommitRefused(api.CodeSuspended)

	r.BaselineCanServe = true
	r.idle(0)
	r.requireTrippedBy("render_error")
}

func TestARestartNeverStakesAfresh(t *testing.T) {
	r := newRig(t)
	r.baseline = oneIn(20, failing)
	r.run(minute)
	r.idle(second)
	before := r.status()
	require.Less(t, r.report(gate.Errors).Evidence, 0.01)
	for range 5 {
		r.restart()
	}
	after := r.status()
	assert.Equal(t, reportOf(t, before, gate.Errors), reportOf(t, after, gate.Errors))
	assert.Equal(t, before.Watched, after.Watched)
	assert.Equal(t, before.Served, after.Served)
	assert.GreaterOrEqual(t, after.Revision, before.Revision)

	r.canary = failing
	r.run(minute)
	r.requireTrippedBy(gate.Errors)
}

func TestTheStoredSampleOpensAndANewerFormatDoesNot(t *testing.T) {
	stored, err := os.ReadFile("testdata/snapshot-1.json")
	require.NoError(t, err)
	var snapshot guard.Snapshot
	require.NoError(t, json.Unmarshal(stored, &snapshot))
	g, err := guard.Restore(time.Now(), snapshot)
	require.NoError(t, err)
	status := g.Status(time.Now())
	assert.Equal(t, api.Suspended, status.State)
	assert.Equal(t, "v2", status.Canary)
	assert.Positive(t, reportOf(t, status, gate.Errors).Canary.Bad)

	snapshot.Format = 3
	_, err = guard.Restore(time.Now(), snapshot)
	assert.ErrorContains(t, err, "format 3")
}

func TestASuccessAllocatesNothing(t *testing.T) {
	for _, client := range []uint64{0, 42} {
		r := newRig(t)
		r.run(minute)
		assert.Zero(t, testing.AllocsPerRun(100, func() { succeed(r.Guard, r.now, client) }))
	}
}

func succeed(g *guard.Guard, now time.Time, client uint64) {
	ticket := g.Begin(now, guard.Request{Arm: guard.Canary, Split: guard.Split{Share: 0.1}, Randomised: true, Client: client})
	ticket.FirstByte(now)
	ticket.End(now, gate.Result{Status: 200, Outcome: "ok"})
}

func TestANilGuardDoesNothing(t *testing.T) {
	var g *guard.Guard
	succeed(g, time.Now(), 0)
	assert.False(t, g.Masked())
}

func TestConcurrentRequestsAreAllCounted(t *testing.T) {
	r := newRig(t, action(gate.Errors, gate.Notify))
	const workers, each = 4, 5000
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := range each {
				ticket := r.Begin(time.Now(), guard.Request{Arm: guard.Canary, Split: guard.Split{Share: float64(1+i%90) / 100}, Randomised: true, Client: uint64(worker)})
				ticket.End(time.Now(), gate.Result{Status: 200, Failed: i%100 == 0})
			}
		})
	}
	running.Go(func() {
		for range 200 {
			r.Tick(time.Now(), r.Conditions)
			_, _ = r.Arm(time.Now(), r.spec)
			r.Snapshot(time.Now())
		}
	})
	running.Wait()
	assert.EqualValues(t, workers*each, r.status().CanaryTraffic.Requests)
	assert.EqualValues(t, workers*each/100*99, r.status().Served)
}

func BenchmarkSuccess(b *testing.B) {
	now := time.Now()
	g, err := guard.New(now, api.Guard{Release: "r", Baseline: "v1", Canary: "v2"})
	require.NoError(b, err)
	for b.Loop() {
		succeed(g, now, 0)
	}
}
