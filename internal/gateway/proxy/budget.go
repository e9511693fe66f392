package proxy

import (
	"sync"
	"sync/atomic"
)

// Budget keeps idle connections from taking the descriptors that requests need. Upstreams share one.
type Budget struct {
	// Limit is the number of HTTP/1 connections beyond which idle ones are closed.
	Limit atomic.Int64

	open atomic.Int64
	// pools holds each upstream's *pool as a key.
	pools sync.Map
}

// makeRoom closes idle connections, the oldest of each upstream first, until one more fits.
func (b *Budget) makeRoom() {
	for closed := true; closed && b.open.Load() >= b.Limit.Load(); {
		closed = false
		for p := range b.pools.Range {
			closed = p.(*pool).closeOldest() || closed
			if b.open.Load() < b.Limit.Load() {
				return
			}
		}
	}
}
