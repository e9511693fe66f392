package onboard

import (
	"net"
	"path/filepath"
	"slices"
	"strings"

	"sluice/internal/config"
)

// This file holds what the templates ask of a proposal.

// Releasable lists the services that the gateway will front.
func (p *Proposal) Releasable() []Service {
	return slices.DeleteFunc(slices.Clone(p.Services), func(s Service) bool { return !s.Releasable() })
}

// Proxied lists those that a proxy in a container leads to.
func (p *Proposal) Proxied() []Service {
	return slices.DeleteFunc(p.Releasable(), func(s Service) bool { return len(s.Upstreams) == 0 })
}

// Undecided lists those whose releases are refused until the owner says whether their mounts can be shared.
func (p *Proposal) Undecided() []Service {
	return slices.DeleteFunc(p.Releasable(), func(s Service) bool { return len(s.Mounts) == 0 })
}

// Networks lists the Compose networks that a gateway in the project must join, by their keys in its file.
func (p *Proposal) Networks() (keys []string) {
	for _, s := range p.Releasable() {
		for _, network := range s.Networks {
			keys = append(keys, strings.TrimPrefix(network, s.Project+"_"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// TrustedProxies are the peers whose forwarding headers the gateway should believe.
//
// In Compose, both a proxy's address and that from which a published port's clients appear are private, and change
// when the network is made again. They can be trusted as a whole only if no port of the gateway is open to the world.
func (p *Proposal) TrustedProxies() []string {
	if !p.InCompose {
		return []string{"127.0.0.1", "::1"}
	}
	for _, s := range p.Releasable() {
		if s.Published != "" && !net.ParseIP(s.publishedHost()).IsLoopback() {
			return nil
		}
	}
	return []string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"}
}

// Compose is the command that runs the services' project.
func (p *Proposal) Compose() string {
	if slices.ContainsFunc(p.Services, func(s Service) bool { return s.facts.OldCompose }) {
		return "docker-compose"
	}
	return "docker compose"
}

// GatewayDirectory holds GatewayProgram.
func (p *Proposal) GatewayDirectory() string { return filepath.Dir(p.GatewayProgram) }

// ShareLine is the number of the line in the configuration that lets two versions share a service's mounts.
func (p *Proposal) ShareLine(s Service) (int, error) {
	file, err := p.Config()
	above, entry, _ := strings.Cut(string(file), "\n  \""+s.Name+"\":\n")
	entry, _, _ = strings.Cut(entry, "# share_mounts")
	return strings.Count(above+entry, "\n") + 3, err
}

// OwnListener reports whether the configuration must declare a listener for the service.
func (s Service) OwnListener() bool {
	return s.Listener != config.PublicListener && s.Listener != internalListener
}

// Alias is the name under which other containers reach the service through a gateway in Compose.
func (s Service) Alias() string { return s.Name + ".sluice" }
