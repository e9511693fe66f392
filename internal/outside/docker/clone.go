package docker

import (
	"cmp"
	"maps"
	"net"
	"path"
	"regexp"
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
	// Service, Release, Version and Settings become labels.
	Service, Release, Version, Settings string
	Image                               Image
	// Model, if set, supplies the settings. The original then gives only its place and its anonymous volumes.
	Model *Model
	// Env sets variables; a nil value leaves one to the image.
	Env map[string]*string
	// PublishPort, if set, is published on a free port of the host. It applies to canaries.
	PublishPort int
	// MovePort, if set, makes what is published from the first port come from the second. It applies to replacements.
	MovePort [2]int
	// ShareVolumes gives a canary the original's anonymous volumes, as a replacement always has them.
	ShareVolumes bool
	// Command is what a migration runs.
	Command []string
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

// blueprint copies what the owner chose for the model, leaving out what came from its image.
func (m Model) blueprint(changes map[string]*string) blueprint {
	c := m.container()
	b := blueprint{config: c.ownConfig(Image{config: m.Defaults}), host: *m.Info.HostConfig}
	b.host.ContainerIDFile = ""
	b.host.Links = plainLinks(b.host.Links)

	env := m.Env()
	for name, value := range changes {
		delete(env, name)
		if value != nil {
			env[name] = *value
		}
	}
	names := slices.Sorted(maps.Keys(env))
	for _, name := range names {
		b.config.Env = append(b.config.Env, name+"="+env[name])
	}
	for _, entry := range m.Info.Config.Env {
		_, set := env[entry]
		if !set && !strings.Contains(entry, "=") { // a bare name unsets one of the image's variables
			b.config.Env = append(b.config.Env, entry)
		}
	}
	b.config.Labels[labelExplicit] = strings.Join(names, ",")

	for i, name := range c.Networks() {
		old := m.Info.NetworkSettings.Networks[name]
		mac := chosenMAC(old)
		if i == 0 {
			mac = m.Info.Config.MacAddress //nolint:staticcheck // only here does the engine say that the owner chose it
		}
		b.networks = append(b.networks, attachment{name, &network.EndpointSettings{
			Links: old.Links, DriverOpts: old.DriverOpts, GwPriority: old.GwPriority, IPAMConfig: old.IPAMConfig, MacAddress: mac,
			Aliases: slices.DeleteFunc(slices.Clone(old.Aliases), func(alias string) bool { return alias == c.ID()[:12] }),
		}})
	}
	return b
}

// chosenMAC is an endpoint's hardware address, unless the engine derived it from an IP address that may pass to another container.
func chosenMAC(endpoint *network.EndpointSettings) string {
	if ip := net.ParseIP(endpoint.IPAddress).To4(); ip != nil {
		return unless(endpoint.MacAddress, append(net.HardwareAddr{0x02, 0x42}, ip...).String())
	}
	return endpoint.MacAddress
}

// blueprint describes the clone of c that has a model's settings.
func (c Container) blueprint(m Model, change Change) blueprint {
	b := m.blueprint(change.Env)
	b.config.Image = change.Image.Reference
	if m.Info.ID != c.ID() {
		b.unnameVolumes()
	}
	maps.Copy(b.config.Labels, map[string]string{
		LabelService: change.Service, LabelRelease: change.Release, LabelVersion: change.Version,
		LabelRole: string(change.Role), LabelSettings: change.Settings,
	})
	if change.Role == Replacement {
		c.inheritIdentity(&b, m, change)
	} else {
		c.shedIdentity(&b, change)
	}
	if change.Role == Migration {
		b.runOnce(change.Command)
	}
	if change.Role == Replacement || change.Role == Migration || change.ShareVolumes {
		c.lendVolumes(&b, change.Image)
	}
	return b
}

// inheritIdentity lets a replacement take the original's place in Compose and in DNS.
func (c Container) inheritIdentity(b *blueprint, m Model, change Change) {
	for name, value := range m.Info.Config.Labels {
		if strings.HasPrefix(name, composePrefix) { // an image that Compose built has some of these too
			b.config.Labels[name] = value
		}
	}
	if number := c.Label(composeNumber); number != "" {
		b.config.Labels[composeNumber] = number
	}
	maps.Copy(b.config.Labels, change.Labels)
	if from, to := tcp(change.MovePort[0]), tcp(change.MovePort[1]); from != to && len(b.host.PortBindings[from]) > 0 {
		b.host.PortBindings = maps.Clone(b.host.PortBindings)
		b.host.PortBindings[to], b.config.ExposedPorts[to] = b.host.PortBindings[from], struct{}{}
		delete(b.host.PortBindings, from)
		delete(b.config.ExposedPorts, from)
	}
	for n, a := range b.networks {
		if i := slices.Index(a.settings.Aliases, m.container().OwnName()); i >= 0 {
			a.settings.Aliases[i] = c.OwnName()
		}
		if n > 0 && m.Info.ID != c.ID() && m.Info.State.Running { // every replica would get this one's generated address
			a.settings.MacAddress = ""
		}
	}
}

// unnameVolumes lets go of the anonymous volumes that a model's own container had, which belong to that replica alone.
func (b *blueprint) unnameVolumes() {
	b.host.Binds = slices.DeleteFunc(slices.Clone(b.host.Binds), func(bind string) bool {
		source, _, _ := strings.Cut(bind, ":")
		return generatedName.MatchString(source)
	})
	b.host.Mounts = slices.Clone(b.host.Mounts)
	for i, spec := range b.host.Mounts {
		if generatedName.MatchString(spec.Source) {
			b.host.Mounts[i].Source = ""
		}
	}
}

// lendVolumes mounts the container's anonymous volumes by name, since they would otherwise come back empty.
func (c Container) lendVolumes(b *blueprint, image Image) {
	b.host.Mounts = slices.Clone(b.host.Mounts)
	for _, m := range c.info.Mounts {
		if m.Type != mount.TypeVolume || !c.anonymous(m.Destination) || bindsTo(b.host, m.Destination) {
			continue
		}
		_, inMemory := b.host.Tmpfs[m.Destination]
		switch i := mountAt(b.host, m.Destination); {
		case i >= 0 && b.host.Mounts[i].Type == mount.TypeVolume:
			b.host.Mounts[i].Source = cmp.Or(b.host.Mounts[i].Source, m.Name)
		case i < 0 && !inMemory && (len(b.host.VolumesFrom) == 0 || declares(b.config.Volumes, m.Destination) ||
			declares(image.config.Volumes, m.Destination)):
			b.host.Mounts = append(b.host.Mounts, mountOf(m))
		}
	}
}

// anonymous reports whether the engine, not the owner, named the volume at a path.
func (c Container) anonymous(destination string) bool {
	return slices.ContainsFunc(c.info.Mounts, func(m container.MountPoint) bool {
		return m.Destination == destination && generatedName.MatchString(m.Name)
	})
}

var generatedName = regexp.MustCompile(`^[0-9a-f]{64}$`)

func mountOf(point container.MountPoint) mount.Mount {
	return mount.Mount{Type: point.Type, Source: cmp.Or(point.Name, point.Source), Target: point.Destination, ReadOnly: !point.RW}
}

func mountAt(host container.HostConfig, destination string) int {
	return slices.IndexFunc(host.Mounts, func(spec mount.Mount) bool { return path.Clean(spec.Target) == destination })
}

func bindsTo(host container.HostConfig, destination string) bool {
	return slices.ContainsFunc(host.Binds, func(bind string) bool {
		return slices.ContainsFunc(strings.Split(bind, ":")[1:], func(part string) bool { return path.Clean(part) == destination })
	})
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
	b.config.Hostname = ""   // the network's DNS answers to it
	b.config.MacAddress = "" //nolint:staticcheck // engines before API 1.44 keep a fixed MAC here
	b.host.AutoRemove = false
	b.host.PublishAllPorts, b.host.PortBindings = false, nil
	if change.PublishPort != 0 {
		port := tcp(change.PublishPort)
		b.config.ExposedPorts[port] = struct{}{}
		b.host.PortBindings = nat.PortMap{port: {{HostIP: cmp.Or(c.Engine.Host.PublishIP, loopback)}}}
	}
	for _, a := range b.networks {
		a.settings.Aliases, a.settings.IPAMConfig, a.settings.MacAddress = nil, nil, ""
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
