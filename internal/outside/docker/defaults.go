package docker

import (
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
)

// ExplicitEnv returns the variables that were set on the container, rather than by its image.
func (c Container) ExplicitEnv(image Image) map[string]string {
	env, defaults, explicit := c.Env(), image.Env(), strings.Split(c.Label(labelExplicit), ",")
	maps.DeleteFunc(env, func(name, value string) bool {
		inherited, ok := defaults[name]
		return ok && inherited == value && !slices.Contains(explicit, name)
	})
	return env
}

// ownConfig is the container's configuration without variables, and without the image's defaults,
// which would mask those of a new image.
func (c Container) ownConfig(image Image) container.Config {
	own, defaults := *c.info.Config, image.config
	own.Env = nil
	own.Hostname = unless(own.Hostname, c.ID()[:12])
	own.User = unless(own.User, defaults.User)
	own.WorkingDir = unless(own.WorkingDir, defaults.WorkingDir)
	own.StopSignal = unless(own.StopSignal, defaults.StopSignal)
	// Setting an entrypoint suppresses the image's command, so the command is a default only if both are.
	if slices.Equal(own.Entrypoint, defaults.Entrypoint) {
		own.Entrypoint = nil
		if slices.Equal(own.Cmd, defaults.Cmd) {
			own.Cmd = nil
		}
	} else if len(own.Entrypoint) == 0 {
		own.Entrypoint = []string{""} // how an entrypoint is cleared
	}

	own.Labels = map[string]string{}
	for name, value := range c.info.Config.Labels {
		if inherited, ok := defaults.Labels[name]; !ok || inherited != value {
			own.Labels[name] = value
		}
	}
	own.Volumes = maps.Clone(own.Volumes)
	maps.DeleteFunc(own.Volumes, func(path string, _ struct{}) bool { return declares(defaults.Volumes, path) })
	own.ExposedPorts = nat.PortSet{}
	for port := range c.info.Config.ExposedPorts {
		if !declares(defaults.ExposedPorts, string(port)) || len(c.info.HostConfig.PortBindings[port]) > 0 {
			own.ExposedPorts[port] = struct{}{}
		}
	}

	if own.Healthcheck != nil && defaults.Healthcheck != nil {
		h, d := *own.Healthcheck, defaults.Healthcheck
		if slices.Equal(h.Test, d.Test) {
			h.Test = nil
		}
		h.Interval, h.Timeout, h.Retries = unless(h.Interval, d.Interval), unless(h.Timeout, d.Timeout), unless(h.Retries, d.Retries)
		h.StartPeriod, h.StartInterval = unless(h.StartPeriod, d.StartPeriod), unless(h.StartInterval, d.StartInterval)
		own.Healthcheck = &h
	}
	return own
}

// unless returns the value, or the zero value if it is just the default.
func unless[T comparable](value, inherited T) (own T) {
	if value != inherited {
		own = value
	}
	return own
}
