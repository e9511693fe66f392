package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// patience is how long an exchange runs before it starts to watch for the client hanging up.
// Most end sooner, and so pay for neither a watcher nor a timer of their own.
const patience = 20 * time.Millisecond

var errLongHeader = errors.New("the response's header is too long")

// conn is an HTTP/1 connection to an upstream. The goroutine that serves the client drives it.
type conn struct {
	stream, socket net.Conn
	raw            syscall.RawConn
	reader         *bufio.Reader
	upstream       *Upstream

	opened, idleSince time.Time
	// wake is the read deadline, unless it was moved during a slow exchange.
	wake time.Time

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
	stream, socket, err := u.dial(ctx, "http/1.1")
	if err != nil {
		return nil, err
	}
	c := &conn{stream: stream, socket: socket, upstream: u, opened: opened}
	c.reader = bufio.NewReader(c)
	if c.raw, err = socket.(syscall.Conn).SyscallConn(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) close() { _ = c.socket.Close() }

// quiet reports whether an idle connection has neither been closed nor sent anything unasked.
func (c *conn) quiet() bool {
	var peeked error
	err := c.raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, peeked = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK) //nolint:gosec // descriptors are small
	})
	return err == nil && errors.Is(peeked, syscall.EAGAIN)
}

func (c *conn) begin(client context.Context, now time.Time) {
	c.client, c.inHeader, c.received, c.sent = client, true, 0, nil
	c.startWaiting(now)
	if c.wake.Sub(now) < patience/2 {
		c.wake = now.Add(patience)
		_ = c.stream.SetReadDeadline(c.wake)
	}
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
	c.wake = time.Time{}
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
	if err == io.EOF { //nolint:errorlint // readers return it bare
		b.markEnd()
	}
	return n, err
}

func (b *body) markEnd() { b.ended, b.conn.idleSince = true, time.Now() }

func (b *body) Close() error {
	b.conn.end(b.ended && b.reusable)
	return nil
}
