package rollout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

const (
	// composeLooksEvery covers one of the looks that Compose takes while it waits for a container to become healthy.
	composeLooksEvery = 1200 * time.Millisecond
	// composeWaitLimit is how long an outdated container may take over its first health check.
	composeWaitLimit = time.Minute
)

// Restore replaces the containers that Compose has made from files which do not describe the live version.
func (s Systems) Restore(ctx context.Context, service string) error {
	defer takeTurn(service + " restoring")()
	for {
		p, err := s.Roster.Survey(ctx, service)
		if err != nil {
			return err
		}
		c, undone, err := s.nextUndone(ctx, p)
		if err != nil || !undone.Any() {
			return err
		}
		// A worker's health check is not waited for, since it is taking jobs with old code.
		serves := slices.ContainsFunc(p.Own, func(own docker.Container) bool { return own.ID() == c.ID() })
		if err := awaitCompose(ctx, c, serves); err != nil {
			return err
		}
		if err := s.restore(ctx, service, c.ID()); err != nil {
			return err
		}
	}
}

func (s Systems) nextUndone(ctx context.Context, p roster.Pool) (docker.Container, roster.Undoing, error) {
	for _, c := range followers(p) {
		if !c.Started() || c.Stopped() && !c.Retired() {
			continue
		}
		if undone, err := s.Roster.Undone(ctx, p, c); err != nil || undone.Any() {
			return c, undone, err
		}
	}
	return docker.Container{}, roster.Undoing{}, nil
}

// awaitCompose lets Compose finish with a container. "up --wait" and depends_on fail if it vanishes under them.
func awaitCompose(ctx context.Context, c docker.Container, untilHealthy bool) (err error) {
	for began := time.Now(); untilHealthy && c.Health() == "starting" && c.Running() && time.Since(began) < composeWaitLimit; {
		if err := timespan.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		if c, err = c.Engine.Inspect(ctx, c.ID()); err != nil {
			return nil // the caller's next look finds out why
		}
	}
	return timespan.Sleep(ctx, time.Until(c.Ready().Add(composeLooksEvery)))
}

func (s Systems) restore(ctx context.Context, service, id string) error {
	defer takeTurn(service)()
	p, err := s.Roster.Survey(ctx, service)
	if err != nil {
		return err
	}
	c, undone, err := s.nextUndone(ctx, p)
	if err != nil || !undone.Any() || c.ID() != id {
		return err
	}
	if err := s.dropUnreadFile(ctx, service, c); err != nil {
		return err
	}
	err = s.putBack(ctx, p, c, undone)
	if !docker.IsRefusal(err) {
		return err
	}
	if _, gone := c.Engine.Inspect(ctx, id); gone != nil { // the owner has removed it meanwhile
		return nil
	}
	// What Compose started is all there is. It becomes the baseline, which the roster reports as drift.
	slog.Warn("cannot put the live version back", "service", service, "container", c.OwnName(), "error", err)
	defer holdPins(service)()
	pins, err := s.Ledger.Pins(ctx, service)
	pin := composedOf(c, pins).pin
	pin.Hidden, pin.Env = "", nil
	return errors.Join(err, s.savePin(ctx, service, pin), writePin(pin))
}

// dropUnreadFile gives up an override file that Compose made a container without, because it was run with -f or
// came before the file was back. The container's labels fit the owner's files alone, so "up" would recreate it.
func (s Systems) dropUnreadFile(ctx context.Context, service string, c docker.Container) error {
	defer holdPins(service)()
	pins, err := s.Ledger.Pins(ctx, service)
	made := composedOf(c, pins)
	read := compose.Paths(made.project.Directory, c.Label(docker.ComposeFiles))
	if err != nil || made.pin.File == "" || slices.Contains(read, made.pin.File) {
		return err
	}
	if err := made.dropFile(); err != nil {
		return err
	}
	return s.savePin(ctx, service, made.pin)
}

func (s Systems) putBack(ctx context.Context, p roster.Pool, c docker.Container, undone roster.Undoing) (err error) {
	live, owner := p.State.Live, fmt.Sprintf("restore-%.12s", c.ID())
	change := docker.Change{
		Name: c.OwnName(), Role: docker.Replacement, Service: p.Name, Release: owner, Version: live.Name, Settings: live.Settings,
		Env: setting(undone.Env),
	}
	v := live
	if !undone.Image && c.ImageID() != live.ImageID { // the owner has chosen another image, and only variables are missing
		v, change.Version = release.Version{Image: c.Image(), ImageID: c.ImageID()}, ""
	}
	if err := s.Distribute(ctx, p, v, c.Engine, c.Engine, func(string) {}); err != nil {
		return err
	}
	if change.Image, err = c.Engine.ImageOf(ctx, v); err != nil {
		return err
	}
	if c, err = describe(ctx, owner, c); err != nil {
		return err
	}
	if err := c.Retire(ctx, owner); err != nil {
		return err
	}
	replacement, err := c.Clone(ctx, change)
	if docker.IsRefusal(err) {
		_ = c.Reinstate(ctx) // the refusal is what matters
	}
	if err != nil {
		return err
	}
	if err := c.Stop(ctx); err != nil {
		return err
	}
	if err := replacement.Start(ctx); err != nil && !docker.IsRefusal(err) {
		return err
	}
	slog.Info("put the live version back after Compose recreated a container", "service", p.Name, "container", c.OwnName(), "version", live.Name)
	return c.Remove(ctx)
}
