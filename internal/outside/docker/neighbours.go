package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/network"
)

// Dependants says which running containers would break if one of the given ones were replaced, and why.
func (e *Engine) Dependants(ctx context.Context, replaced []Container) (reasons []string, err error) {
	running, err := e.summaries(ctx, []filters.KeyValuePair{filters.Arg("status", container.StateRunning)})
	if err != nil {
		return nil, err
	}
	known, now := e.ties.Load(), map[string]ties{}
	for _, summary := range running {
		t, found := ties{}, false
		if known != nil {
			t, found = (*known)[summary.ID]
		}
		if !found {
			other, err := e.Inspect(ctx, summary.ID)
			if cerrdefs.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			host := other.info.HostConfig
			t = ties{other.Name(), host.NetworkMode, host.PidMode, host.IpcMode, host.Links}
		}
		now[summary.ID] = t
		for _, c := range replaced {
			if tie := t.to(c); tie != "" {
				reasons = append(reasons, fmt.Sprintf("%s %s %s", t.name, tie, c.Name()))
			}
		}
	}
	e.ties.Store(&now)
	return reasons, nil
}

// ties is what a container may have of others. It is fixed at creation, so each container is inspected once.
type ties struct {
	name    string
	network container.NetworkMode
	pid     container.PidMode
	ipc     container.IpcMode
	links   []string
}

// to names a tie that a container's replacement cannot take over, or returns "".
func (t ties) to(c Container) string {
	is := func(ref string) bool {
		return strings.TrimPrefix(ref, "/") == c.Name() || len(ref) >= 12 && strings.HasPrefix(c.ID(), ref)
	}
	linked := slices.ContainsFunc(t.links, func(link string) bool { return strings.HasPrefix(link, "/"+c.Name()+":") })
	switch {
	case is(t.network.ConnectedContainer()):
		return "shares the network (network_mode) of"
	case is(t.pid.Container()):
		return "shares the processes (pid) of"
	case is(t.ipc.Container()):
		return "shares the memory (ipc) of"
	case linked && (t.network.IsDefault() || t.network.IsBridge()):
		return "has a link on the default bridge to"
	}
	return ""
}

// Neighbour is what a listing says of a container.
type Neighbour struct {
	ID, Image, ImageID string
	Labels             map[string]string
}

// ComposeContainers lists the containers that Compose counts as replicas, in every project.
func (e *Engine) ComposeContainers(ctx context.Context) (found []Neighbour, err error) {
	summaries, err := e.summaries(ctx, []filters.KeyValuePair{filters.Arg("label", ComposeHash)})
	for _, s := range slices.DeleteFunc(summaries, func(s container.Summary) bool { return s.Labels[composeOneOff] == "True" }) {
		found = append(found, Neighbour{s.ID, s.Image, s.ImageID, s.Labels})
	}
	return found, err
}

// FinishDown removes those of the networks that Compose made for a project which now has no containers.
// compose down cannot remove a network while a canary is on it.
func (e *Engine) FinishDown(ctx context.Context, project string, networks []string) error {
	ofProject := filters.Arg("label", ComposeProject+"="+project)
	left, err := e.summaries(ctx, []filters.KeyValuePair{ofProject, filters.Arg("label", ComposeHash)})
	if err != nil || len(left) > 0 {
		return err
	}
	made, err := e.api.NetworkList(ctx, network.ListOptions{Filters: filters.NewArgs(ofProject)})
	for _, n := range made {
		if !slices.Contains(networks, n.Name) {
			continue
		}
		inUse := func(err error) bool { return cerrdefs.IsPermissionDenied(err) || cerrdefs.IsConflict(err) }
		if err := e.api.NetworkRemove(ctx, n.ID); ignoreMissing(err) != nil && !inUse(err) {
			return e.explain("removing network "+n.Name, err)
		}
	}
	return e.explain("listing networks", err)
}

// HasNetwork reports whether the engine has a network of that name.
func (e *Engine) HasNetwork(ctx context.Context, name string) bool {
	_, err := e.api.NetworkInspect(ctx, name, network.InspectOptions{})
	return err == nil
}

// HasVolume reports whether the engine has a volume of that name.
func (e *Engine) HasVolume(ctx context.Context, name string) bool {
	_, err := e.api.VolumeInspect(ctx, name)
	return err == nil
}
