package proxy

import (
	"slices"
	"sync"
	"time"
)

const (
	maxIdleConns = 1024
	maxIdleTime  = 30 * time.Second
	// A server may close an idle connection just as a request sets out on it, and nobody can tell
	// afterwards whether it acted. So a request that cannot be repeated only takes a connection
	// that is far younger than any server's idle limit.
	maxIdleTimeUnrepeatable = 250 * time.Millisecond
	// trustedIdleTime is how long a connection is taken to be quiet without asking the kernel.
	trustedIdleTime = 5 * time.Millisecond
)

// pool holds an upstream's idle HTTP/1 connections, the most recently used last.
type pool struct {
	mu    sync.Mutex
	conns []*conn
	// cutoff bars the connections that were opened before it.
	cutoff time.Time
}

func (p *pool) get(now time.Time, repeatable bool) *conn {
	for {
		c := p.pop()
		if c == nil {
			return nil
		}
		idle := now.Sub(c.idleSince)
		if !repeatable && idle > maxIdleTimeUnrepeatable {
			c.close() // the caller's new connection takes its place
			return nil
		}
		if repeatable && idle < trustedIdleTime || c.socket.Quiet() {
			return c
		}
		c.close()
	}
}

func (p *pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.conns) - 1
	if last < 0 {
		return nil
	}
	c := p.conns[last]
	p.conns[last], p.conns = nil, p.conns[:last]
	return c
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	keep := len(p.conns) < maxIdleConns && c.opened.After(p.cutoff)
	if keep {
		p.conns = append(p.conns, c)
	}
	p.mu.Unlock()
	if !keep {
		c.close()
	}
}

// closeOldest reports whether there was a connection to close.
func (p *pool) closeOldest() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns) == 0 {
		return false
	}
	p.conns[0].close()
	p.conns = slices.Delete(p.conns, 0, 1)
	return true
}

func (p *pool) expire(cutoff time.Time) {
	p.mu.Lock()
	p.cutoff = cutoff
	p.mu.Unlock()
	p.sweep()
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = slices.DeleteFunc(p.conns, func(c *conn) bool {
		stale := time.Since(c.idleSince) > maxIdleTime || !c.opened.After(p.cutoff)
		if stale {
			c.close()
		}
		return stale
	})
}
