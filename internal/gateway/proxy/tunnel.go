package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/internal/gateway/header"
)

func (x *Exchange) checkUpgrade(resp *http.Response) error {
	if chosen := header.First(resp.Header, "Upgrade"); !httpguts.HeaderValuesContainsToken([]string{x.upgrade}, chosen) {
		return fmt.Errorf("switched to protocol %q when asked for %q", chosen, x.upgrade)
	}
	return nil
}

// tunnel carries a WebSocket, or any other upgraded connection, until both sides have finished.
// How it ends is the two ends' business, not a failure.
func (x *Exchange) tunnel(resp *http.Response) error {
	upstream := resp.Body.(*body).conn // only HTTP/1 can switch protocols
	client, buffered, err := x.control.Hijack()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrClient, err)
	}
	defer client.Close()
	if upstream.unwatch != nil {
		upstream.unwatch()
	}
	_ = upstream.stream.SetReadDeadline(time.Time{})

	h := x.w.Header()
	protocol := resp.Header["Upgrade"]
	copyEndToEnd(h, resp.Header, "")
	h["Connection"], h["Upgrade"] = []string{"Upgrade"}, protocol
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	_ = h.Write(buffered)
	_, _ = buffered.WriteString("\r\n")
	if err := buffered.Flush(); err != nil {
		return fmt.Errorf("%w: %w", ErrClient, err)
	}

	done := make(chan struct{})
	stall := x.stall
	go func() {
		defer close(done)
		pipe(upstream.stream, client, io.LimitReader(buffered, int64(buffered.Reader.Buffered())), upstream.upstream.timeout)
	}()
	pipe(client, upstream.stream, io.LimitReader(upstream.reader, int64(upstream.reader.Buffered())), stall)
	// With the upstream finished, a client that never closes must not hold the instance's drain.
	_ = client.SetReadDeadline(time.Now().Add(stall))
	<-done
	return nil
}

// pipe copies one direction, starting with what was already read. A clean end is passed on as a
// half close; any other closes both sides.
func pipe(to, from net.Conn, early io.Reader, stall time.Duration) {
	source := io.MultiReader(early, from)
	buf := smallBuffers.get()
	defer func() { buf.release() }()
	for {
		n, err := source.Read(buf.bytes)
		if n > 0 {
			_ = to.SetWriteDeadline(time.Now().Add(stall))
			if _, writeErr := to.Write(buf.bytes[:n]); writeErr != nil {
				err = writeErr
			}
		}
		if err == nil {
			buf = buf.fit(n)
			continue
		}
		if half, ok := to.(interface{ CloseWrite() error }); !ok || !errors.Is(err, io.EOF) || half.CloseWrite() != nil {
			_, _ = to.Close(), from.Close()
		}
		return
	}
}
