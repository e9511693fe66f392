package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"go.temporal.io/server/common/log/tag"
)

// logger passes on the server's errors and drops its chatter. While the services start and stop
// they fail to find each other as a matter of course, so errors count only in between.
type logger struct{ running atomic.Bool }

func (*logger) Debug(string, ...tag.Tag) {}
func (*logger) Info(string, ...tag.Tag)  {}
func (*logger) Warn(string, ...tag.Tag)  {}

func (l *logger) Error(message string, tags ...tag.Tag) {
	for _, t := range tags {
		if t.Key() == "error" && strings.HasSuffix(fmt.Sprint(t.Value()), context.Canceled.Error()) {
			return // a client hung up; the server has already turned the cause into text
		}
	}
	if l.running.Load() {
		write(slog.LevelWarn, message, tags)
	}
}

func (l *logger) DPanic(message string, tags ...tag.Tag) { l.Error(message, tags...) }

func (*logger) Panic(message string, tags ...tag.Tag) {
	write(slog.LevelError, message, tags)
	panic(message)
}

func (*logger) Fatal(message string, tags ...tag.Tag) {
	write(slog.LevelError, message, tags)
	os.Exit(1)
}

func write(level slog.Level, message string, tags []tag.Tag) {
	attrs := make([]slog.Attr, len(tags))
	for i, t := range tags {
		attrs[i] = slog.Any(t.Key(), t.Value())
	}
	slog.LogAttrs(context.Background(), level, "embedded Temporal: "+message, attrs...)
}
