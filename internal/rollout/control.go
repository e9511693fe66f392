package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/docker/go-units"

	"sluice/internal/gate"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

// controlGrace is how much longer than the canary a control may take to get ready.
const controlGrace = time.Minute

// NoControl says why a release has no control, and what it gives up by that.
func NoControl(cause error) string {
	return fmt.Sprintf("there is no control: %v. The young canary is compared with the warm baseline, "+
		"so latency may pause the release but cannot roll it back", cause)
}

// WantsControl reports whether a release splits traffic, for a service whose owner has not turned the control off.
func WantsControl(p roster.Pool, request release.Request, plan release.Plan) bool {
	return p.Service.HasControl() && !request.Rollback && plan.LargestSplit() > 0
}

// controlTemplates lists the containers to clone as controls: one in each region, as for the first canaries.
func controlTemplates(p roster.Pool) []docker.Container {
	templates := spread(roster.Fit(p.Templates()))
	return templates[:regions(templates)]
}

// CheckRoomForControl returns an error unless each host can hold a control beside a plan's canaries.
func CheckRoomForControl(ctx context.Context, p roster.Pool, plan release.Plan) error {
	canaries := int64(release.PoolSize(plan.LargestSplit(), len(roster.Fit(p.Baseline()))))
	for _, template := range controlTemplates(p) {
		total, available, err := template.Engine.Memory(ctx)
		if err != nil {
			return err
		}
		// No container holds more than is in use, which on a roomy host saves asking.
		if fits(total, available, total-available, canaries) {
			continue
		}
		stats, err := template.Stats(ctx)
		if err == nil && !fits(total, available, stats.Memory, canaries) { // without statistics, nothing shows a lack
			return fmt.Errorf("%s holds %s of memory, and its host has %s available, which is too little for a control beside the canary",
				template.Name(), units.HumanSize(float64(stats.Memory)), units.HumanSize(float64(available)))
		}
	}
	return nil
}

// fits reports whether some canaries and a control, of one size each, would leave the host a twentieth of its memory.
func fits(total, available, each, canaries int64) bool {
	return (canaries+1)*each <= available-total/20
}

// startControls creates the controls, with the first canaries. It returns what kept it from that: a release
// goes on without a control.
func (j Job) startControls(ctx context.Context, p roster.Pool) error {
	p.Service = j.Settings
	if j.Step > 0 || !WantsControl(p, j.Request, j.Plan) {
		return nil
	}
	if len(p.Controls) == 0 {
		if err := CheckRoomForControl(ctx, p, j.Plan); err != nil {
			return err
		}
	}
	env := setting(j.Settings.CanaryEnv)
	live := j
	live.Canary = j.Baseline
	for i, template := range controlTemplates(p) {
		name := fmt.Sprint(j.containerName("control"), "-", i+1)
		if slices.ContainsFunc(p.Controls, func(c docker.Container) bool { return c.Name() == name && c.Started() }) {
			continue
		}
		err := template.Engine.InTurn(ctx, func() error {
			control, err := live.clone(ctx, template, docker.Change{Name: name, Role: docker.Control, Env: env})
			if err != nil {
				return err
			}
			return start(ctx, control)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// settleControls waits for the controls once the canaries are ready, and gives them up if they have failed.
func (j Job) settleControls(ctx context.Context, failure error) error {
	if failure == nil && j.Step == 0 && len(j.Roster.Latest(j.Service).Controls) > 0 {
		brief := j
		brief.Settings.ReadyTimeout = timespan.Duration(min(j.Settings.ReadyTime(), controlGrace))
		failure = brief.awaitReady(ctx, func(p roster.Pool) []docker.Container { return p.Controls })
		if _, final := errors.AsType[*release.Ending](failure); !final {
			return failure
		}
	}
	if failure == nil || ctx.Err() != nil || docker.IsUnreachable(failure) {
		return failure
	}
	j.Mention(ctx, release.EventWarning, NoControl(failure))
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	return j.removeControls(ctx, p)
}

// removeControls drains and deletes the controls.
func (j Job) removeControls(ctx context.Context, p roster.Pool) error {
	if err := j.stop(ctx, p.Controls); err != nil {
		return err
	}
	return discard(ctx, p.Controls)
}

// withoutControl has the gates that a canary can fail for its youth pause, unless the owner has chosen their action.
func withoutControl(gates gate.Config) gate.Config {
	actions := map[string]gate.Action{}
	for _, name := range gate.LatencyGates() {
		actions[name] = gate.Pause
	}
	maps.Copy(actions, gates.Actions)
	gates.Actions = actions
	return gates
}
