package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"sluice/internal/release"
	"sluice/internal/rollout"
)

// described builds the version that the service's Compose files describe.
func (e *examination) described(ctx context.Context) bool {
	p, live := e.pool, e.pool.State.Live
	w, err := e.ReadFiles(ctx, p, e.note)
	if err != nil {
		e.refuseFetch("compose", fmt.Errorf("cannot release the Compose files of %s: %w", p.Name, err))
		return false
	}
	template := p.Templates()[0]
	old, err := template.OwnImage(ctx)
	if !e.reached("image", err) {
		return false
	}
	v, image := e.withImage(w.Image, old)
	v.Env, v.Settings = w.Env, w.Settings
	if len(w.Changed) == 0 {
		v.Env = live.Env
	} else {
		e.settings = map[string]rollout.Models{live.Settings: w.Former, w.Settings: w.Models}
		changes := "settings that change: " + strings.Join(w.Changed, ", ")
		e.note(changes)
		e.pass("compose", "%s", changes)
	}
	model := w.Models[w.Service]
	if model.SharesNetworkStack() {
		e.refuse("network", "the files leave %s no network of its own, so it cannot have a canary. Put it on a bridge network", p.Name)
	}
	e.complete(v, w.Former[w.Service], model, old, image)
	e.canary.Name = e.nameFor(v)
	if v.ImageID == live.ImageID { // the tag alone would not tell it from the live version
		e.canary.Name = e.canary.NameWithID()
	}
	e.canary.Name = cmp.Or(e.req.Version, e.canary.Name)
	return true
}

// storeSettings keeps the settings that a release changes, for its containers and for a rollback.
func (e *examination) storeSettings(ctx context.Context) {
	if e.settings != nil && !release.HasProblem(e.findings) {
		e.reached("ledger", e.StoreSettings(ctx, e.pool, e.settings))
	}
}

// restoreSettings prepares a rollback to other settings than those in force.
func (e *examination) restoreSettings(ctx context.Context) {
	live := e.pool.State.Live
	if e.canary.Settings == live.Settings {
		return
	}
	if _, err := e.StoredSettings(ctx, e.pool.Name, e.canary.Settings); err != nil && e.canary.ImageID != live.ImageID {
		e.warn("rollback", "%s comes back with the settings that are in force now: %v", e.canary.Name, err)
		e.canary.Settings = live.Settings
	} else if err != nil {
		e.refuse("rollback", "%s cannot be brought back: %v. Undo the edit in the Compose files, and then: sluice up %s",
			e.canary.Name, err, e.pool.Name)
	}
}
