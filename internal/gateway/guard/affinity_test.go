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

func TestAStepNeedsEnoughDistinctClientsLately(t *testing.T) {
	r := newRig(t)
	r.clients = 30
	r.run(minute)
	assert.Equal(t, "needs 10 distinct canary clients to succeed within a minute, and has 3", r.report(gate.Clients).Detail)
	r.clients = 200
	r.run(minute)
	assert.Equal(t, gate.Pass, r.report(gate.Clients).Verdict)
	r.idle(2*minute + second)
	assert.Equal(t, gate.NoEvidence, r.report(gate.Clients).Verdict)
}
