package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
)

// preStopTimeout keeps a hook that hangs from holding up a rollback.
const preStopTimeout = time.Minute

// Hook is a command that runs inside a container.
type Hook struct {
	Command    []string `json:"command"`
	User       string   `json:"user,omitempty"`
	Privileged bool     `json:"privileged,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	Env        []string `json:"env,omitempty"`
}

func (c Container) runHooks(ctx context.Context, kind string, hooks []Hook) error {
	for i, hook := range hooks {
		status, err := c.exec(ctx, hook)
		if cerrdefs.IsConflict(err) {
			return nil // the container has exited, which is the finding that matters
		}
		if err == nil && status != 0 {
			err = fmt.Errorf("%w: it exited with status %d", cerrdefs.ErrInvalidArgument, status)
		}
		if err != nil {
			return c.Engine.explain(fmt.Sprintf("running %s hook %d in %s", kind, i+1, c.Name()), err)
		}
	}
	return nil
}

func (c Container) exec(ctx context.Context, hook Hook) (status int, err error) {
	api := c.Engine.api
	created, err := api.ContainerExecCreate(ctx, c.ID(), container.ExecOptions{
		Cmd: hook.Command, User: hook.User, Privileged: hook.Privileged, WorkingDir: hook.WorkingDir, Env: hook.Env,
		AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return 0, err
	}
	output, err := api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	if err != nil {
		return 0, err
	}
	defer output.Close()
	defer context.AfterFunc(ctx, output.Close)()
	if _, err := io.Copy(io.Discard, output.Reader); err != nil {
		return 0, err
	}
	ended, err := api.ContainerExecInspect(ctx, created.ID)
	return ended.ExitCode, err
}

// File is a file in a container's own layer.
type File struct {
	Path    string `json:"path"`
	Mode    int64  `json:"mode"`
	UID     int    `json:"uid"`
	GID     int    `json:"gid"`
	Content []byte `json:"content"`
}

// CopiedSecrets lists the files that have been copied into the folder where Compose puts secrets by default.
func (c Container) CopiedSecrets(ctx context.Context) (paths []string, err error) {
	const folder = "/run/secrets/"
	if _, err := c.Engine.api.ContainerStatPath(ctx, c.ID(), folder); err != nil {
		return nil, c.Engine.explain("reading "+folder+" in "+c.Name(), ignoreMissing(err))
	}
	changes, err := c.Engine.api.ContainerDiff(ctx, c.ID())
	for _, change := range changes {
		mounted := slices.ContainsFunc(c.info.Mounts, func(m container.MountPoint) bool { return m.Destination == change.Path })
		parent := slices.ContainsFunc(changes, func(other container.FilesystemChange) bool { return path.Dir(other.Path) == change.Path })
		if strings.HasPrefix(change.Path, folder) && !mounted && !parent {
			paths = append(paths, change.Path)
		}
	}
	return paths, c.Engine.explain("listing the changed files of "+c.Name(), err)
}

// readFiles leaves out what the container lacks, such as a secret that the owner has yet to apply.
func (c Container) readFiles(ctx context.Context, paths []string) (files []File, err error) {
	for _, path := range paths {
		if slices.ContainsFunc(c.info.Mounts, func(m container.MountPoint) bool { return m.Destination == path }) {
			continue
		}
		file, err := c.readFile(ctx, path)
		if ignoreMissing(err) != nil {
			return nil, c.Engine.explain(fmt.Sprintf("reading %s in %s", path, c.Name()), err)
		}
		if err == nil {
			files = append(files, file)
		}
	}
	return files, nil
}

func (c Container) readFile(ctx context.Context, path string) (File, error) {
	stream, _, err := c.Engine.api.CopyFromContainer(ctx, c.ID(), path)
	if err != nil {
		return File{}, err
	}
	defer stream.Close()
	archive := tar.NewReader(stream)
	header, err := archive.Next()
	if err != nil {
		return File{}, err
	}
	content, err := io.ReadAll(archive)
	return File{path, header.Mode & 0o7777, header.Uid, header.Gid, content}, err
}

func (c Container) writeFiles(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		header := &tar.Header{
			Name: strings.TrimPrefix(f.Path, "/"), Mode: f.Mode, Uid: f.UID, Gid: f.GID, Size: int64(len(f.Content)), ModTime: time.Now(),
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, _ = archive.Write(f.Content) // it goes to memory, and its size is the header's
	}
	_ = archive.Close()
	err := c.Engine.api.CopyToContainer(ctx, c.ID(), "/", &packed, container.CopyToContainerOptions{})
	return c.Engine.explain("copying secrets and configs to "+c.Name(), err)
}
