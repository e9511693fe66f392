package config

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
)

// LocalHost names the engine that DOCKER_HOST or the current Docker context points to.
const LocalHost = "local"

// DockerHost is one Docker engine.
type DockerHost struct {
	// URL is unix://, tcp:// or ssh://.
	URL string    `koanf:"url"`
	TLS ClientTLS `koanf:"tls"`
	// PublishIP is the host's address on which containers publish their port for the gateways.
	PublishIP string `koanf:"publish_ip"`
	Region    string `koanf:"region"`
}

func (h DockerHost) validate() error {
	if u, err := url.Parse(h.URL); h.URL != "" && (err != nil || !slices.Contains([]string{"unix", "tcp", "ssh"}, u.Scheme)) {
		return fmt.Errorf("url %q must start with unix://, tcp:// or ssh://", h.URL)
	}
	return under("tls", h.TLS.Client.Validate())
}

// Engines returns the named Docker hosts, or just the local one if none is named.
func (c *Config) Engines() map[string]DockerHost {
	if len(c.DockerHosts) == 0 {
		return map[string]DockerHost{LocalHost: {}}
	}
	return c.DockerHosts
}

// HostsOf lists the Docker hosts that run a service, in the order of promotion.
func (c *Config) HostsOf(s Service) []string {
	if len(s.DockerHosts) > 0 {
		return s.DockerHosts
	}
	return slices.Sorted(maps.Keys(c.Engines()))
}
