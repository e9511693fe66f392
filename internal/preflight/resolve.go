package preflight

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

// resolve settles what the canary will run, puts that on every host, and refuses it if it is blocked.
func (e *examination) resolve(ctx context.Context) bool {
	blocks, err := e.Ledger.Blocks(ctx, e.pool.Name)
	if !e.reached("ledger", err) {
		return false
	}
	e.originals, err = e.Ledger.Originals(ctx, e.pool.Name)
	if !e.reached("ledger", err) {
		return false
	}
	find := e.requested
	if e.req.Up {
		find = e.described
	}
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
	e.canary.Name, err = e.Ledger.Name(ctx, e.pool.Name, e.canary)
	if !e.reached("ledger", err) {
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
		e.refuse("rollback", "%s has no earlier version on record. "+
			"Release one by its image, or stop a running release with: sluice abort %[1]s", e.pool.Name)
		return false
	}
	previous, found := e.pool.State.Previous(blocks)
	if !found {
		previous = past[0] // the refusal then names its block
	}
	e.canary = previous
	if _, err := e.pool.Templates()[0].Engine.ImageOf(ctx, e.canary); docker.IsMissing(err) && e.canary.Digest == "" {
		e.refuse("image", "%s", imageGone(e.pool.Name, e.canary))
		return false
	}
	// The configuration may have followed the live version to another port.
	if port := cmp.Or(e.canary.Port.Listens, e.pool.State.Live.Port.Configured); port != 0 && port != e.pool.Service.Port {
		e.canary.Port = release.Port{Listens: port, Configured: e.pool.Service.Port}
	}
	e.restoreSettings(ctx)
	return true
}

// requested builds the version that the caller asks for.
func (e *examination) requested(ctx context.Context) bool {
	template := e.pool.Templates()[0]
	old, err := template.OwnImage(ctx)
	if !e.reached("image", err) {
		return false
	}
	model, err := template.Model(ctx)
	if !e.reached("image", err) {
		return false
	}
	var fetched docker.Fetched
	if ref := e.req.Image; ref != "" {
		if !e.allowed(ref) {
			return false
		}
		if fetched, err = e.Fetch(ctx, e.pool, template.Engine, ref, e.note); err != nil {
			e.refuseFetch("image", err)
			return false
		}
	}
	v, image := e.withImage(fetched, old)
	v.Env = e.changedEnv(model.Env(), image)
	e.complete(v, model, model, old, image)
	e.canary.Name = cmp.Or(e.req.Version, e.nameFor(v))
	return true
}

// withImage starts a version from the live one, with another image if one has been fetched.
func (e *examination) withImage(fetched docker.Fetched, old docker.Image) (release.Version, docker.Image) {
	live := e.pool.State.Live
	v := release.Version{
		Image: live.Image, ImageID: live.ImageID, Content: live.Content, Digest: live.Digest, Settings: live.Settings, Port: live.Port,
		Given: e.req.Version,
	}
	// A build from the same sources differs only in its attestations.
	if fetched.ID == "" || fetched.ID != old.ID && fetched.Content == old.Content {
		return v, old
	}
	v.Image, v.ImageID, v.Digest, v.Content = fetched.Reference, fetched.ID, fetched.Digest, ""
	if fetched.Content != fetched.ID {
		v.Content = fetched.Content
	}
	return v, fetched.Image
}

// complete makes v the canary, with what follows from how its settings and image differ from the live version's.
func (e *examination) complete(v release.Version, before, after docker.Model, old, image docker.Image) {
	live, s := e.pool.State.Live, e.pool.Service
	v.Changes = v.ChangesFrom(live)
	env := after.Env()
	maps.Copy(env, v.Env)
	maps.Copy(env, e.req.Env)
	if key := s.BlockKey; key != "" {
		value := cmp.Or(env[key], image.Env()[key], image.Label(key))
		if value != cmp.Or(before.Env()[key], old.Env()[key], old.Label(key)) {
			v.Key = value
		}
	}
	was := live.Port.Or(s.Port)
	if port := movedPort(was, before.PortHints(old, nil), after.PortHints(image, env)); port != was {
		v.Port = release.Port{Listens: port, Configured: s.Port}
		e.warn("port", "the new version seems to listen on port %d, not %d. "+
			"The gateway follows it; what calls the containers directly does not", port, was)
	}
	e.canary = v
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
		env[name] = value
		if set && anyway == value {
			delete(env, name)
		}
	}
	return env
}

// nameFor is the image's tag, with the value of a lone changed variable: 1.4.0+v7.
func (e *examination) nameFor(v release.Version) string {
	name := docker.Tag(v.Image)
	values := slices.Collect(maps.Values(v.Env))
	if len(values) == 1 && len(e.req.Env) > 0 && len(values[0]) <= 24 && release.CheckName("version", name+"+"+values[0]) == nil {
		return name + "+" + values[0]
	}
	if release.CheckName("version", name) != nil {
		return v.ShortID()
	}
	return name
}
