package activities

import (
	"context"
	"errors"
	"fmt"

	"sluice/internal/bake"
	"sluice/internal/outside/hook"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// HookCall is the input of RunHook.
type HookCall struct {
	Ref
	bake.Hook
}

// RunHook runs one of the plan's hooks against the canary, or the rehearsal. A check that says no rolls the release back.
func (a *Activities) RunHook(ctx context.Context, call HookCall) error {
	h, p, err := a.holdPool(ctx, call.Ref)
	if err != nil {
		return err
	}
	if call.Point == release.Rehearsing {
		return h.Rehearse(ctx)
	}
	configured, known := a.Roster.Config().Hooks[call.Name]
	if !known {
		return release.End(release.Failed, "hook %s is no longer in sluice.yaml", call.Name)
	}
	subject := hook.Subject{Point: call.Point, Release: h.ID, Service: h.Service, Baseline: h.Baseline.Name, Canary: h.Canary.Name}
	subject.Routing = h.Settings.Routing
	if subject.Preview, err = a.Ledger.PreviewSecret(ctx, h.ID); err != nil {
		return err
	}
	for _, c := range roster.Fit(p.Canaries) {
		address, err := roster.Address(ctx, p, c)
		if err != nil {
			return err
		}
		subject.URLs = append(subject.URLs, address.URL)
	}
	err = hook.Run(ctx, configured, subject)
	rejection, rejected := errors.AsType[*hook.Rejection](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case call.Point == release.Load:
		a.Ledger.Mention(ctx, h.Release, release.EventWarning, "load hook "+call.Name+" failed: "+err.Error())
		return nil
	case rejected:
		return release.Fired("hook:"+call.Name, rejection.Error())
	}
	return fmt.Errorf("hook %s: %w", call.Name, err)
}
