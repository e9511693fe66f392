// Package onboard proposes a configuration for the containers that a host already runs.
package onboard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/config"
	"sluice/internal/outside/docker"
)

// Facts are what a running container shows of itself. Discover decides from them alone.
type Facts struct {
	Name string
	// Project and ComposeName are empty for a container that Compose did not start.
	Project, ComposeName string
	// OldCompose is set if that was Compose 1, whose command is docker-compose.
	OldCompose bool
	Image      string
	// Build is the same for containers whose images hold the same files.
	Build         string
	Command       []string
	Env           map[string]string
	HealthCommand string
	Ports         []int
	// Published holds the host address that leads to a port, if one does.
	Published map[int]string
	// Deaf is set if every port refused a connection.
	Deaf               bool
	Networks, DNSNames []string
	SharesNetworkStack bool
	Mounts             []string
	// ProxyFiles is the configuration of a program that can be a reverse proxy.
	ProxyFiles []File
}

// File is a file in a container.
type File struct {
	// HostPath is set if the file is mounted from the host.
	Path, HostPath, Text string
}

// Survey looks at the running containers that are services. With a project, it looks only at that one.
func Survey(ctx context.Context, engine *docker.Engine, project string) ([]Facts, error) {
	running, err := engine.Running(ctx)
	if err != nil {
		return nil, err
	}
	mode, err := engine.AddressMode(ctx, config.Service{})
	if err != nil {
		return nil, err
	}
	var all []Facts
	for _, c := range running {
		oneOff := c.Label(docker.ComposeFiles) != "" && !c.Composed()
		temporary := c.Role() != "" && c.Role() != docker.Replacement
		if oneOff || temporary || project != "" && c.Label(docker.ComposeProject) != project {
			continue
		}
		f := factsOf(ctx, c)
		f.Deaf = mode == config.ByIP && refusesAll(ctx, c)
		all = append(all, f)
	}
	return all, nil
}

func factsOf(ctx context.Context, c docker.Container) Facts {
	layers, _ := c.Layers(ctx) // a rebuild may have deleted the image, and its ID then stands in
	f := Facts{
		Name: c.Name(), Image: c.Image(), Build: cmp.Or(layers, c.ImageID()), Command: c.Command(), Env: c.Env(),
		HealthCommand: c.HealthCommand(), Ports: c.Ports(), Published: map[int]string{}, Networks: c.Networks(),
		DNSNames: c.DNSNames(), SharesNetworkStack: c.SharesNetworkStack(), Mounts: c.WritableMounts(),
	}
	if c.Composed() {
		f.Project, f.ComposeName = c.Label(docker.ComposeProject), c.Label(docker.ComposeService)
		f.OldCompose = strings.HasPrefix(c.Label("com.docker.compose.version"), "1.")
	}
	for _, port := range f.Ports {
		if addresses := c.Published(port); len(addresses) > 0 {
			f.Published[port] = addresses[0]
		}
	}
	if program := f.proxyProgram(); program != "" {
		f.ProxyFiles = readProxyFiles(ctx, c, proxyDirectories[program])
	}
	return f
}

// readProxyFiles reads a proxy's usual directory, and any file that its command line names.
func readProxyFiles(ctx context.Context, c docker.Container, directory string) (files []File) {
	roots := []string{directory}
	for word := range strings.FieldsSeq(strings.Join(c.Command(), " ")) {
		if path.IsAbs(word) && (slices.Contains([]string{".conf", ".cfg"}, path.Ext(word)) || path.Base(word) == "Caddyfile") {
			roots = append(roots, word)
		}
	}
	texts := map[string]string{}
	for _, root := range roots {
		found, err := c.Files(ctx, root)
		if err != nil {
			slog.Warn("cannot read all of a proxy's configuration", "container", c.Name(), "path", root, "error", err)
		}
		maps.Copy(texts, found)
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		files = append(files, File{Path: name, HostPath: c.HostPath(name), Text: texts[name]})
	}
	return files
}

// refusesAll finds out whether nothing listens on the ports that a container exposes, as in a worker
// that runs its web server's image.
func refusesAll(ctx context.Context, c docker.Container) bool {
	for _, port := range c.Ports() {
		address, err := c.Address(config.Service{Port: port}, config.ByIP)
		if err != nil {
			return false
		}
		conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", strings.TrimPrefix(address.URL, "http://"))
		if err == nil {
			_ = conn.Close() // nothing was sent
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return false
		}
	}
	return len(c.Ports()) > 0
}
