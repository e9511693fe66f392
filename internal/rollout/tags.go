package rollout

import (
	"context"
	"slices"
	"strings"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// moving reports whether a tag is meant to change content: it has no digit, as "latest" has none, or a release
// has just come under it. Moving any other, such as 1.4.0, would make it lie.
func moving(ref, released string) bool {
	tag := docker.Tag(ref)
	return tag != "" && !strings.Contains(ref, "@") && (!strings.ContainsAny(tag, "0123456789") || docker.SameReference(ref, released))
}

// named returns the image that a reference means, or the zero Image if the host has none.
func named(ctx context.Context, engine *docker.Engine, ref string) (docker.Image, error) {
	image, err := engine.Image(ctx, ref)
	if docker.IsRefusal(err) {
		return docker.Image{}, nil
	}
	return image, err
}

// sharedTag reports whether moving a tag off an image would make Compose recreate a container that is not the pool's.
func sharedTag(ctx context.Context, p roster.Pool, engine *docker.Engine, image docker.Image) (bool, error) {
	all, err := engine.ComposeContainers(ctx)
	return slices.ContainsFunc(all, func(n docker.Neighbour) bool {
		ours := slices.ContainsFunc(followers(p), func(c docker.Container) bool { return c.ID() == n.ID })
		label := n.Labels[docker.ComposeImage]
		pinned := n.Labels[docker.LabelRole] != "" && label != "" && (label == image.ID || label == image.Content)
		return !ours && (pinned || n.ImageID == image.ID && docker.SameReference(n.Image, image.Reference))
	}), err
}

// asideFor returns the owner's build that a tag would mean if Sluice had not moved it, or "".
func asideFor(pin ledger.Pin, now docker.Image) string {
	if now.ID != "" && docker.SameReference(pin.Ref, now.Reference) && pin.Aside.Tagged.Equal(now.Tagged) {
		return pin.Aside.ImageID
	}
	return ""
}

// moveTag points the files' image at other content. A build that is not to be lost is set aside, so that a
// release of the tag still finds it.
func (c *composed) moveTag(ctx context.Context, to, aside string) error {
	engine, ref := c.engine(), c.pin.Ref
	if aside != "" {
		if err := engine.Keep(ctx, release.Version{Image: ref, ImageID: aside}); err != nil && !docker.IsMissing(err) {
			return err
		}
	}
	if err := engine.Retag(ctx, ref, to); err != nil {
		return err
	}
	moved, err := engine.Image(ctx, ref)
	c.pin.Aside = ledger.Aside{}
	if aside != "" && aside != to {
		c.pin.Aside = ledger.Aside{ImageID: aside, Tagged: moved.Tagged}
	}
	return err
}

// setAside returns the build that Sluice moved a tag away from, unless the owner has built or pulled it since.
func (s Systems) setAside(ctx context.Context, service string, engine *docker.Engine, now docker.Image) (docker.Image, error) {
	pins, err := s.Ledger.Pins(ctx, service)
	for _, pin := range pins {
		id := asideFor(pin, now)
		if id == "" || pin.Host != engine.Name {
			continue
		}
		aside, err := named(ctx, engine, id)
		aside.Reference = now.Reference
		return aside, err
	}
	return docker.Image{}, err
}
