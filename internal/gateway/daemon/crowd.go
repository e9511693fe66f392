package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gateway/proxy/socket"
)

// crowdedFor is how long responses go on closing their connections after one had to wait for room.
const crowdedFor = time.Second

// crowd keeps the connections of some listeners within a limit, by closing those that have been idle longest.
type crowd struct {
	limit func() int64
	// strict makes further connections wait in the kernel's queue even while all have a request open.
	strict bool
	// leastIdle is how long a connection must be without a request before it is closed to make room.
	// A new one has ten times as long for its first, which includes its time in the kernel's queue.
	leastIdle time.Duration

	mu      sync.Mutex
	clients map[*client]struct{}
	// crowdedUntil is on the clock of sinceStart.
	crowdedUntil atomic.Int64
}

var started = time.Now()

func sinceStart() int64 { return int64(time.Since(started)) + 1 }

// client is a connection that the crowd counts.
type client struct {
	*socket.Conn
	crowd *crowd
	// idleSince is 0 while a request is open. A header that has not arrived whole is no request yet.
	idleSince atomic.Int64
	// streams counts the HTTP/2 requests that are being handled.
	streams atomic.Int64
}

// Write lets the connection's other streams queue their responses first, so that those share the next system call.
func (c *client) Write(p []byte) (int, error) {
	if c.streams.Load() > 1 {
		runtime.Gosched()
	}
	return c.Conn.Write(p)
}

func (c *client) Close() error {
	c.crowd.mu.Lock()
	delete(c.crowd.clients, c)
	c.crowd.mu.Unlock()
	return c.Conn.Close()
}

func clientOf(conn net.Conn) *client {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	c, _ := conn.(*client)
	return c
}

// noteState is an http.Server's ConnState.
func noteState(conn net.Conn, state http.ConnState) {
	switch c := clientOf(conn); {
	case c != nil && state == http.StateActive:
		c.idleSince.Store(0)
	case c != nil && state == http.StateIdle:
		c.idleSince.Store(sinceStart())
	}
}

type clientKey struct{}

// withClient is an http.Server's ConnContext.
func withClient(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, clientKey{}, clientOf(conn))
}

func clientIn(r *http.Request) *client {
	c, _ := r.Context().Value(clientKey{}).(*client)
	return c
}

// crowded reports whether connections that could be kept alive should make way for those that wait.
func (c *crowd) crowded() bool {
	until := c.crowdedUntil.Load()
	return until != 0 && sinceStart() < until
}

// makeRoom reports whether another connection fits. It closes several at once, since finding the idlest means looking at all.
func (c *crowd) makeRoom() bool {
	type idler struct {
		*client
		since int64
	}
	var idle []idler
	allBusy := true
	limit, cutoff := c.limit(), sinceStart()-int64(c.leastIdle)
	c.mu.Lock()
	excess := int64(len(c.clients)) + 1 - limit
	if excess > 0 {
		for cl := range c.clients {
			since := cl.idleSince.Load()
			allBusy = allBusy && since == 0
			if since != 0 && since < cutoff {
				idle = append(idle, idler{cl, since})
			}
		}
	}
	c.mu.Unlock()
	slices.SortFunc(idle, func(a, b idler) int { return cmp.Compare(a.since, b.since) })
	for _, cl := range idle {
		if excess > -limit/32 && cl.idleSince.Load() == cl.since && cl.Quiet() {
			_ = cl.Close()
			excess--
		}
	}
	return excess <= 0 || allBusy && !c.strict
}

// crowdListener accepts into a crowd.
type crowdListener struct {
	net.Listener
	crowd  *crowd
	closed atomic.Bool
}

func (l *crowdListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// A look at many connections takes long, so the pause between looks grows with their number.
	for !l.crowd.makeRoom() && !l.closed.Load() {
		l.crowd.crowdedUntil.Store(sinceStart() + int64(crowdedFor))
		time.Sleep(time.Millisecond + time.Duration(l.crowd.limit())*time.Microsecond)
	}
	c := &client{Conn: socket.Wrap(conn.(*net.TCPConn)), crowd: l.crowd}
	grace := 9 * l.crowd.leastIdle
	if l.crowd.crowded() {
		grace = max(0, grace-c.Silence())
	}
	c.idleSince.Store(sinceStart() + int64(grace))
	l.crowd.mu.Lock()
	defer l.crowd.mu.Unlock()
	if l.crowd.clients == nil {
		l.crowd.clients = map[*client]struct{}{}
	}
	l.crowd.clients[c] = struct{}{}
	return c, nil
}

func (l *crowdListener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}
