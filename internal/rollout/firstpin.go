package rollout

import (
	"context"
	"slices"

	"sluice/internal/ledger"
	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// migrated is composedIn, once each Compose service has a pin in the ledger.
func (s Systems) migrated(ctx context.Context, p roster.Pool) ([]composed, error) {
	all, err := s.composedIn(ctx, p)
	if err != nil || !slices.ContainsFunc(all, func(c composed) bool { return c.pin.Ref == "" }) {
		return all, err
	}
	if p.Release != nil {
		p.State.Live = p.Release.Baseline
	}
	for _, c := range all {
		if c.pin.Ref != "" {
			continue
		}
		pin, err := s.firstPin(ctx, p, c)
		if err != nil {
			return nil, err
		}
		if err := s.savePin(ctx, p.Name, pin); err != nil {
			return nil, err
		}
	}
	return s.composedIn(ctx, p)
}

// firstPin takes over what the first release of Sluice wrote into an override file. Those pins were written for
// good, so they overrode later edits.
func (s Systems) firstPin(ctx context.Context, p roster.Pool, c composed) (ledger.Pin, error) {
	live := p.State.Live
	c.pin.Ref, c.pin.ImageID = c.lastRef(), live.ImageID
	files := c.project.Overrides()
	if chosen := p.Service.Compose.PinFile; compose.MadeByFirstRelease(chosen) {
		files = []string{chosen}
	}
	if len(files) == 0 || !c.engine().Local() || c.service != p.Service.Compose.Service && len(p.Service.Containers) == 0 {
		return c.pin, nil
	}
	if pinned, err := s.pinnedByFirstRelease(ctx, p.Name); err != nil || !pinned {
		return c.pin, err
	}
	base := c
	base.project.Files = slices.DeleteFunc(slices.Clone(c.project.Files), func(file string) bool { return file == files[0] })
	var images []string
	if w, err := base.written(); err != nil || w.Image != "" || w.Built || w.Extends { // otherwise the service needs the line
		images = []string{docker.Pinned(live), live.Image, c.container.Image()}
	}
	former, lifted, err := compose.Lift(files[0], c.service, images, live.Env)
	if err != nil || !lifted {
		return c.pin, err
	}
	// Taking the file away would fail a command that names it, and would make Compose 1 recreate other services.
	if c.project.Legacy() || files[0] == p.Service.Compose.PinFile {
		c.pin.File, c.pin.KeepFile = files[0], true
	}
	if err := writePin(c.pin); err != nil || len(p.State.Past) == 0 && c.container.Role() == "" {
		return c.pin, err // no release was promoted, so the pin held only what the owner had started
	}
	c.project = c.project.Owners()
	c.pin.Files = c.project.Files
	ref, _, unreliable := c.ref(ctx, live.Image)
	next := pinning{composed: c, version: live, ref: ref, env: live.Env, relies: unreliable == nil, formerPin: former}
	replaced := ""
	if len(p.State.Past) > 0 {
		replaced = p.State.Past[0].ImageID
	}
	err = s.pin(ctx, p, &next, replaced)
	return next.pin, err
}

// pinnedByFirstRelease reports whether a release got as far as its canary without noting how Compose stood.
func (s Systems) pinnedByFirstRelease(ctx context.Context, service string) (bool, error) {
	history, err := s.Ledger.History(ctx, ledger.Filter{Services: []string{service}})
	for _, r := range history {
		if r.Step == 0 && r.Outcome != release.Failed && r.Outcome != release.RolledBack {
			continue
		}
		if memo, err := s.Ledger.Memo(ctx, outsetMemo, r.ID); err != nil || memo == "" {
			return true, err
		}
	}
	return false, err
}
