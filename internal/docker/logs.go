package docker

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

const (
	logLines = "50"
	logBytes = 16 << 10
	// Values shorter than this, such as "true" or a port, are too common to be secrets.
	shortestSecret = 6
)

// LastLines returns the end of the container's log. Apps print their settings, so the values of the
// variables that were set on the container are replaced by their names.
func (c Container) LastLines(ctx context.Context) (string, error) { return c.tail(ctx, true) }

// LastComplaint returns the last line that the container wrote to standard error, or "". Docker does not
// keep the order between the two streams, so the log's last line may be an earlier one from standard output.
func (c Container) LastComplaint(ctx context.Context) string {
	log, _ := c.tail(ctx, false) // some logging drivers cannot be read
	log = strings.TrimSpace(log)
	return log[strings.LastIndexByte(log, '\n')+1:]
}

func (c Container) tail(ctx context.Context, stdout bool) (string, error) {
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
	masked := c.Masker()(log.String())
	return masked[max(0, len(masked)-logBytes):], err
}

// Masker returns a function that replaces the values of the container's variables by their names.
func (c Container) Masker() func(text string) string { return masker(c.Env()).Replace }

func masker(env map[string]string) *strings.Replacer {
	names := map[string]string{}
	for name, value := range env {
		parts := append(strings.Split(value, "\n"), value)
		if u, err := url.Parse(value); err == nil {
			password, _ := u.User.Password()
			parts = append(parts, password)
		}
		for _, part := range parts {
			if len(part) >= shortestSecret {
				names[part] = "[$" + name + "]"
			}
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, names[value])
	}
	return strings.NewReplacer(pairs...)
}
