package rollout

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/internal/gate"
)

func TestAControlNeedsRoomBesideTheCanaries(t *testing.T) {
	const total = 4000
	assert.True(t, fits(total, 1200, 500, 1))
	assert.False(t, fits(total, 1100, 500, 1), "a twentieth stays free")
	assert.False(t, fits(total, 1200, 500, 2))
}

func TestWithoutAControlLatencyPausesUnlessTheOwnerHasChosen(t *testing.T) {
	owners := gate.Config{Actions: map[string]gate.Action{"latency-p99": gate.Notify}}
	gates := withoutControl(owners)
	assert.Equal(t, gate.Pause, gates.Action("latency-p50"))
	assert.Equal(t, gate.Notify, gates.Action("latency-p99"))
	assert.Equal(t, gate.Rollback, gates.Action(gate.Errors))
	assert.Len(t, owners.Actions, 1)
}
