package guard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

// hold runs at 100% until the guard falls back or a minute has passed, and returns how long that took.
func (r *rig) hold(canary behaviour) (took time.Duration) {
	r.nextStep(1)
	for r.canary = canary; took < minute && !r.status().FellBack; took += second {
		r.run(second)
	}
	r.canary = well
	return took
}

func TestACanaryThatIsBadOnlyUnderTheWholeLoadIsBlamedTheSecondTime(t *testing.T) {
	for name, strained := range map[string]behaviour{
		"slow": answers(200, second), "shedding": oneIn(16, answers(503, 0)), "hanging": oneIn(3, hanging), "failing": failing,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var harm time.Duration
			for range 2 {
				r.run(minute)
				r.requireAllPass()
				harm += r.hold(strained)
				require.True(t, r.status().FellBack)
				assert.Contains(t, r.status().FellBackFor, "at 100%")
				r.requireCommitRefused(api.CodeSuspended)
				r.restart()
				r.nextStep(0.1)
			}
			r.run(10 * second)
			r.requireTrippedBy(gate.FullLoad)
			assert.False(t, r.status().Trip.NoBlock)
			assert.LessOrEqual(t, harm, 20*second)
		})
	}
}

func TestAnOutageThatTheBaselineSharesBlamesNobody(t *testing.T) {
	r := newRig(t)
	for range 3 {
		r.run(minute)
		slow := answers(200, second)
		r.hold(slow)
		require.True(t, r.status().FellBack)
		r.baseline, r.canary = slow, slow
		r.nextStep(0.1)
		r.run(10 * second)
		r.baseline, r.canary = well, well
	}
	r.run(2 * minute)
	r.requireAllPass()
}

func TestOneStallInTheHoldOnlyLengthensIt(t *testing.T) {
	r := newRig(t)
	r.run(minute)
	r.nextStep(1)
	r.canary = answers(200, second)
	r.run(3 * second)
	assert.True(t, r.report(gate.FullLoad).Lacking())
	r.canary = well
	r.run(15 * second)
	assert.False(t, r.status().FellBack)
	r.requireAllPass()
}

func TestAYoungCanaryIsHeldToItsOwnSpeedOnAShare(t *testing.T) {
	r := newRig(t)
	cold := answers(200, second)
	r.Control, r.canary, r.control = true, cold, cold
	r.run(minute)
	assert.Equal(t, minute, r.hold(cold))
}
