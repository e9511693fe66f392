package roster

import (
	"context"
	"slices"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
)

// Undoing is what Compose took away from a container by making it from files that do not describe the live version.
type Undoing struct {
	// Image is set if the container runs the image that the live one replaced.
	Image bool
	// Env holds the released variables that are back at their earlier values.
	Env map[string]string
	// Edited lists the released variables that the owner has since given other values.
	Edited []string
}

// Any reports whether anything was undone.
func (u Undoing) Any() bool { return u.Image || len(u.Env) > 0 }

// Covers reports whether a pin is that of a container's Compose service.
func Covers(pin ledger.Pin, c docker.Container) bool {
	return pin.Host == c.Engine.Name && pin.Project == c.Label(docker.ComposeProject) && pin.Service == c.Label(docker.ComposeService)
}

// Undone tells a release that Compose has undone from a change that the owner asked for.
func (r *Roster) Undone(ctx context.Context, p Pool, c docker.Container) (u Undoing, err error) {
	live := p.State.Live
	if !c.Composed() || c.Role() != "" || p.Committed() || Runs(c, live) {
		return u, nil
	}
	pins, err := r.ledger.Pins(ctx, p.Name)
	at := slices.IndexFunc(pins, func(pin ledger.Pin) bool { return Covers(pin, c) })
	if at < 0 {
		return u, err
	}
	pin := pins[at]
	u.Image = pin.ImageID == live.ImageID && c.ImageID() != live.ImageID && docker.SameReference(c.Image(), pin.Ref) &&
		(pin.Hidden == c.ImageID() || pin.Hidden == ledger.AnyImage)
	originals, err := r.ledger.Originals(ctx, p.Name)
	if err != nil {
		return u, err
	}
	image, err := c.OwnImage(ctx)
	u.Env, u.Edited = SortVariables(pin.Env, live, originals, c.ExplicitEnv(image))
	return u, err
}

// SortVariables goes through the released variables that a container lacks. Those that have the value from before
// the release are undone. Any other value is an edit of the owner's.
func SortVariables(
	released map[string]string, live release.Version, originals map[string]*string, actual map[string]string,
) (undone map[string]string, edited []string) {
	undone = map[string]string{}
	for name, value := range released {
		now, set := actual[name]
		current, stands := live.Env[name]
		switch original := originals[name]; {
		case !stands || current != value || set && now == value:
		case original == nil && !set, original != nil && set && now == *original:
			undone[name] = value
		default:
			edited = append(edited, name)
		}
	}
	return undone, edited
}

// markUndone lists the pool's containers that get no traffic until they are restored.
func (r *Roster) markUndone(ctx context.Context, p *Pool) error {
	for _, c := range p.Own {
		u, err := r.Undone(ctx, *p, c)
		if err != nil {
			return err
		}
		if u.Any() && (c.Running() || c.Retired()) {
			p.Undone = append(p.Undone, c.ID())
		}
	}
	return nil
}
