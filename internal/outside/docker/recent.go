package docker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// mostRecentBytes is the most that one call of LogAfter reads.
const mostRecentBytes = 2 << 20

// Line is a line of a log, with the time at which Docker received it.
type Line struct {
	At   time.Time
	Text string
}

// Excerpt is a part of a container's log.
type Excerpt struct {
	// Mask hides the container's secrets in what is taken from the lines.
	Mask func(text string) string
	// Streams are its standard output and its standard error.
	Streams [2][]Line
	// First and Last are the times of its lines. Skipped is set if earlier ones were left out, and Cut if later ones were.
	First, Last  time.Time
	Skipped, Cut bool
}

// Len is the number of lines.
func (e *Excerpt) Len() int { return len(e.Streams[0]) + len(e.Streams[1]) }

// LogAfter reads those of the container's last lines that it wrote after a time. The engine decodes all of those
// last lines, however few are new.
func (c Container) LogAfter(ctx context.Context, after time.Time, last int) (excerpt Excerpt, err error) {
	if excerpt.Mask, err = c.Masker(ctx); err != nil {
		return excerpt, err
	}
	options := container.LogsOptions{ShowStdout: true, ShowStderr: true, Timestamps: true, Tail: strconv.Itoa(last)}
	if !after.IsZero() {
		options.Since = after.Add(time.Nanosecond).Format(time.RFC3339Nano)
	}
	stream, err := c.Engine.api.ContainerLogs(ctx, c.ID(), options)
	if err != nil {
		driver := c.info.HostConfig.LogConfig.Type
		return excerpt, c.Engine.explain(fmt.Sprintf("reading the log of %s from the logging driver %s", c.Name(), driver), err)
	}
	defer stream.Close()
	var streams [2]bytes.Buffer
	limited := &io.LimitedReader{R: stream, N: mostRecentBytes}
	if c.info.Config.Tty {
		_, err = io.Copy(&streams[0], limited)
	} else {
		_, err = stdcopy.StdCopy(&streams[0], &streams[1], limited)
	}
	for i := range streams {
		for line := range strings.Lines(streams[i].String()) {
			stamp, text, _ := strings.Cut(line, " ")
			if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
				excerpt.add(i, Line{at, text})
			}
		}
	}
	excerpt.Skipped, excerpt.Cut = excerpt.Len() >= last, limited.N == 0
	return excerpt, c.Engine.explain("reading the log of "+c.Name(), err)
}

func (e *Excerpt) add(stream int, line Line) {
	e.Streams[stream] = append(e.Streams[stream], line)
	if e.First.IsZero() || line.At.Before(e.First) {
		e.First = line.At
	}
	if line.At.After(e.Last) {
		e.Last = line.At
	}
}
