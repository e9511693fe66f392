package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
)

// RunCheck runs a command in a new container of an image, with no network, mounts or variables, and
// returns an error unless it succeeds. Checks that owner left behind in a crash are removed first.
func (e *Engine) RunCheck(ctx context.Context, owner, imageID string, command []string) (err error) {
	left, err := e.list(ctx, filters.Arg("label", LabelRelease+"="+owner), filters.Arg("label", LabelRole+"="+string(check)))
	for _, c := range left {
		err = errors.Join(err, c.Discard(ctx))
	}
	if err != nil {
		return err
	}
	created, err := e.api.ContainerCreate(ctx, &container.Config{
		Image: imageID, Entrypoint: command, Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels: map[string]string{LabelRelease: owner, LabelRole: string(check)},
	}, &container.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return e.explain("creating a container", err)
	}
	c, err := e.Inspect(context.WithoutCancel(ctx), created.ID)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Discard(context.WithoutCancel(ctx))) }()
	if err := c.Start(ctx); err != nil {
		return err
	}
	exited, failed := e.api.ContainerWait(ctx, c.ID(), container.WaitConditionNotRunning)
	select {
	case err := <-failed:
		return e.explain("waiting for the command", err)
	case result := <-exited:
		if result.StatusCode == 0 {
			return nil
		}
		output, _ := c.LastLines(ctx) // the status is the finding; the output only helps
		return fmt.Errorf("it exited with status %d: %.300s", result.StatusCode, strings.TrimSpace(output))
	}
}
