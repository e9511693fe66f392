package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// outset is how Compose stood when a release began.
type outset struct {
	Pins []ledger.Pin
	// Images holds the reference that each Compose service's files named, and the content that it meant.
	Images map[string][2]string
}

const outsetMemo = "compose-outset"

func (j Job) outset(ctx context.Context) (o outset, known bool, err error) {
	memo, err := j.Ledger.Memo(ctx, outsetMemo, j.ID)
	if err != nil || memo == "" {
		return o, false, err
	}
	err = json.Unmarshal([]byte(memo), &o)
	return o, true, err
}

func (j Job) keep(ctx context.Context, v release.Version) error {
	for _, engine := range j.Roster.Engines(j.Settings) {
		if err := engine.Keep(ctx, v); err != nil && !docker.IsRefusal(err) { // a host may run none of it
			return err
		}
	}
	return nil
}

// PinBaseline keeps the baseline's image for rollback, and holds Compose to it: the tag in the owner's file may
// already stand for the canary. It runs before a release, and again after one that is withdrawn, when it undoes PinVersion.
func (j Job) PinBaseline(ctx context.Context) error {
	defer takeTurn(j.Service)()
	defer holdPins(j.Service)()
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	if err := j.keep(ctx, j.Baseline); err != nil {
		return err
	}
	began, known, err := j.outset(ctx)
	if err != nil {
		return err
	}
	all, err := j.migrated(ctx, p)
	if err != nil || len(all) == 0 {
		return err
	}
	now := outset{Images: map[string][2]string{}}
	for _, c := range all {
		undo := c.pin.Release == j.ID
		if at := slices.IndexFunc(began.Pins, func(pin ledger.Pin) bool { return keyOf(pin) == keyOf(c.pin) }); undo && at >= 0 {
			file := c.pin.File
			c.pin = began.Pins[at]
			c.pin.File = cmp.Or(c.pin.File, file) // so that the release's lines are taken out of it
		}
		if known && !undo {
			continue
		}
		ref, _, _ := c.ref(ctx, j.Canary.Image) // preflight has warned
		if err := j.holdTag(ctx, p, &c, ref, began.Images[keyOf(c.pin)][1]); err != nil {
			return err
		}
		image, err := named(ctx, c.engine(), ref)
		if err := cmp.Or(err, j.savePin(ctx, j.Service, c.pin), writePin(c.pin)); err != nil {
			return err
		}
		now.Pins, now.Images[keyOf(c.pin)] = append(now.Pins, c.pin), [2]string{ref, image.ID}
	}
	if known && j.Request.Up {
		j.Mention(ctx, release.EventWarning, "the Compose files still hold the edit that was not released, and compose up would put it "+
			"live with no canary. Undo it, or mend it and run: sluice up "+j.Service)
	}
	if known {
		return nil
	}
	encoded, _ := json.Marshal(now) // strings always encode
	return j.Ledger.SetMemo(ctx, outsetMemo, j.ID, string(encoded))
}

// holdTag moves the files' tag back if a build has given it to the canary. Otherwise "compose up" would put
// that live in the middle of its bake, or after it has failed.
func (j Job) holdTag(ctx context.Context, p roster.Pool, c *composed, ref, was string) error {
	image, err := named(ctx, c.engine(), ref)
	if c.pin.ImageID != j.Baseline.ImageID || !docker.SameReference(c.pin.Ref, c.lastRef()) {
		c.pin.Ref, c.pin.ImageID, c.pin.Hidden = c.lastRef(), j.Baseline.ImageID, ""
	}
	back := cmp.Or(was, c.pin.Hidden, j.Baseline.ImageID)
	if err != nil || image.ID != j.Canary.ImageID || back == image.ID || back == ledger.AnyImage {
		return err
	}
	if was == "" && !docker.SameReference(ref, c.pin.Ref) { // the owner has named the canary in the file
		return nil
	}
	shared, err := sharedTag(ctx, p, c.engine(), image)
	if err != nil {
		return err
	}
	if !shared {
		c.pin.Ref = ref
		if err := c.moveTag(ctx, back, image.ID); !docker.IsMissing(err) {
			return err
		}
	}
	c.pin.Hidden = image.ID
	return nil
}

// PinVersion makes Compose agree with the promoted version, in the lightest way that works: nothing, a moved
// tag, or an override file. Where none can be used, the upkeep restores what Compose undoes.
func (j Job) PinVersion(ctx context.Context) error {
	defer takeTurn(j.Service)()
	defer holdPins(j.Service)()
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	if err := j.keep(ctx, j.Canary); err != nil {
		return err
	}
	began, _, err := j.outset(ctx)
	if err != nil {
		return err
	}
	all, err := j.migrated(ctx, p)
	if err != nil {
		return err
	}
	// All are read before any is pinned, since they may share a tag.
	var pending []pinning
	for _, c := range all {
		if c.pin.Release == j.ID {
			continue
		}
		next, err := j.beginPin(ctx, p, c, began)
		if err != nil {
			return err
		}
		pending = append(pending, next)
	}
	for _, next := range pending {
		if err := j.finishPin(ctx, p, next); err != nil {
			return err
		}
	}
	return nil
}

// pinning is a Compose service on its way to a new version.
type pinning struct {
	composed
	version release.Version
	ref     string
	// relies is set if Compose can be asked about the service, and current if it has no edits for "compose up" to apply.
	relies, current bool
	// overtaken is set if the owner has changed the image since the release began.
	overtaken bool
	// env leaves out the released variables that the owner has since edited.
	env map[string]string
	// formerPin is the reference in a pin of the first format. Keeping it keeps the containers up to date.
	formerPin string
}

func (j Job) beginPin(ctx context.Context, p roster.Pool, c composed, began outset) (pinning, error) {
	ref, resolved, unreliable := c.ref(ctx, j.Canary.Image)
	next := pinning{composed: c, version: j.Canary, ref: ref, env: maps.Clone(j.Canary.Env)}
	image, err := named(ctx, c.engine(), ref)
	if err != nil {
		return next, err
	}
	if was, known := began.Images[keyOf(c.pin)]; known && image.ID != j.Canary.ImageID {
		next.overtaken = !docker.SameReference(was[0], ref) || image.ID != "" && image.ID != was[1]
	}
	model, err := j.newSettings(ctx, c.container)
	if err != nil || unreliable != nil {
		return next, cmp.Or(err, ctx.Err())
	}
	p.State.Live = j.Baseline
	edits, err := j.edits(ctx, p, c, resolved, j.Canary, model)
	next.relies, next.current = err == nil, err == nil && len(edits) == 0
	for name := range j.Baseline.Env {
		if _, set := j.Request.Env[name]; !set && slices.Contains(edits, "variable "+name) {
			delete(next.env, name)
		}
	}
	switch names := strings.Join(edits, ", "); {
	case len(edits) > 0 && j.Request.Rollback:
		j.Mention(ctx, release.EventWarning, fmt.Sprintf("the files of %s differ from the settings that are back, in %s. "+
			"Undo that there, or the next compose up applies it", c.service, names))
	case len(edits) > 0 && j.Request.Up:
		j.Mention(ctx, release.EventWarning, fmt.Sprintf("the files of %s were edited during the release, which leaves out %s. "+
			"To release that too: sluice up %s", c.service, names, j.Service))
	}
	return next, ctx.Err()
}

func (j Job) finishPin(ctx context.Context, p roster.Pool, next pinning) error {
	replaced := j.Baseline.ImageID
	if j.Request.Rollback {
		replaced = "" // what is rolled back is still the owner's latest build
	}
	if err := j.pin(ctx, p, &next, replaced); err != nil {
		return err
	}
	pin, kind := next.pin, release.EventNote
	var message string
	switch {
	case next.overtaken:
		kind = release.EventWarning
		message = fmt.Sprintf("the image of %s was changed during the release, so the next compose up runs %s with no canary",
			pin.Service, pin.Ref)
	case len(pin.Written) > 0 && (pin.Hidden == "" || pin.Pinned != ""):
		message = fmt.Sprintf("pinned %s in %s", j.Canary.Name, pin.File)
	case pin.Hidden != "":
		message = Unpinned(pin, j.Canary)
	}
	if message != "" {
		j.Mention(ctx, kind, message)
	}
	pin.Release = j.ID
	return j.savePin(ctx, j.Service, pin)
}

// Unpinned explains a pin that rests on the upkeep alone.
func Unpinned(pin ledger.Pin, live release.Version) string {
	return fmt.Sprintf("Compose service %s still names %s. If Compose recreates it, that starts for a moment before sluiced puts %s back. "+
		"To avoid that, %s", pin.Service, pin.Ref, live.Name, makeAgree(pin, live))
}

// makeAgree is how the owner gets their files to name the live image.
func makeAgree(pin ledger.Pin, live release.Version) string {
	if !docker.SameReference(pin.Ref, live.Image) {
		return "set its image to " + live.Image
	}
	return fmt.Sprintf("run: docker tag %.12s %s", strings.TrimPrefix(live.ImageID, "sha256:"), pin.Ref)
}

// pin arranges a service's tag, override file and labels. The tag's content is set aside unless it is replaced.
func (s Systems) pin(ctx context.Context, p roster.Pool, next *pinning, replaced string) error {
	old := next.pin
	image, err := named(ctx, next.engine(), next.ref)
	if err != nil {
		return err
	}
	next.pin = ledger.Pin{
		Host: old.Host, Project: old.Project, Service: old.Service, Directory: old.Directory, Files: old.Files, KeepFile: old.KeepFile,
		File: old.File, Ref: next.ref, ImageID: next.version.ImageID, Env: next.env, Labels: map[string]string{},
	}
	if image.ID != next.version.ImageID && !next.overtaken {
		if err := next.moveOrHide(ctx, p, image, asideFor(old, image), replaced); err != nil {
			return err
		}
	}
	if err := next.override(ctx, p, image); err != nil {
		return err
	}
	return next.label(ctx)
}

func (next *pinning) moveOrHide(ctx context.Context, p roster.Pool, image docker.Image, aside, replaced string) error {
	shared, err := sharedTag(ctx, p, next.engine(), image)
	if err != nil {
		return err
	}
	// A tag that was only held back returns to the owner's build, whoever else uses it.
	if aside != next.version.ImageID && (shared || !moving(next.ref, next.version.Image)) {
		next.pin.Hidden = cmp.Or(image.ID, ledger.AnyImage)
		return nil
	}
	if aside == "" && image.ID != replaced {
		aside = image.ID
	}
	return next.moveTag(ctx, next.version.ImageID, aside)
}

// label works out the labels by which Compose finds a replacement up to date. While the owner has edits to
// apply, the hash must not match, so that "compose up" applies them.
func (next *pinning) label(ctx context.Context) error {
	labels, project := next.pin.Labels, next.project.With(next.pin.File)
	if next.overtaken {
		labels[docker.ComposeHash] = "outdated"
		return nil
	}
	image, err := named(ctx, next.engine(), cmp.Or(next.pin.Pinned, next.pin.Ref))
	if err != nil {
		return err
	}
	if image.ID != "" && next.container.Label(docker.ComposeImage) != "" {
		labels[docker.ComposeImage] = image.ID
		if project.ComparesManifests() {
			labels[docker.ComposeImage] = image.Content
		}
	}
	if !next.relies {
		return nil
	}
	labels[docker.ComposeFiles], labels[docker.ComposeHash] = strings.Join(project.Files, ","), "outdated"
	if next.current {
		hash, _ := next.hash(ctx) // without it, "compose up" recreates the containers once
		labels[docker.ComposeHash] = cmp.Or(hash, "outdated")
	}
	return ctx.Err()
}
