package docker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/go-connections/nat"
)

// Change is how a clone differs from its original.
type Change struct {
	Name string
	Role Role
	// Service, Release and Version become labels.
	Service, Release, Version string
	Image                     Image
	// Env sets variables; a nil value leaves one to the image.
	Env map[string]*string
	// PublishPort, if set, is published on a free port of the host. It applies to canaries.
	PublishPort int
	// Labels are set on a replacement.
	Labels map[string]string
}

// blueprint is everything needed to create a container.
type blueprint struct {
	config   container.Config
	host     container.HostConfig
	networks []attachment
}

type attachment struct {
	network  string
	settings *network.EndpointSettings
}

// blueprint copies what the owner chose for c, leaving out what came from its image, old.
func (c Container) blueprint(old Image, change Change) blueprint {
	b := blueprint{config: c.ownConfig(old), host: *c.info.HostConfig}
	b.config.Image = change.Image.Reference
	b.host.ContainerIDFile = ""
	b.host.Links = plainLinks(b.host.Links)

	env := c.ExplicitEnv(old)
	for name, value := range change.Env {
		if delete(env, name); value != nil {
			env[name] = *value
		}
	}
	names := slices.Sorted(maps.Keys(env))
	for _, name := range names {
		b.config.Env = append(b.config.Env, name+"="+env[name])
	}
	b.config.Env = append(b.config.Env, slices.DeleteFunc(slices.Clone(c.info.Config.Env), func(pair string) bool {
		_, set := env[pair]
		return set || strings.Contains(pair, "=")
	})...)
	maps.Copy(b.config.Labels, map[string]string{
		LabelService: change.Service, LabelRelease: change.Release, LabelVersion: change.Version,
		LabelRole: string(change.Role), labelExplicit: strings.Join(names, ","),
	})

	if change.Role == Replacement {
		c.inheritIdentity(&b, change)
	} else {
		c.shedIdentity(&b, change)
	}
	return b
}

// inheritIdentity lets a replacement take the original's place in Compose, in DNS and on disk.
func (c Container) inheritIdentity(b *blueprint, change Change) {
	for name, value := range c.info.Config.Labels {
		if strings.HasPrefix(name, composePrefix) { // an image that Compose built has some of these too
			b.config.Labels[name] = value
		}
	}
	if c.Label(composeImage) != "" {
		b.config.Labels[composeImage] = change.Image.ID
	}
	maps.Copy(b.config.Labels, change.Labels)
	for _, name := range c.Networks() {
		old := c.info.NetworkSettings.Networks[name]
		aliases := slices.DeleteFunc(slices.Clone(old.Aliases), func(alias string) bool { return alias == c.ID()[:12] })
		b.networks = append(b.networks, attachment{name, &network.EndpointSettings{
			IPAMConfig: old.IPAMConfig, Aliases: aliases, Links: old.Links, DriverOpts: old.DriverOpts, GwPriority: old.GwPriority,
		}})
	}
	// An anonymous volume would come back empty unless it is mounted by name.
	b.host.Mounts = slices.Clone(b.host.Mounts)
	for _, m := range c.info.Mounts {
		bound := slices.ContainsFunc(b.host.Binds, func(bind string) bool { return slices.Contains(strings.Split(bind, ":")[1:], m.Destination) })
		if m.Type != mount.TypeVolume || bound || len(b.host.VolumesFrom) > 0 && !declares(c.info.Config.Volumes, m.Destination) {
			continue
		}
		if i := slices.IndexFunc(b.host.Mounts, func(spec mount.Mount) bool { return spec.Target == m.Destination }); i >= 0 {
			b.host.Mounts[i].Source = m.Name
		} else {
			b.host.Mounts = append(b.host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: m.Name, Target: m.Destination, ReadOnly: !m.RW})
		}
	}
}

func declares(volumes map[string]struct{}, path string) bool {
	_, ok := volumes[path]
	return ok
}

// shedIdentity leaves a canary nothing by which traffic could reach it but the gateway.
func (c Container) shedIdentity(b *blueprint, change Change) {
	maps.DeleteFunc(b.config.Labels, func(name, _ string) bool {
		return strings.HasPrefix(name, composePrefix) || strings.HasPrefix(name, "traefik.") || strings.HasPrefix(name, "caddy")
	})
	b.config.MacAddress = "" //nolint:staticcheck // engines before API 1.44 keep a fixed MAC here
	b.host.AutoRemove = false
	b.host.PublishAllPorts, b.host.PortBindings = false, nil
	if change.PublishPort != 0 {
		port := tcp(change.PublishPort)
		b.config.ExposedPorts[port] = struct{}{}
		b.host.PortBindings = nat.PortMap{port: {{HostIP: cmp.Or(c.Engine.Host.PublishIP, loopback)}}}
	}
	for _, name := range c.Networks() {
		old := c.info.NetworkSettings.Networks[name]
		b.networks = append(b.networks, attachment{name, &network.EndpointSettings{Links: old.Links, DriverOpts: old.DriverOpts, GwPriority: old.GwPriority}})
	}
}

// plainLinks turns the "/db:/web/alias" that inspect reports into the "db:alias" that create takes.
func plainLinks(links []string) (plain []string) {
	for _, link := range links {
		target, alias, _ := strings.Cut(link, ":")
		plain = append(plain, strings.TrimPrefix(target, "/")+":"+alias[strings.LastIndex(alias, "/")+1:])
	}
	return plain
}
