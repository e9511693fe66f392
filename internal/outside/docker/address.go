package docker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"

	"sluice/internal/config"
)

const loopback = "127.0.0.1"

// AddressMode returns the service's own setting, or the way of reaching containers that works on this engine.
func (e *Engine) AddressMode(ctx context.Context, s config.Service) (config.Address, error) {
	if s.Address != "" {
		return s.Address, nil
	}
	if known := e.address.Load(); known != nil {
		return *known, nil
	}
	info, err := e.api.Info(ctx)
	if err != nil {
		return "", e.explain("reading the engine's settings", err)
	}
	mode := config.ByIP
	hostname, _ := os.Hostname()
	switch self, err := e.Inspect(ctx, hostname); {
	case e.Host.PublishIP != "":
		mode = config.ByPublished
	case err == nil && self.info.Config.Hostname == hostname && hostname != info.Name: // sluiced is one of the engine's containers
		mode = config.ByName
	case strings.Contains(info.OperatingSystem, "Docker Desktop") || slices.Contains(info.SecurityOptions, "name=rootless"):
		mode = config.ByPublished
	}
	e.address.Store(&mode)
	return mode, nil
}

// Address is where a gateway reaches a running container.
type Address struct {
	URL string
	// Borrowed is set if another container may get the address once this one stops.
	Borrowed bool
	// Subnet is that of the container's network, if URL holds its address there.
	Subnet netip.Prefix
}

// Address works out where a gateway reaches the service's port.
func (c Container) Address(s config.Service, mode config.Address) (Address, error) {
	at := func(host, port string, borrowed bool) (Address, error) {
		return Address{URL: "http://" + net.JoinHostPort(host, port), Borrowed: borrowed}, nil
	}
	port := strconv.Itoa(s.Port)
	switch {
	case c.info.HostConfig.NetworkMode.IsHost():
		return at(cmp.Or(c.Engine.Host.PublishIP, loopback), port, false)
	case mode == config.ByName:
		return at(c.Name(), port, false)
	case mode == config.ByPublished:
		bindings := c.info.NetworkSettings.Ports[tcp(s.Port)]
		if len(bindings) == 0 {
			return Address{}, fmt.Errorf("container %s does not publish port %d, which is how the gateway reaches it on this host. Publish it, as with -p %s::%[2]d",
				c.Name(), s.Port, cmp.Or(c.Engine.Host.PublishIP, loopback))
		}
		host := bindings[0].HostIP
		if ip := net.ParseIP(host); ip == nil || ip.IsUnspecified() {
			host = cmp.Or(c.Engine.Host.PublishIP, loopback)
		}
		fixed := slices.ContainsFunc(c.info.HostConfig.PortBindings[tcp(s.Port)], func(b nat.PortBinding) bool { return b.HostPort == bindings[0].HostPort })
		return at(host, bindings[0].HostPort, !fixed)
	}
	for _, name := range c.Networks() {
		if endpoint := c.info.NetworkSettings.Networks[name]; (s.Network == "" || s.Network == name) && endpoint.IPAddress != "" {
			address, err := at(endpoint.IPAddress, port, true)
			subnet, _ := netip.ParsePrefix(fmt.Sprint(endpoint.IPAddress, "/", endpoint.IPPrefixLen)) // without one, the address is not followed
			address.Subnet = subnet.Masked()
			return address, err
		}
	}
	return Address{}, fmt.Errorf("container %s has no address on network %q; it is on %q. Correct the service's network", c.Name(), s.Network, c.Networks())
}

// Published lists the host addresses, such as 0.0.0.0:8080, that lead straight to a port.
func (c Container) Published(port int) (addresses []string) {
	for _, binding := range c.info.NetworkSettings.Ports[tcp(port)] {
		addresses = append(addresses, net.JoinHostPort(binding.HostIP, binding.HostPort))
	}
	return addresses
}

// Ports lists the TCP ports that the container exposes or publishes.
func (c Container) Ports() (ports []int) {
	for port := range c.info.Config.ExposedPorts {
		if port.Proto() == "tcp" {
			ports = append(ports, port.Int())
		}
	}
	slices.Sort(ports)
	return ports
}

func tcp(port int) nat.Port { return nat.Port(strconv.Itoa(port) + "/tcp") }
