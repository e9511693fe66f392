package docker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"sluice/internal/config"
)

// Labels on the containers that Sluice makes.
const (
	LabelService = "sluice.service"
	LabelRelease = "sluice.release"
	LabelVersion = "sluice.version"
	LabelRole    = "sluice.role"
	// labelExplicit lists the variables that the owner set, which would otherwise be taken for an
	// image's defaults once an image happened to share their values.
	labelExplicit = "sluice.explicit-env"
	labelExtras   = "sluice.compose-extras"
	// LabelSettings is the version's Settings.
	LabelSettings = "sluice.settings"
)

// Labels that Compose puts on its containers.
const (
	composePrefix    = "com.docker.compose."
	ComposeProject   = composePrefix + "project"
	ComposeService   = composePrefix + "service"
	ComposeHash      = composePrefix + "config-hash"
	ComposeFiles     = composePrefix + "project.config_files"
	ComposeDirectory = composePrefix + "project.working_dir"
	ComposeEnvFile   = composePrefix + "project.environment_file"
	ComposeImage     = composePrefix + "image"
	ComposeVersion   = composePrefix + "version"
	composeNumber    = composePrefix + "container-number"
	composeOneOff    = composePrefix + "oneoff"
)

// Role is what Sluice made a container for.
type Role string

// The roles.
const (
	Canary      Role = "canary"
	Control     Role = "control"
	Replacement Role = "replacement"
	check       Role = "check"
)

// retiredMark, and a release's ID, follow the name of a container that awaits its replacement.
const retiredMark = "-sluice-retired-"

// Container is what an engine reported about one container. It holds the container's environment, so
// it never goes into a log or a workflow's history.
type Container struct {
	Engine *Engine
	info   container.InspectResponse
}

// ID is Docker's ID.
func (c Container) ID() string { return c.info.ID }

// Name is the container's present name.
func (c Container) Name() string { return strings.TrimPrefix(c.info.Name, "/") }

// OwnName is the name that the container had before it was retired.
func (c Container) OwnName() string { return ownName(c.info.Name) }

func ownName(name string) string {
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "/"), retiredMark)
	return name
}

// Retired reports whether the container has given up its name to a replacement.
func (c Container) Retired() bool { return c.Name() != c.OwnName() }

// InstanceID is the container's name on the gateways.
func (c Container) InstanceID() string { return c.Name() + c.Engine.InstanceSuffix() }

// InstanceSuffix tells apart equal names on different hosts.
func (e *Engine) InstanceSuffix() string {
	if e.Name == config.LocalHost {
		return ""
	}
	return "@" + e.Name
}

// Incarnation changes each time the container starts.
func (c Container) Incarnation() string {
	return fmt.Sprintf("%.12s@%s", c.ID(), c.info.State.StartedAt)
}

// Label returns a label's value.
func (c Container) Label(name string) string { return c.info.Config.Labels[name] }

// Role is empty for a container that Sluice did not make.
func (c Container) Role() Role { return Role(c.Label(LabelRole)) }

// Composed reports whether Compose counts the container as a replica of one of its services.
func (c Container) Composed() bool {
	return c.Label(ComposeHash) != "" && c.Label(composeOneOff) != "True"
}

// Image is the reference that the container was made from, which may since have moved.
func (c Container) Image() string { return c.info.Config.Image }

// ImageID is the content that the container runs.
func (c Container) ImageID() string { return c.info.Image }

// Env returns all of the container's variables.
func (c Container) Env() map[string]string { return envMap(c.info.Config.Env) }

// Running reports whether the container's process can serve.
func (c Container) Running() bool {
	return c.info.State.Running && !c.info.State.Restarting && !c.info.State.Paused
}

// Started reports whether the container has ever run.
func (c Container) Started() bool { return c.info.State.Status != container.StateCreated }

// Stopped reports whether the container has no process, and is not about to get one.
func (c Container) Stopped() bool { return !c.info.State.Running }

// Ready is when the container started or, if it has a health check, when that is first known to have passed.
func (c Container) Ready() time.Time {
	ready, _ := time.Parse(time.RFC3339Nano, c.info.State.StartedAt) // the zero time will do
	if health := c.info.State.Health; health != nil {
		for _, check := range health.Log {
			if check.ExitCode == 0 {
				return check.End
			}
		}
	}
	return ready
}

// Health is the verdict of Docker's health check: starting, healthy, unhealthy, or "" with no check.
func (c Container) Health() string {
	if h := c.info.State.Health; h != nil && h.Status != container.NoHealthcheck {
		return h.Status
	}
	return ""
}

// Fit reports whether the container runs and Docker's health check, if any, passes.
func (c Container) Fit() bool {
	return c.Running() && (c.Health() == "" || c.Health() == container.Healthy)
}

// Unhealthy reports whether Docker's health check has given up on a running container.
func (c Container) Unhealthy() bool { return c.Running() && c.Health() == container.Unhealthy }

// Death says how the container's process has ended since it was first started, or returns "".
func (c Container) Death() string {
	switch state := c.info.State; {
	case state.OOMKilled:
		return "was killed for lack of memory"
	case c.Started() && !state.Running || state.Restarting:
		return fmt.Sprintf("exited with status %d", state.ExitCode)
	case c.info.RestartCount > 0:
		return "exited and was restarted"
	}
	return ""
}

// WritableMounts lists the paths in the container whose writes outlive it.
func (c Container) WritableMounts() (paths []string) {
	for _, m := range c.info.Mounts {
		if m.RW && m.Type != mount.TypeTmpfs {
			paths = append(paths, m.Destination)
		}
	}
	slices.Sort(paths)
	return paths
}

// SharesNetworkStack reports whether the container lacks ports of its own, so that a clone would collide with it.
func (c Container) SharesNetworkStack() bool {
	mode := c.info.HostConfig.NetworkMode
	return mode.IsHost() || mode.IsContainer() || mode.IsNone()
}

// Shared returns the containers whose volumes it has, and its IPC and PID modes, which may name others.
func (c Container) Shared() (volumesFrom []string, ipc, pid string) {
	host := c.info.HostConfig
	return host.VolumesFrom, string(host.IpcMode), string(host.PidMode)
}

// Networks lists the container's networks, the primary one first.
func (c Container) Networks() []string {
	networks := c.info.NetworkSettings.Networks
	names := slices.Sorted(maps.Keys(networks))
	mode := c.info.HostConfig.NetworkMode.NetworkName()
	if i := slices.IndexFunc(names, func(name string) bool { return name == mode || networks[name].NetworkID == mode }); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

func envMap(pairs []string) map[string]string {
	env := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		// A name with no value is how Docker unsets a variable.
		if name, value, set := strings.Cut(pair, "="); set {
			env[name] = value
		}
	}
	return env
}

// StartFailed reports whether the engine has tried to run the container and could not.
func (c Container) StartFailed() bool { return !c.info.State.Running && c.info.State.Error != "" }

// HealthCommand is the command line of Docker's health check, or "".
func (c Container) HealthCommand() string {
	if check := c.info.Config.Healthcheck; check != nil {
		return strings.Join(check.Test, " ")
	}
	return ""
}
