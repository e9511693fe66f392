package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/ledger"
	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// Wanted is what a service's Compose files describe now.
type Wanted struct {
	// Image has no ID if the files leave the live image as it is.
	Image docker.Fetched
	// Env holds the released variables that the owner has not edited since.
	Env map[string]string
	// Changed names the settings that differ from the containers'. Settings stands for them, as in a Version.
	Changed  []string
	Settings string
	// Models and Former hold the settings to come and those in force. Service is the key of the service's own.
	Models, Former Models
	Service        string
}

// ReadFiles has Compose build and resolve a service and its workers.
func (s Systems) ReadFiles(ctx context.Context, p roster.Pool, note func(string)) (w Wanted, err error) {
	all, err := s.composedIn(ctx, p)
	switch {
	case err != nil:
		return w, err
	case len(all) == 0 || len(p.Own) == 0 || !p.Own[0].Composed():
		return w, errors.New("no container of it was started by Compose. Release an image with: sluice release")
	case slices.ContainsFunc(all, func(c composed) bool { return c.engine() != all[0].engine() }):
		return w, errors.New("it runs on several hosts, each with files of its own")
	}
	live := p.State.Live
	w = Wanted{Env: maps.Clone(live.Env), Settings: live.Settings, Models: Models{}, Former: Models{}, Service: all[0].service}
	for i, c := range all {
		r, err := c.resolve(ctx)
		if err != nil {
			return w, err
		}
		if unresolved := c.unresolved(r); unresolved != nil {
			if same, _ := c.upToDate(ctx); !same { // if they are, the owner's shell has no values either
				return w, unresolved
			}
		}
		if i == 0 {
			if w.Image, err = s.wantedImage(ctx, p, c, r, note); err != nil {
				return w, err
			}
		}
		if err := s.compare(ctx, p, c, r, &w); err != nil {
			return w, err
		}
	}
	if len(w.Changed) > 0 {
		w.Settings, err = s.digest(live.Settings, w.Former, w.Models)
	}
	return w, err
}

// compare adds one Compose service's settings to w.
func (s Systems) compare(ctx context.Context, p roster.Pool, c composed, r compose.Resolved, w *Wanted) (err error) {
	if r.ContainerName != "" && r.ContainerName != c.container.OwnName() {
		return fmt.Errorf("a release cannot rename %s. Put its container_name back, and change that with compose up", c.container.OwnName())
	}
	if w.Former[c.service], err = c.model(ctx, r); err != nil {
		return err
	}
	live, imageID := p.State.Live, w.Image.ID
	if imageID == "" {
		imageID = live.ImageID
	}
	sample, err := c.sample(ctx, r, imageID)
	if err != nil {
		return err
	}
	w.Models[c.service] = sample
	originals, err := s.Ledger.Originals(ctx, p.Name)
	standing, edited := roster.SortVariables(live.Env, live, originals, sample.Env())
	for _, name := range c.differences(r, w.Former[c.service], sample, standing) {
		if c.service != w.Service {
			name += " of " + c.service
		}
		w.Changed = append(w.Changed, name)
	}
	if c.service == w.Service {
		maps.DeleteFunc(w.Env, func(name, _ string) bool { return slices.Contains(edited, name) })
	}
	return err
}

// wantedImage builds or finds the image that the files name. A released image stays live until the owner names
// or builds another, so that changing a variable never brings back the image that a release replaced.
func (s Systems) wantedImage(ctx context.Context, p roster.Pool, c composed, r compose.Resolved, note func(string)) (docker.Fetched, error) {
	engine := c.engine()
	if r.Built {
		note("building " + r.Image)
		if err := errors.Join(s.keepLive(ctx, p), c.project.Build(ctx, c.service)); err != nil {
			return docker.Fetched{}, err
		}
	}
	image, err := named(ctx, engine, r.Image)
	if err != nil {
		return docker.Fetched{}, err
	}
	pin := c.pin
	superseded := pin.Hidden != "" && pin.ImageID == p.State.Live.ImageID && docker.SameReference(pin.Ref, r.Image)
	if superseded && (image.ID == "" || image.ID == pin.Hidden || pin.Hidden == ledger.AnyImage && !r.Built) {
		return docker.Fetched{}, nil
	}
	if image.ID == "" || r.PullPolicy == "always" && !r.Built {
		return s.Fetch(ctx, p, engine, r.Image, note)
	}
	if aside, err := s.fetchAside(ctx, p, engine, image); err != nil || aside.ID != "" {
		return aside, err
	}
	digest, err := engine.RegistryDigest(ctx, image)
	return docker.Fetched{Image: image, Digest: digest}, err
}

// LeftOut is what a release of an image or a variable would not carry over from a Compose service's files.
type LeftOut struct {
	Service string
	// Edits names the settings that the owner has changed and not applied.
	Edits []string
	// Unknown says why that cannot be told.
	Unknown error
	// Unclonable names what the service has that its clones would lack.
	Unclonable string
}

// CheckFiles compares the Compose files of a service and its workers with their containers.
func (s Systems) CheckFiles(ctx context.Context, p roster.Pool, v release.Version, withEdits bool) (found []LeftOut, err error) {
	all, err := s.composedIn(ctx, p)
	for _, c := range all {
		left := LeftOut{Service: c.service}
		w, _ := c.written() // ref reports it
		_, r, unknown := c.ref(ctx, v.Image)
		switch {
		case len(r.PreStart) > 0:
			left.Unclonable = "pre_start hooks, which only Compose can run. Move them to the service's migrate"
		case r.Image == "" && w.Hooked && c.container.Role() == "":
			left.Unclonable = fmt.Sprintf("configs or lifecycle hooks, which only Compose can resolve, and %v", unknown)
		case unknown == nil && withEdits:
			left.Edits, unknown = s.edits(ctx, p, c, r, v, nil)
		}
		left.Unknown = unknown
		found = append(found, left)
	}
	return found, err
}
