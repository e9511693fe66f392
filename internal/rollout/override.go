package rollout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"sluice/internal/ledger"
	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/roster"
)

// overriding lets services of one project, which share a file, take turns.
var overriding sync.Mutex

// pinFile returns the override file that a service may use, or "".
func (c composed) pinFile(ctx context.Context, p roster.Pool) (string, error) {
	if p.Service.Compose.PinFile != "" { // the project is run with -f, so Compose looks for no override file
		return "", nil
	}
	all, err := c.engine().ComposeContainers(ctx)
	if slices.ContainsFunc(all, func(n docker.Neighbour) bool {
		return n.Labels[docker.ComposeDirectory] == c.project.Directory && n.Labels[docker.ComposeProject] != c.project.Name
	}) {
		return "", err
	}
	return c.project.PinFile(), err
}

// override puts into the override file what the owner's files lack, as far as an edit of it would be noticed.
func (next *pinning) override(ctx context.Context, p roster.Pool, hidden docker.Image) error {
	file, err := next.pinFile(ctx, p)
	if err != nil {
		return err
	}
	written, unread := next.written()
	if file == "" || unread != nil || !next.relies {
		return next.dropFile()
	}
	pin := &next.pin
	pin.File, pin.Written = file, map[string]string{}
	keys := slices.Collect(maps.Keys(pin.Env))
	// A pin would hide from "compose pull" a tag that moves.
	if pin.Hidden != "" && !moving(pin.Ref, "") {
		keys = append(keys, compose.ImageKey)
	}
	for _, key := range keys {
		if text, ok := written.Literal(key); ok {
			pin.Written[key] = text
		}
	}
	if _, ok := pin.Written[compose.ImageKey]; ok {
		if err := next.choosePinned(ctx, hidden); err != nil {
			return err
		}
	}
	if len(pin.Written) == 0 || !next.tryFile(ctx) {
		return next.dropFile()
	}
	return nil
}

// choosePinned picks a reference that goes on meaning the version, and that "compose pull" can cope with.
func (next *pinning) choosePinned(ctx context.Context, hidden docker.Image) error {
	v, pin := next.version, &next.pin
	own, err := named(ctx, next.engine(), v.Image)
	if err != nil {
		return err
	}
	pin.Pinned, pin.Local = docker.Pinned(v), v.Digest == ""
	if own.ID == v.ImageID && !moving(v.Image, "") {
		pin.Pinned = v.Image
	}
	if next.formerPin != "" {
		pin.Pinned = next.formerPin
	}
	if !pin.Local || !next.project.Legacy() {
		return nil
	}
	// Compose 1 ignores pull_policy, so it would fail to pull a project that it could pull before.
	digest, err := next.engine().RegistryDigest(ctx, hidden)
	if digest != "" || hidden.ID == "" {
		pin.Pinned = ""
		delete(pin.Written, compose.ImageKey)
	}
	return err
}

// tryFile writes the pin, and reports whether it can stay. Compose 1 reorders lists when it merges files, and
// then recreates every service whose lists have moved.
func (next *pinning) tryFile(ctx context.Context) bool {
	if !next.project.Legacy() || compose.IsPinFile(next.pin.File) {
		return writePin(next.pin) == nil
	}
	others := func(project compose.Project) ([]string, error) {
		hashes, err := project.Hashes(ctx)
		lines := slices.Sorted(strings.Lines(hashes))
		return slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, next.service+" ") }), err
	}
	before, err := others(next.project)
	if err != nil || writePin(next.pin) != nil {
		return false
	}
	after, err := others(next.project.With(next.pin.File))
	return err == nil && slices.Equal(before, after)
}

// dropFile takes the service out of the override file.
func (c *composed) dropFile() error {
	c.pin.Written = nil
	err := writePin(c.pin)
	c.pin.Pinned = ""
	if !c.pin.KeepFile {
		c.pin.File = ""
	}
	return err
}

// standing returns the part of a pin whose settings the owner has not changed since.
func standing(pin ledger.Pin, services map[string]compose.Written) (lines compose.Pin) {
	written, defined := services[pin.Service]
	lines.Env = map[string]string{}
	for key, was := range pin.Written {
		value, released := pin.Env[key]
		switch text, ok := written.Literal(key); {
		case !defined || !ok || text != was:
		case key == compose.ImageKey && pin.Hidden != "":
			lines.Image = pin.Pinned
		case released:
			lines.Env[key] = value
		}
	}
	if lines.Image != "" && pin.Local {
		lines.PullPolicy = "never"
	}
	return lines
}

// writePin brings the override file into line with a pin and with the owner's files as they are now.
func writePin(pin ledger.Pin) error {
	if pin.File == "" {
		return nil
	}
	overriding.Lock()
	defer overriding.Unlock()
	project := compose.Project{Files: pin.Files}
	services, err := project.Read()
	if err != nil && len(pin.Written) > 0 {
		return nil // Compose cannot read them either, and they are read again when they change
	}
	lines, keep := standing(pin, services), pin.KeepFile
	if slices.ContainsFunc(project.Overrides(), func(path string) bool { return path != pin.File }) {
		lines, keep = compose.Pin{}, false // Compose reads only one, and that must be the owner's
	}
	err = compose.WritePin(pin.File, pin.Service, lines, keep)
	if errors.Is(err, compose.ErrOwnersFile) {
		_, _, err = compose.Lift(pin.File, pin.Service, []string{pin.Pinned}, pin.Env)
	}
	if errors.Is(err, fs.ErrNotExist) { // the project's folder has gone
		return nil
	}
	return err
}
