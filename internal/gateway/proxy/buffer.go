package proxy

import "sync"

// Buffers come in three sizes, so that an idle stream holds little and a download makes few system calls.
var (
	smallBuffers  = newBufferPool(4 << 10)
	mediumBuffers = newBufferPool(maxHeldBody + 8<<10)
	largeBuffers  = newBufferPool(256 << 10)
)

type buffer struct {
	bytes []byte
	pool  *bufferPool
}

type bufferPool struct{ free sync.Pool }

func newBufferPool(size int) *bufferPool {
	p := &bufferPool{}
	p.free.New = func() any { return &buffer{make([]byte, size), p} }
	return p
}

func (p *bufferPool) get() *buffer {
	b, _ := p.free.Get().(*buffer)
	return b
}

func (b *buffer) release() {
	b.bytes = b.bytes[:cap(b.bytes)]
	b.pool.free.Put(b)
}

// fit swaps the buffer for a larger one if the last read, of n bytes, filled it, and for the
// smallest if that would have done.
func (b *buffer) fit(n int) *buffer {
	next := b.pool
	switch {
	case n == len(b.bytes) && b.pool == smallBuffers:
		next = mediumBuffers
	case n == len(b.bytes):
		next = largeBuffers
	case n < 1<<10:
		next = smallBuffers
	}
	if next == b.pool {
		return b
	}
	b.release()
	return next.get()
}
