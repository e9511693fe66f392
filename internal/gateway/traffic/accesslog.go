package traffic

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
	"sluice/internal/gateway/proxy"
)

// AccessLog writes to the current sink, if there is one.
type AccessLog struct{ sink atomic.Pointer[Sink] }

// Sink buffers lines for up to a second.
type Sink struct {
	log *slog.Logger

	mu     sync.Mutex
	file   *os.File
	buffer *bufio.Writer
}

// OpenSink returns nil if the log is off.
func OpenSink(cfg config.AccessLog) (*Sink, error) {
	if !cfg.Enabled && cfg.File == "" {
		return nil, nil
	}
	s := &Sink{file: os.Stdout}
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
func (s *Sink) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(line) > s.buffer.Available() {
		s.flushLocked()
	}
	return s.buffer.Write(line)
}

// flushLocked drops what cannot be written, so that logging resumes once the disk has room.
func (s *Sink) flushLocked() {
	if s.buffer.Flush() != nil {
		s.buffer.Reset(s.file)
	}
}

func (s *Sink) flush() {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flushLocked()
	}
}

// Close writes what is buffered.
func (s *Sink) Close() {
	if s.flush(); s != nil && s.file != os.Stdout {
		_ = s.file.Close()
	}
}

// Use closes the sink, and goes on with another or none.
func (l *AccessLog) Use(next *Sink) { l.sink.Swap(next).Close() }

// Flush writes what is buffered.
func (l *AccessLog) Flush() { l.sink.Load().flush() }

// write leaves out the query and the headers, which may hold secrets.
func (l *AccessLog) write(c *call) {
	s := l.sink.Load()
	if s == nil {
		return
	}
	attrs := append(make([]slog.Attr, 0, 14),
		slog.String("client", proxy.PeerAddress(c.r)), slog.String("protocol", c.r.Proto), slog.String("method", c.r.Method),
		slog.String("host", c.r.Host), slog.String("path", c.r.URL.EscapedPath()), slog.Int("status", c.status),
		slog.Float64("seconds", time.Since(c.began).Seconds()))
	if c.service != nil {
		attrs = append(attrs, slog.String("service", c.service.Name))
	}
	if t := c.target; t != nil {
		attrs = append(attrs, slog.String("version", t.Status.Version), slog.String("instance", t.Status.ID), slog.String("variant", t.Variant()))
	}
	if len(c.tried) > 0 {
		attrs = append(attrs, slog.Int("failed_attempts", len(c.tried)))
	}
	if c.cause != nil {
		attrs = append(attrs, slog.String("error", c.cause.Error()))
	}
	s.log.LogAttrs(context.Background(), slog.LevelInfo, "request", attrs...)
}
