package roster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

const digestTimeout = 3 * time.Second

// adopt makes what the baseline runs the live version, when the service is new or someone has replaced
// all of its containers by hand.
func (r *Roster) adopt(ctx context.Context, p *Pool) error {
	if err := r.markUndone(ctx, p); err != nil || len(p.Undone) > 0 {
		return err
	}
	foreign := p.Foreign()
	stillLive := slices.ContainsFunc(p.Baseline(), func(c docker.Container) bool { return c.Running() && Runs(c, p.State.Live) })
	if p.Release != nil || len(foreign) == 0 || stillLive || len(p.Unseen) > 0 && p.State.Live.Name != "" {
		return nil
	}
	found, err := r.versionOf(ctx, *p, foreign[0])
	if err != nil {
		return err
	}
	found.Digest = cmp.Or(found.Digest, digestOf(ctx, foreign[0]))
	if err := r.ledger.Adopt(ctx, p.State, found); err != nil {
		return err
	}
	_ = foreign[0].Engine.Keep(ctx, found) // before a build can take its tag; the upkeep tries again
	if was := p.State.Live; was.Name != "" {
		if err := r.reportDrift(ctx, p.Name, was, found); err != nil {
			return err
		}
	}
	p.State, err = r.ledger.Service(ctx, p.Name)
	return err
}

// digestOf is the reference by which a rollback can pull a container's image after a prune, or "". A registry
// that does not answer must not keep the container from getting traffic.
func digestOf(ctx context.Context, c docker.Container) string {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	image, err := c.Engine.Image(ctx, c.ImageID())
	if err != nil {
		return ""
	}
	image.Reference = c.Image()
	digest, _ := c.Engine.RegistryDigest(ctx, image)
	return digest
}

func (r *Roster) reportDrift(ctx context.Context, service string, was, found release.Version) error {
	blocks, err := r.ledger.Blocks(ctx, service)
	if err != nil {
		return err
	}
	name := found.Name
	if slices.ContainsFunc(blocks, func(b release.Block) bool { return b.Matches(found) }) {
		name += ", which is blocked,"
	}
	return r.ledger.SetDrift(ctx, service, fmt.Sprintf(
		"%s runs %s in place of %s, and no release put it there. To go back: sluice rollback %[1]s",
		service, name, was.Name))
}

// versionOf describes what a container runs, when that is not the live version.
func (r *Roster) versionOf(ctx context.Context, p Pool, c docker.Container) (v release.Version, err error) {
	v = release.Version{Name: cmp.Or(c.Label(docker.LabelVersion), docker.Tag(c.Image())), Image: c.Image(), ImageID: c.ImageID()}
	v.Settings, v.Port, v.Env = c.Label(docker.LabelSettings), p.State.Live.Port, maps.Clone(p.State.Live.Env)
	maps.DeleteFunc(v.Env, func(name, value string) bool { return c.Env()[name] != value })
	if !slices.Contains(c.Ports(), v.Port.Listens) && slices.Contains(c.Ports(), v.Port.Configured) {
		v.Port = release.Port{}
	}
	if release.CheckName("version", v.Name) != nil {
		v.Name = v.ShortID()
	}
	if i := slices.IndexFunc(p.State.Past, func(past release.Version) bool { return Runs(c, past) }); i >= 0 {
		v = p.State.Past[i]
	} else if v.Name, err = r.ledger.Name(ctx, p.Name, v); err != nil {
		return v, err
	}
	// The gateways mask a tripped canary's name, which must not take the only containers with it.
	guards, _ := r.fleet.Guards(ctx, p.Name, 0) // a gateway that is away is told of the same name as the rest
	if slices.ContainsFunc(guards, func(g api.GuardStatus) bool { return g.State != api.Committed && g.Canary == v.Name }) {
		v.Name = v.NameWithID()
	}
	return v, nil
}
