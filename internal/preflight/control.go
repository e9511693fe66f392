package preflight

import (
	"context"

	"sluice/internal/rollout"
)

// checkControl warns if the release wants a control and a host has no memory for one.
func (e *examination) checkControl(ctx context.Context) {
	if !rollout.WantsControl(e.pool, e.req, e.plan) {
		return
	}
	if err := rollout.CheckRoomForControl(ctx, e.pool, e.plan); err != nil {
		e.warn("control", "%s", rollout.NoControl(err))
	}
}
