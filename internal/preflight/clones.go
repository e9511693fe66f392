package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/rollout"
)

// checkClones refuses what a canary or a replacement would lack or break, and warns of edits that they would leave out.
// A rollback is never refused for these, since the version that is live may be doing more harm.
func (e *examination) checkClones(ctx context.Context) {
	report := e.refuse
	if e.req.Rollback {
		report = e.warn
	}
	for _, engine := range e.Roster.Engines(e.pool.Service) {
		own := slices.DeleteFunc(slices.Clone(e.pool.Own), func(c docker.Container) bool { return c.Engine != engine })
		dependants, err := engine.Dependants(ctx, own)
		e.reached("clones", err)
		for _, dependant := range dependants {
			report("clones", "%s, and would be cut off when that is replaced. Have it reach %s over a network instead",
				dependant, e.pool.Name)
		}
	}
	if e.req.Rollback {
		return
	}
	files, err := e.CheckFiles(ctx, e.pool, e.canary, !e.req.Up)
	e.reached("compose", err)
	for _, f := range files {
		switch {
		case f.Unclonable != "":
			e.refuse("clones", "Compose service %s has %s", f.Service, f.Unclonable)
		case len(f.Edits) > 0:
			e.warn("compose", "%s", e.leavesOut(f))
		case f.Unknown != nil && !e.req.Up:
			e.warn("compose", "cannot tell whether the Compose files of %s have edits, which this release would leave out: %v",
				f.Service, f.Unknown)
		}
	}
}

// noteEdits keeps "already live" from being read as covering the owner's edits too.
func (e *examination) noteEdits(ctx context.Context) {
	if e.req.Up || e.req.Rollback {
		return
	}
	files, _ := e.CheckFiles(ctx, e.pool, e.canary, true) // nothing changes either way
	for _, f := range files {
		if len(f.Edits) > 0 {
			e.note(e.leavesOut(f))
			e.warn("compose", "%s", e.leavesOut(f))
		}
	}
}

func (e *examination) leavesOut(f rollout.LeftOut) string {
	return fmt.Sprintf("the Compose files of %s have edits that this release leaves out: %s. To release them: sluice up %s",
		f.Service, strings.Join(f.Edits, ", "), e.pool.Name)
}

// checkKept warns of what would make a rollback fail, or let Compose start an old version.
func (e *examination) checkKept(ctx context.Context) {
	p, engine := e.pool, e.pool.Templates()[0].Engine
	for _, v := range p.State.Past {
		if _, err := engine.Image(ctx, v.ImageID); docker.IsMissing(err) && v.Digest == "" {
			e.warn("rollback", "%s", imageGone(p.Name, v))
		}
	}
	if _, err := engine.Image(ctx, p.State.Live.ImageID); docker.IsMissing(err) && p.State.Live.Digest == "" {
		e.warn("rollback", "the image of %s, which is live, has been deleted, so after the next release there is no going back to it",
			p.State.Live.Name)
	}
	pins, _ := e.Ledger.Pins(ctx, p.Name) // the ledger's failure is a finding of its own
	for _, pin := range pins {
		if pin.Hidden == "" || pin.Pinned != "" || pin.ImageID != p.State.Live.ImageID || p.Service.Promotion == config.Keep {
			continue
		}
		if named, _ := engine.Image(ctx, pin.Ref); named.ID != pin.ImageID { // a missing one is not the live one either
			e.warn("compose", "%s", rollout.Unpinned(pin, p.State.Live))
		}
	}
}

func imageGone(service string, v release.Version) string {
	return fmt.Sprintf("the image of %s %s has been deleted, as by a prune, and no registry holds it, so a rollback cannot bring it back. "+
		"Build it again, and then: sluice release %[1]s %[3]s", service, v.Name, v.Image)
}
