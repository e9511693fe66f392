package preflight

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sluice/internal/docker"
	"sluice/internal/release"
)

// resolve settles what the canary will run, puts that on every host, and refuses it if it is blocked.
func (e *examination) resolve(ctx context.Context) bool {
	blocks, err := e.Ledger.Blocks(ctx, e.pool.Name)
	if !e.reached("ledger", err) {
		return false
	}
	if e.originals, err = e.Ledger.Originals(ctx, e.pool.Name); !e.reached("ledger", err) {
		return false
	}
	find := e.requested
	if e.req.Rollback {
		find = func(ctx context.Context) bool { return e.previous(ctx, blocks) }
	}
	if !find(ctx) {
		return false
	}
	if e.unchanged() {
		return true
	}
	if i := slices.IndexFunc(blocks, func(b release.Block) bool { return b.Matches(e.canary) }); i >= 0 {
		e.refuse("block", "%s", blocks[i].Refusal(e.canary))
		return false
	}
	if e.canary.Name, err = e.Ledger.Name(ctx, e.pool.Name, e.canary); !e.reached("ledger", err) {
		return false
	}
	source := e.pool.Templates()[0].Engine
	for _, c := range slices.CompactFunc(e.pool.Baseline(), func(x, y docker.Container) bool { return x.Engine == y.Engine }) {
		e.reached("image", e.Distribute(ctx, e.pool, e.canary, source, c.Engine, e.note))
	}
	e.pass("image", "version %s is %s (%.19s)", e.canary.Name, e.canary.Image, e.canary.ImageID)
	return true
}

// previous chooses the newest earlier version that is not blocked.
func (e *examination) previous(ctx context.Context, blocks []release.Block) bool {
	past := e.pool.State.Past
	if len(past) == 0 {
		e.refuse("rollback", "%s has no earlier version on record. Release one by its image, or stop a running release with: sluice abort %[1]s", e.pool.Name)
		return false
	}
	var found bool
	if e.canary, found = e.pool.State.Previous(blocks); !found {
		e.canary = past[0] // the refusal then names its block
	}
	if _, err := e.pool.Templates()[0].Engine.ImageOf(ctx, e.canary); err != nil && e.canary.Digest == "" {
		return e.reached("image", err)
	}
	return true
}

// requested builds the version that the caller asks for.
func (e *examination) requested(ctx context.Context) bool {
	live, template := e.pool.State.Live, e.pool.Templates()[0]
	old, err := template.Engine.Image(ctx, template.ImageID())
	if !e.reached("image", err) {
		return false
	}
	v, image := release.Version{Image: live.Image, ImageID: live.ImageID, Digest: live.Digest, Given: e.req.Version}, old
	if ref := e.req.Image; ref != "" {
		if !e.allowed(ref) {
			return false
		}
		fetched, err := e.Fetch(ctx, e.pool, template.Engine, ref, e.note)
		if err != nil {
			e.refuse("image", "%v", err)
			e.unreachable = e.unreachable || docker.IsUnreachable(err)
			return false
		}
		v.Image, v.ImageID, v.Digest, image = ref, fetched.ID, fetched.Digest, fetched.Image
	}
	v.Env = e.changedEnv(template.ExplicitEnv(old), image)
	v.Changes = v.ChangesFrom(live)
	if key := e.pool.Service.BlockKey; key != "" {
		env := template.ExplicitEnv(old)
		maps.Copy(env, e.req.Env)
		if value := cmp.Or(env[key], image.Env()[key], image.Label(key)); value != cmp.Or(template.Env()[key], old.Label(key)) {
			v.Key = value
		}
	}
	v.Name = cmp.Or(e.req.Version, e.nameFor(v))
	e.canary = v
	return true
}

// changedEnv adds the request's variables to those that earlier releases changed. One that is set back
// to what it would have been anyway drops out, so that equal containers are the same version.
func (e *examination) changedEnv(explicit map[string]string, image docker.Image) map[string]string {
	env := map[string]string{}
	maps.Copy(env, e.pool.State.Live.Env)
	for name, value := range e.req.Env {
		if _, changed := env[name]; !changed {
			e.originals[name] = nil
			if own, set := explicit[name]; set {
				e.originals[name] = &own
			}
		}
		anyway, set := image.Env()[name]
		if original := e.originals[name]; original != nil {
			anyway, set = *original, true
		}
		if env[name] = value; set && anyway == value {
			delete(env, name)
		}
	}
	return env
}

// nameFor is the image's tag, with the value of a lone changed variable: 1.4.0+v7.
func (e *examination) nameFor(v release.Version) string {
	name := docker.Tag(v.Image)
	if values := slices.Collect(maps.Values(v.Env)); len(values) == 1 && len(e.req.Env) > 0 && len(values[0]) <= 24 && release.CheckName("version", name+"+"+values[0]) == nil {
		return name + "+" + values[0]
	}
	if release.CheckName("version", name) != nil {
		return v.ShortID()
	}
	return name
}
