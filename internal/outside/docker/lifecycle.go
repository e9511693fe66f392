package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/api/types/versions"
)

// Clone creates a changed copy of c without starting it. A repeat finds the copy and completes it.
func (c Container) Clone(ctx context.Context, change Change) (Container, error) {
	e := c.Engine
	if change.Model == nil {
		own, err := c.Model(ctx)
		if err != nil {
			return Container{}, err
		}
		change.Model = &own
	}
	b := c.blueprint(*change.Model, change)
	if err := c.adapt(ctx, &b); err != nil {
		return Container{}, err
	}
	// Before API 1.44 a container is created on one network and joins the others afterwards.
	first := &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{}}
	if len(b.networks) > 0 && !b.host.NetworkMode.IsDefault() {
		b.host.NetworkMode = container.NetworkMode(b.networks[0].network)
		first.EndpointsConfig[b.networks[0].network] = b.networks[0].settings
	}
	if _, err := e.api.ContainerCreate(ctx, &b.config, &b.host, first, nil, change.Name); err != nil && !cerrdefs.IsConflict(err) {
		return Container{}, e.explain("creating container "+change.Name, err)
	}
	clone, err := e.Inspect(ctx, change.Name)
	if cerrdefs.IsNotFound(err) {
		return Container{}, fmt.Errorf("container %s is still being created", change.Name)
	} else if err != nil {
		return Container{}, err
	}
	if clone.Label(LabelRelease) != change.Release {
		return Container{}, fmt.Errorf("%w: the name %s belongs to a container that this release did not make", cerrdefs.ErrPermissionDenied, change.Name)
	}
	if clone.ImageID() != change.Image.ID {
		return Container{}, errors.Join(fmt.Errorf("%s moved to other content while %s was created", change.Image.Reference, change.Name), clone.Remove(ctx))
	}
	for _, a := range b.networks {
		if _, joined := clone.info.NetworkSettings.Networks[a.network]; !joined {
			if err := e.api.NetworkConnect(ctx, a.network, clone.ID(), a.settings); err != nil {
				return Container{}, e.explain(fmt.Sprintf("connecting %s to network %s", change.Name, a.network), err)
			}
		}
	}
	if clone.Started() {
		return clone, nil
	}
	return clone, clone.writeFiles(ctx, change.Model.Files)
}

// adapt rewrites what the engine reports of a container, but would not accept for a new one.
func (c Container) adapt(ctx context.Context, b *blueprint) error {
	if versions.LessThan(c.Engine.api.ClientVersion(), "1.44") {
		for _, a := range b.networks {
			a.settings.MacAddress = "" // a chosen one is in the container's configuration
		}
	}
	// The container that lent its volumes may have been replaced since. The volumes themselves remain.
	for _, from := range b.host.VolumesFrom {
		lender, _, _ := strings.Cut(from, ":")
		if _, err := c.Engine.Inspect(ctx, lender); cerrdefs.IsNotFound(err) {
			c.mountDirectly(b)
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c Container) mountDirectly(b *blueprint) {
	b.host.VolumesFrom, b.host.Mounts = nil, slices.Clone(b.host.Mounts)
	for _, m := range c.info.Mounts {
		if !bindsTo(b.host, m.Destination) && mountAt(b.host, m.Destination) < 0 && m.Type != mount.TypeTmpfs {
			b.host.Mounts = append(b.host.Mounts, mountOf(m))
		}
	}
}

// Start runs the container, and then its post_start hooks. One that is running is not restarted.
func (c Container) Start(ctx context.Context) error {
	err := c.Engine.changes.do(ctx, longestTurn, func() error {
		return c.Engine.api.ContainerStart(ctx, c.ID(), container.StartOptions{})
	})
	if err != nil {
		return c.Engine.explain("starting container "+c.Name(), err)
	}
	return c.runHooks(ctx, "post_start", c.Extras().PostStart)
}

// Stop runs the container's pre_stop hooks, signals it, and kills it after its own stop timeout.
func (c Container) Stop(ctx context.Context) error {
	if c.Running() {
		hooks, cancel := context.WithTimeout(ctx, preStopTimeout)
		_ = c.runHooks(hooks, "pre_stop", c.Extras().PreStop) // the container has to go either way
		cancel()
	}
	return c.Engine.explain("stopping container "+c.Name(), c.Engine.changes.do(ctx, stopTurn, func() error {
		return ignoreMissing(c.Engine.api.ContainerStop(ctx, c.ID(), container.StopOptions{}))
	}))
}

// Retire frees the container's name for a replacement.
func (c Container) Retire(ctx context.Context, releaseID string) error {
	if c.Retired() {
		return nil
	}
	name := c.Name() + retiredMark + releaseID
	err := c.Engine.api.ContainerRename(ctx, c.ID(), name)
	if !cerrdefs.IsNotFound(err) {
		return c.Engine.explain("renaming container "+c.Name(), err)
	}
	// Some engines cannot rename a container between a crash and its restart, and say that its sandbox is not found.
	if err := c.Stop(ctx); err != nil {
		return err
	}
	return c.rename(ctx, name)
}

// Reinstate gives a retired container its name back.
func (c Container) Reinstate(ctx context.Context) error { return c.rename(ctx, c.OwnName()) }

func (c Container) rename(ctx context.Context, name string) error {
	return c.Engine.explain("renaming container "+c.Name(), ignoreMissing(c.Engine.api.ContainerRename(ctx, c.ID(), name)))
}

// Remove deletes the container and keeps its volumes.
func (c Container) Remove(ctx context.Context) error { return c.remove(ctx, false) }

// Discard deletes a canary, with the anonymous volumes that were made for it.
func (c Container) Discard(ctx context.Context) error { return c.remove(ctx, true) }

func (c Container) remove(ctx context.Context, volumes bool) error {
	for {
		err := c.Engine.api.ContainerRemove(ctx, c.ID(), container.RemoveOptions{Force: true, RemoveVolumes: volumes})
		if !cerrdefs.IsConflict(err) {
			return c.Engine.explain("removing container "+c.Name(), ignoreMissing(err))
		}
		time.Sleep(50 * time.Millisecond) // a removal is under way; the next call ends with ctx
	}
}
