package gateway

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/config"
	"sluice/internal/proxy"
)

// accessLog writes to the current sink, if there is one.
type accessLog struct{ sink atomic.Pointer[sink] }

// sink buffers lines for up to a second.
type sink struct {
	log *slog.Logger

	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
}

// openSink returns nil if the log is off.
func openSink(cfg config.AccessLog) (*sink, error) {
	if !cfg.Enabled && cfg.File == "" {
		return nil, nil
	}
	s := &sink{file: os.Stdout}
	if cfg.File != "" {
		var err error
		if s.file, err = os.OpenFile(cfg.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			return nil, fmt.Errorf("gateway.access_log: %w", err)
		}
	}
	s.buffer = bufio.NewWriterSize(s.file, 64<<10)
	s.log = slog.New(slog.NewJSONHandler(s, nil))
	return s, nil
}

// Write takes one line, and never splits it between two writes to the file.
func (s *sink) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(line) > s.buffer.Available() {
		s.flushLocked()
	}
	return s.buffer.Write(line)
}

// flushLocked drops what cannot be written, so that logging resumes once the disk has room.
func (s *sink) flushLocked() {
	if s.buffer.Flush() != nil {
		s.buffer.Reset(s.file)
	}
}

func (s *sink) flush() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flushLocked()
	}
}

func (s *sink) close() {
	if s.flush(); s != nil && s.file != os.Stdout {
		_ = s.file.Close()
	}
}

func (l *accessLog) use(next *sink) { l.sink.Swap(next).close() }

// write leaves out the query and the headers, which may hold secrets.
func (l *accessLog) write(c *call) {
	s := l.sink.Load()
	if s == nil {
		return
	}
	attrs := append(make([]slog.Attr, 0, 14),
		slog.String("client", proxy.PeerAddress(c.r)), slog.String("protocol", c.r.Proto), slog.String("method", c.r.Method),
		slog.String("host", c.r.Host), slog.String("path", c.r.URL.EscapedPath()), slog.Int("status", c.status),
		slog.Float64("seconds", time.Since(c.began).Seconds()))
	if c.service != nil {
		attrs = append(attrs, slog.String("service", c.service.name))
	}
	if t := c.target; t != nil {
		attrs = append(attrs, slog.String("version", t.status.Version), slog.String("instance", t.status.ID), slog.String("variant", t.variant))
	}
	if len(c.tried) > 0 {
		attrs = append(attrs, slog.Int("failed_attempts", len(c.tried)))
	}
	if c.cause != nil {
		attrs = append(attrs, slog.String("error", c.cause.Error()))
	}
	s.log.LogAttrs(context.Background(), slog.LevelInfo, "request", attrs...)
}
