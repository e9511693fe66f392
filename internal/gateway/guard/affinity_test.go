package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
)

func brokenFor(clients uint64, broken behaviour) behaviour {
	return func(client uint64) reply {
		if client <= clients {
			return broken(client)
		}
		return well(client)
	}
}

func TestOneBrokenClientDoesNotRollBack(t *testing.T) {
	for _, broken := range []behaviour{failing, hanging, answers(404, 0)} {
		r := newRig(t)
		r.clients, r.canary = 200, brokenFor(1, broken)
		for range 5 {
			r.run(2 * minute)
			r.restart()
		}
		r.run(minute)
		r.requireAllPass()
	}
}

func TestACanaryThatBreaksLateForItsTwentyClientsIsCaught(t *testing.T) {
	for name, broken := range map[string]behaviour{gate.Errors: failing, "latency-": hanging} {
		r := newRig(t)
		r.clients = 200
		r.run(8*minute + 20*second)
		r.canary = broken
		r.run(2 * minute)
		r.requireTrippedBy(name)
	}
}

func TestMinClientsNeedsThatManyLately(t *testing.T) {
	r := newRig(t, gates(gate.Config{MinClients: new(int64(10))}))
	r.clients = 30
	r.run(minute)
	assert.Equal(t, "needs 10 distinct canary clients to succeed within two minutes, and has 3; the site has 30, of which the canary has 3",
		r.report(gate.Clients).Detail)
	r.clients = 200
	r.run(minute)
	assert.Equal(t, gate.Pass, r.report(gate.Clients).Verdict)
	r.idle(2*minute + 3*second)
	assert.Equal(t, gate.NoEvidence, r.report(gate.Clients).Verdict)
}

func TestASmallSitePassesWithTheClientsThatItHas(t *testing.T) {
	for _, clients := range []int{3, 5, 20, 100} {
		r := newRig(t)
		r.clients = clients
		r.run(3 * minute)
		r.requireAllPass()
		assert.Positive(t, r.report(gate.Clients).Canary.Total, "a site of %d gives the canary at least one", clients)
	}
}

func TestClientsThatTheCanaryKeepsFailingGoBackAndOthersTakeTheirPlace(t *testing.T) {
	r := newRig(t)
	r.clients = 30
	r.run(second)
	failures := map[uint64]int{}
	r.canary = func(client uint64) reply {
		failures[client]++
		return failing(client)
	}
	r.run(minute)
	r.requireTrippedBy(gate.Errors)
	assert.Greater(t, len(failures), 3, "three clients are too few to convict")
	for client, count := range failures {
		assert.LessOrEqual(t, count, 2, "client %d", client)
	}
}

func TestASiteTooSmallToConvictPausesAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.clients, r.canary = 5, failing
	r.run(2 * minute)
	report := r.report(gate.Clients)
	assert.Equal(t, [2]string{"fail", "pause"}, [2]string{string(report.Verdict), string(report.Action)})
	assert.Regexp(t, "kept failing every client it was given, [34] of the site's 5", report.Detail)
	assert.True(t, r.Masked())
}

func TestASharedOutageSendsFewClientsBack(t *testing.T) {
	r := newRig(t)
	r.clients = 200
	r.baseline, r.canary = failing, failing
	r.run(minute)
	r.baseline, r.canary = well, well
	r.run(2 * minute)
	r.requireAllPass()
	assert.GreaterOrEqual(t, r.report(gate.Clients).Canary.Total, int64(19))
}
