package docker

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

const (
	logLines = "50"
	logBytes = 16 << 10
)

// LastLines returns the end of the container's log, with its secrets masked.
func (c Container) LastLines(ctx context.Context) (string, error) { return c.tail(ctx, true) }

// LastComplaint returns the last line that the container wrote to standard error, or "". Docker does not
// keep the order between the two streams, so the log's last line may be an earlier one from standard output.
func (c Container) LastComplaint(ctx context.Context) string {
	log, _ := c.tail(ctx, false) // some logging drivers cannot be read
	log = strings.TrimSpace(log)
	return log[strings.LastIndexByte(log, '\n')+1:]
}

func (c Container) tail(ctx context.Context, stdout bool) (string, error) {
	mask, err := c.Masker(ctx)
	if err != nil {
		return "", err
	}
	stream, err := c.Engine.api.ContainerLogs(ctx, c.ID(), container.LogsOptions{ShowStdout: stdout, ShowStderr: true, Tail: logLines})
	if err != nil {
		return "", c.Engine.explain("reading the log of "+c.Name(), err)
	}
	defer stream.Close()
	var log bytes.Buffer
	if c.info.Config.Tty {
		_, err = io.Copy(&log, stream)
	} else {
		_, err = stdcopy.StdCopy(&log, &log, stream)
	}
	masked := mask(log.String())
	return masked[max(0, len(masked)-logBytes):], err
}
