package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"sluice/internal/gateway/proxy/socket"
)

// watchAfter is how long a request runs before its client's hanging up would end it. Most end sooner, and so
// never pay for the watch.
const watchAfter = 20 * time.Millisecond

var errLongHeader = errors.New("the response's header is too long")

// conn is an HTTP/1 connection to an upstream. The goroutine that serves the client drives it.
type conn struct {
	// stream is socket, or TLS over it.
	stream   net.Conn
	socket   *socket.Conn
	reader   *bufio.Reader
	upstream *Upstream
	// counted is set while the connection is held against a budget.
	counted atomic.Bool

	opened, idleSince time.Time

	// The rest belongs to the current exchange.
	client  context.Context
	unwatch func() bool
	// waitingSince is when the upstream last had all that there was to send, as time since opened.
	// It is zero while the client is the one being waited for.
	waitingSince atomic.Int64
	inHeader     bool
	received     int
	// sent delivers the result of a streamed upload.
	sent chan error
	body body
}

func (u *Upstream) connect(ctx context.Context) (*conn, error) {
	opened := time.Now()
	if u.budget != nil {
		u.budget.makeRoom()
		u.budget.open.Add(1)
	}
	stream, sock, err := u.dial(ctx, "http/1.1")
	if err != nil {
		if u.budget != nil {
			u.budget.open.Add(-1)
		}
		return nil, err
	}
	c := &conn{stream: stream, socket: sock, upstream: u, opened: opened}
	c.counted.Store(u.budget != nil)
	c.reader = bufio.NewReader(c)
	return c, nil
}

func (c *conn) close() {
	_ = c.socket.Close()
	if c.counted.Swap(false) {
		c.upstream.budget.open.Add(-1)
	}
}

func (c *conn) begin(client context.Context, now time.Time) {
	c.client, c.inHeader, c.received, c.sent = client, true, 0, nil
	c.startWaiting(now)
	// The first deadline only says when to start watching the client.
	_ = c.stream.SetReadDeadline(now.Add(watchAfter))
}

func (c *conn) startWaiting(now time.Time) { c.waitingSince.Store(max(1, int64(now.Sub(c.opened)))) }

// Read feeds the buffered reader, and enforces the limits on a response's header.
func (c *conn) Read(p []byte) (int, error) {
	for {
		if c.inHeader && c.received > maxResponseHeader {
			return 0, errLongHeader
		}
		n, err := c.stream.Read(p)
		c.received += n
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if err := c.keepWaiting(); err != nil || n > 0 {
			return n, err
		}
	}
}

func (c *conn) keepWaiting() error {
	if c.unwatch == nil {
		c.unwatch = context.AfterFunc(c.client, c.close)
	}
	if !c.inHeader {
		return c.stream.SetReadDeadline(time.Time{})
	}
	now := time.Now()
	due := now.Add(c.upstream.timeout)
	if since := c.waitingSince.Load(); since != 0 {
		due = c.opened.Add(time.Duration(since) + c.upstream.timeout)
	}
	if !due.After(now) {
		return ErrTimeout
	}
	return c.stream.SetReadDeadline(due)
}

// end finishes the exchange, and keeps the connection if nothing of it is left on the wire.
func (c *conn) end(complete bool) {
	if c.unwatch != nil {
		complete = c.unwatch() && complete
	}
	if c.sent != nil {
		select {
		case err := <-c.sent:
			complete = complete && err == nil
		default:
			complete = false
		}
	}
	c.client, c.unwatch, c.body = nil, nil, body{}
	if complete && c.reader.Buffered() == 0 {
		c.upstream.idle.put(c)
	} else {
		c.close()
	}
}

// body is a response's body. Closing it ends the exchange on its connection.
type body struct {
	conn     *conn
	source   io.Reader
	reusable bool
	ended    bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if !b.ended && errors.Is(err, io.EOF) {
		b.markEnd()
	}
	return n, err
}

func (b *body) markEnd() { b.ended, b.conn.idleSince = true, time.Now() }

func (b *body) Close() error {
	b.conn.end(b.ended && b.reusable)
	return nil
}
