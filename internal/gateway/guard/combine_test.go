package guard_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

type fleet []*rig

func newFleet(t *testing.T, size int) (f fleet) {
	t.Helper()
	for i := range size {
		r := newRig(t, func(g *api.Guard) { g.Gateways = size })
		r.rng = rand.New(rand.NewPCG(uint64(i), 3))
		f = append(f, r)
	}
	return f
}

func (f fleet) status() api.GuardStatus {
	var statuses []api.GuardStatus
	for _, r := range f {
		statuses = append(statuses, r.status())
	}
	return bake.Combine(statuses)
}

// runUntilFails returns the gate's report once it fails, or after five minutes.
func (f fleet) runUntilFails(t *testing.T, name string) (report gate.Report) {
	t.Helper()
	for i := 0; i < 300 && report.Verdict != gate.Fail; i++ {
		for _, r := range f {
			r.run(second)
		}
		report = reportOf(t, f.status(), name)
	}
	return report
}

func TestPooledEvidenceFailsBeforeAnyOneGateway(t *testing.T) {
	f := newFleet(t, 4)
	for _, r := range f {
		r.baseline, r.canary = oneIn(200, failing), oneIn(60, failing)
	}
	report := f.runUntilFails(t, gate.Errors)
	require.Equal(t, gate.Fail, report.Verdict)
	assert.Contains(t, report.Detail, "over 4 gateways")
	assert.Equal(t, api.Watching, f.status().State)
}

func TestResumeAcceptsAPooledPause(t *testing.T) {
	f := newFleet(t, 3)
	for _, r := range f {
		r.baseline, r.canary = oneIn(200, answers(404, 0)), oneIn(60, answers(404, 0))
	}
	require.Contains(t, f.runUntilFails(t, gate.ClientErrors).Detail, "over 3 gateways")
	for _, r := range f {
		r.Resume(r.now)
	}
	assert.Equal(t, gate.Pass, reportOf(t, f.status(), gate.ClientErrors).Verdict)
}

func TestCombineSumsCountsAndKeepsTheWorst(t *testing.T) {
	f := newFleet(t, 3)
	f[0].idle(50 * second)
	f[1].run(minute)
	f[2].run(minute)
	all := f.status()
	assert.Equal(t, f[1].status().Served+f[2].status().Served, all.Served)
	assert.Equal(t, 50*second, all.Watched.Std())
	for _, report := range all.Gates {
		assert.False(t, report.Lacking(), "a standby gateway must not hold %s", report.Name)
	}
	assert.Equal(t, gate.Pass, reportOf(t, all, gate.Errors).Verdict)

	_, err := f[0].Commit(f[0].now)
	require.NoError(t, err)
	assert.Equal(t, api.Watching, f.status().State)
	f[2].canary = failing
	f[2].run(minute)
	all = f.status()
	assert.Equal(t, api.Tripped, all.State)
	assert.Equal(t, gate.Errors, all.Trip.Gate)
	assert.Equal(t, gate.Fail, reportOf(t, all, gate.Errors).Verdict)
}
