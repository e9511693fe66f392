package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sluice/internal/ledger"
	"sluice/internal/outside/compose"
	"sluice/internal/outside/docker"
	"sluice/internal/roster"
)

// composed is one Compose service on one host: the service itself, or one of its workers.
type composed struct {
	// container stands for all of its replicas.
	container docker.Container
	service   string
	// project has only the owner's files.
	project compose.Project
	pin     ledger.Pin
}

func composedOf(c docker.Container, pins []ledger.Pin) composed {
	directory := c.Label(docker.ComposeDirectory)
	project := compose.Project{
		Name: c.Label(docker.ComposeProject), Directory: directory, Version: c.Label(docker.ComposeVersion),
		Variables: c.Engine.Variables(),
		Files:     compose.Paths(directory, c.Label(docker.ComposeFiles)), EnvFiles: compose.Paths(directory, c.Label(docker.ComposeEnvFile)),
	}
	found := composed{container: c, service: c.Label(docker.ComposeService), project: project.Owners()}
	if at := slices.IndexFunc(pins, func(pin ledger.Pin) bool { return roster.Covers(pin, c) }); at >= 0 {
		found.pin = pins[at]
	}
	found.pin.Host, found.pin.Project, found.pin.Service = c.Engine.Name, project.Name, found.service
	found.pin.Directory, found.pin.Files = directory, found.project.Files
	return found
}

// followers are the containers that run a service's version.
func followers(p roster.Pool) []docker.Container { return slices.Concat(p.Own, p.Workers) }

// composedIn lists the Compose services of a pool, its own first.
func (s Systems) composedIn(ctx context.Context, p roster.Pool) (all []composed, err error) {
	pins, err := s.Ledger.Pins(ctx, p.Name)
	for _, c := range followers(p) {
		if c.Composed() && !slices.ContainsFunc(all, func(known composed) bool { return roster.Covers(known.pin, c) }) {
			all = append(all, composedOf(c, pins))
		}
	}
	return all, err
}

func (s Systems) savePin(ctx context.Context, service string, pin ledger.Pin) error {
	pins, err := s.Ledger.Pins(ctx, service)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(pins, func(other ledger.Pin) bool { return keyOf(other) == keyOf(pin) })
	return s.Ledger.SetPins(ctx, service, append(others, pin))
}

func keyOf(pin ledger.Pin) string { return pin.Host + "/" + pin.Project + "/" + pin.Service }

// turns keeps a release and the upkeep from changing one service's containers or tags at once.
var turns sync.Map

func takeTurn(service string) (end func()) {
	stored, _ := turns.LoadOrStore(service, &sync.Mutex{})
	turn := stored.(*sync.Mutex)
	turn.Lock()
	return turn.Unlock
}

// holdPins is taken, after the service's turn, while its pins and its override file may disagree. It is apart from
// the turn so that a pin can yield to an edit without waiting for Docker.
func holdPins(service string) (end func()) { return takeTurn(service + " pins") }

func (c composed) engine() *docker.Engine { return c.container.Engine }

// written reads the service from the owner's files.
func (c composed) written() (compose.Written, error) {
	if !c.engine().Local() {
		return compose.Written{}, errors.New("its files are on host " + c.engine().Name)
	}
	services, err := c.project.Read()
	w, found := services[c.service]
	w.Extends = w.Extends || !found // it comes from an included file
	return w, err
}

// resolve asks Compose about the service.
func (c composed) resolve(ctx context.Context) (compose.Resolved, error) {
	if _, err := c.written(); err != nil {
		return compose.Resolved{}, err
	}
	return c.project.Resolve(ctx, c.service)
}

// lastRef is the image that the files named when the containers were made.
func (c composed) lastRef() string {
	if c.container.Role() == "" && c.container.Image() != c.pin.Pinned {
		return c.container.Image()
	}
	return cmp.Or(c.pin.Ref, c.container.Image())
}

// ref is the image that the files name now, as far as sluiced can tell. The error says why Compose cannot be relied on.
func (c composed) ref(ctx context.Context, released string) (string, compose.Resolved, error) {
	w, _ := c.written() // resolve reports it
	r, err := c.resolve(ctx)
	interpolated := strings.Contains(w.Image, "$")
	switch {
	case err != nil && w.Image != "" && !interpolated:
		return w.Image, r, err
	case err != nil:
		return c.lastRef(), r, err
	case interpolated && !docker.SameReference(r.Image, c.lastRef()) && !docker.SameReference(r.Image, released):
		// The owner's shell may set the variable, and sluiced cannot see that.
		err := fmt.Errorf("for sluiced its image comes out as %s, and its containers were made from %s", r.Image, c.lastRef())
		return c.lastRef(), r, err
	}
	return r.Image, r, nil
}

// described is a container with what only Compose knows of it: its extras, and which variables the owner set.
func described(c docker.Container, r compose.Resolved) docker.Container {
	hooks := func(from []compose.Hook) (to []docker.Hook) {
		for _, h := range from {
			to = append(to, docker.Hook{
				Command: h.Command, User: h.User, Privileged: h.Privileged, WorkingDir: h.WorkingDir, Env: h.Environment.Pairs(),
			})
		}
		return to
	}
	extras := docker.Extras{PostStart: hooks(r.PostStart), PreStop: hooks(r.PreStop)}
	for _, copied := range r.Copies {
		extras.Paths = append(extras.Paths, copied.Path)
	}
	return c.WithExplicit(r.Env.Pairs()).WithExtras(extras)
}

// resolutions holds each Compose service's last resolution, so that a release asks once for all of its clones.
var resolutions sync.Map

type resolution struct {
	release string
	compose.Resolved
}

// describe completes a container that Compose made. One that Sluice made has it all in its labels.
func describe(ctx context.Context, releaseID string, c docker.Container) (docker.Container, error) {
	if !c.Composed() || c.Role() != "" {
		return c, nil
	}
	service := composedOf(c, nil)
	if known, ok := resolutions.Load(keyOf(service.pin)); ok && known.(resolution).release == releaseID {
		return described(c, known.(resolution).Resolved), nil
	}
	r, err := service.resolve(ctx)
	if err != nil { // preflight has refused a service that is known to need more than its secrets
		secrets, err := c.CopiedSecrets(ctx)
		return c.WithExtras(docker.Extras{Paths: secrets}), cmp.Or(ctx.Err(), err)
	}
	resolutions.Store(keyOf(service.pin), resolution{releaseID, r})
	return described(c, r), nil
}
