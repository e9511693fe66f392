package config

import (
	"fmt"
	"reflect"
	"slices"
)

// Reloaded returns what sluiced runs with after reading its file again. It keeps the settings that only a
// restart can change, and names the keys among those that the file has changed.
func (c *Config) Reloaded(file *Config) (next *Config, unapplied []string, err error) {
	next = new(*file)
	keep(&unapplied, "data_dir", &next.DataDir, c.DataDir)
	keep(&unapplied, "api.listen", &next.API.Listen, c.API.Listen)
	keep(&unapplied, "api.tls", &next.API.TLS, c.API.TLS)
	keep(&unapplied, "gateways", &next.Gateways, c.Gateways)
	keep(&unapplied, "temporal", &next.Temporal, c.Temporal)
	keep(&unapplied, "ledger.postgres", &next.Ledger.Postgres, c.Ledger.Postgres)
	keep(&unapplied, "docker_hosts", &next.DockerHosts, c.DockerHosts)
	keep(&unapplied, "prometheus", &next.Prometheus, c.Prometheus)
	if err := next.Validate(); err != nil {
		return nil, nil, fmt.Errorf("the changes to %q need a restart, and without them: %w", unapplied, err)
	}
	return next, unapplied, nil
}

func keep[T any](changed *[]string, key string, field *T, running T) {
	if !reflect.DeepEqual(*field, running) {
		*changed = append(*changed, key)
	}
	*field = running
}

// SameBaseline reports whether two services name any of the same containers.
func (c *Config) SameBaseline(a, b Service) bool {
	return slices.ContainsFunc(c.baselinesOf(a), func(baseline hosted) bool { return slices.Contains(c.baselinesOf(b), baseline) })
}

// hosted is a container, or a Compose project and service, on one Docker host.
type hosted struct{ host, name string }

func (c *Config) baselinesOf(s Service) (all []hosted) {
	names := s.Containers
	if s.Compose.Service != "" {
		names = []string{s.Compose.Project + "/" + s.Compose.Service}
	}
	for _, host := range c.HostsOf(s) {
		for _, name := range names {
			all = append(all, hosted{host, name})
		}
	}
	return all
}
