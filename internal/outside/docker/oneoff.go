package docker

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// Migration is the role of a container that runs one command and exits.
const Migration Role = "migration"

// longestLine is how much of one line of output is read. It is far more than is shown, so that no secret is cut before it is masked.
const longestLine = 64 << 10

// runOnce makes a container run a command as "compose run" would: after its entrypoint, and with nothing to restart it.
func (b *blueprint) runOnce(command []string) {
	b.config.Cmd, b.config.Healthcheck = command, &container.HealthConfig{Test: []string{"NONE"}}
	b.config.Tty, b.config.OpenStdin = false, false // a question must fail, since nobody could answer it
	b.host.RestartPolicy = container.RestartPolicy{Name: container.RestartPolicyDisabled}
}

// Launch starts a container that has never run, without its hooks.
func (c Container) Launch(ctx context.Context) error {
	if c.Started() {
		return nil
	}
	return c.Engine.explain("starting container "+c.Name(), c.Engine.api.ContainerStart(ctx, c.ID(), container.StartOptions{}))
}

// Output passes on each line that a container without a terminal writes, from the first and with its secrets
// masked, until the container exits.
func (c Container) Output(ctx context.Context, each func(line string)) error {
	mask, err := c.Masker(ctx)
	if err != nil {
		return err
	}
	stream, err := c.Engine.api.ContainerLogs(ctx, c.ID(), container.LogsOptions{ShowStdout: true, ShowStderr: true, Follow: true})
	if err != nil {
		return c.Engine.explain("reading the log of "+c.Name(), err)
	}
	defer stream.Close()
	merged, sink := io.Pipe()
	defer merged.Close()
	go func() {
		_, err := stdcopy.StdCopy(sink, sink, stream)
		sink.CloseWithError(err)
	}()
	lines := bufio.NewReaderSize(merged, longestLine)
	for continued := false; ; {
		line, cut, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.Engine.explain("reading the log of "+c.Name(), err)
		}
		if !continued {
			each(mask(string(line)))
		}
		continued = cut
	}
}

// AwaitExit waits until the container is not running, and returns it as it is then.
func (c Container) AwaitExit(ctx context.Context) (Container, error) {
	exited, failed := c.Engine.api.ContainerWait(ctx, c.ID(), container.WaitConditionNotRunning)
	select {
	case err := <-failed:
		return c, c.Engine.explain("waiting for "+c.Name(), err)
	case <-exited:
		return c.Engine.Inspect(ctx, c.ID())
	}
}

// ExitCode is the status of a container that has exited.
func (c Container) ExitCode() int { return c.info.State.ExitCode }

// RemovesItself reports whether the container was run with --rm.
func (c Container) RemovesItself() bool { return c.info.HostConfig.AutoRemove }

// Command is what the image runs unless it is told otherwise.
func (i Image) Command() []string { return slices.Concat(i.config.Entrypoint, i.config.Cmd) }

// RunsDefaultOf reports whether the container's command is just that of an image.
func (c Container) RunsDefaultOf(i Image) bool {
	return slices.Equal(slices.Concat(c.info.Config.Entrypoint, c.info.Config.Cmd), i.Command())
}
