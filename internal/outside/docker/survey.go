package docker

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/mount"
)

// mostFileBytes bounds what Files reads under one path.
const mostFileBytes = 4 << 20

// Command is the container's entrypoint and its arguments.
func (c Container) Command() []string {
	return slices.Concat(c.info.Config.Entrypoint, c.info.Config.Cmd)
}

// Layers identifies the files of the container's image. Compose builds one Dockerfile into a different
// image for each service that names it, but those images have the same layers.
func (c Container) Layers(ctx context.Context) (string, error) {
	info, err := c.Engine.api.ImageInspect(ctx, c.ImageID())
	return strings.Join(info.RootFS.Layers, ","), c.Engine.explain("reading the image of "+c.Name(), err)
}

// Files reads the file at a path in the container, or those below it, by their own paths. A missing path has none.
func (c Container) Files(ctx context.Context, root string) (map[string]string, error) {
	stream, _, err := c.Engine.api.CopyFromContainer(ctx, c.ID(), root)
	if err != nil {
		return nil, c.Engine.explain("reading "+root+" in "+c.Name(), ignoreMissing(err))
	}
	defer stream.Close()
	files := map[string]string{}
	archive := tar.NewReader(io.LimitReader(stream, mostFileBytes))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return files, err
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return files, err
		}
		if header.Typeflag == tar.TypeReg {
			files[path.Join(path.Dir(root), header.Name)] = string(content)
		}
	}
}

// HostPath is where on the host a path in the container is mounted from, or "".
func (c Container) HostPath(file string) (source string) {
	longest := 0
	for _, m := range c.info.Mounts {
		rest, below := strings.CutPrefix(file, m.Destination)
		if m.Type == mount.TypeBind && below && (rest == "" || rest[0] == '/') && len(m.Destination) > longest {
			source, longest = m.Source+rest, len(m.Destination)
		}
	}
	return source
}

// DNSNames lists the names by which other containers on its networks can reach the container.
func (c Container) DNSNames() []string {
	names := []string{c.Name()}
	for _, endpoint := range c.info.NetworkSettings.Networks {
		names = append(names, endpoint.Aliases...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
