// Package socket is a TCP connection that makes fewer and cheaper calls into the kernel and the
// runtime than net.TCPConn. Those calls are most of what a small request costs a proxy.
package socket

import (
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Conn is a net.Conn.
type Conn struct {
	tcp *net.TCPConn
	raw syscall.RawConn
	in  direction
	out direction
	// wrote is set from a Write until the next read.
	wrote atomic.Bool
	// ask is the callback for Ask, bound once like those of the directions.
	ask func(fd uintptr) bool
}

// direction is the state of reading or of writing. Keeping the arguments of the operation in
// progress here lets its callback be bound once, and not allocated for each call.
type direction struct {
	deadline deadline

	busy     sync.Mutex
	callback func(fd uintptr) bool
	buffer   []byte
	done     int
	errno    error
}

// Wrap takes over a connection.
func Wrap(tcp *net.TCPConn) *Conn {
	c := &Conn{tcp: tcp}
	c.raw, _ = tcp.SyscallConn() // fails only for a nil connection
	c.in.callback, c.out.callback, c.ask = c.receive, c.send, c.sendAndWait
	c.in.deadline.arm, c.out.deadline.arm = tcp.SetReadDeadline, tcp.SetWriteDeadline
	return c
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.busy.Lock()
	defer c.in.busy.Unlock()
	// The peer cannot have replied yet. Other work goes first, so that under load the call is more likely to find something.
	if c.wrote.Swap(false) {
		runtime.Gosched()
	}
	c.in.buffer, c.in.done, c.in.errno = p, 0, nil
	err := c.raw.Read(c.in.callback)
	for c.in.deadline.early(err) {
		err = c.raw.Read(c.in.callback)
	}
	n, err := c.finish(&c.in, "read", err)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) receive(fd uintptr) bool {
	switch n, errno := read(fd, c.in.buffer); errno {
	case 0:
		c.in.done = n
	case syscall.EAGAIN:
		return false
	default:
		c.in.errno = errno
	}
	return true
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	c.out.busy.Lock()
	defer c.out.busy.Unlock()
	c.out.buffer, c.out.done, c.out.errno = p, 0, nil
	c.wrote.Store(true)
	return c.writeRest()
}

func (c *Conn) writeRest() (int, error) {
	err := c.raw.Write(c.out.callback)
	for c.out.deadline.early(err) {
		err = c.raw.Write(c.out.callback)
	}
	return c.finish(&c.out, "write", err)
}

func (c *Conn) send(fd uintptr) bool {
	for out := &c.out; out.done < len(out.buffer) && out.errno == nil; {
		switch n, errno := write(fd, out.buffer[out.done:]); errno {
		case 0:
			out.done += n
		case syscall.EAGAIN:
			return false
		default:
			out.errno = errno
		}
	}
	return true
}

func (c *Conn) finish(d *direction, op string, err error) (int, error) {
	d.buffer = nil
	if d.errno != nil {
		err = &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: d.errno}
	}
	return d.done, err
}

// Ask writes p, and then waits until there is something new to read or the read deadline passes.
// A Read straight after a Write is a system call that finds nothing; after Ask it finds the answer.
func (c *Conn) Ask(p []byte) error {
	c.in.busy.Lock()
	defer c.in.busy.Unlock()
	c.out.busy.Lock()
	defer c.out.busy.Unlock()
	c.out.buffer, c.out.done, c.out.errno = p, 0, nil
	c.in.deadline.revive()
	// Writing from inside the wait means that no answer can come before the wait has begun.
	for c.in.deadline.early(c.raw.Read(c.ask)) && c.out.done == 0 {
		continue
	}
	var err error
	if c.out.done < len(p) {
		_, err = c.writeRest()
	}
	c.out.buffer = nil
	return err
}

func (c *Conn) sendAndWait(fd uintptr) bool {
	return c.out.done == len(c.out.buffer) || !c.send(fd) || c.out.errno != nil
}

// Quiet reports whether the peer has neither closed the connection nor sent anything unread.
func (c *Conn) Quiet() bool {
	var errno syscall.Errno
	return c.raw.Control(func(fd uintptr) { errno = peek(fd) }) == nil && errno == syscall.EAGAIN
}

// Silence is how long ago the peer connected or last sent data, or 0 where the kernel does not say.
func (c *Conn) Silence() (d time.Duration) {
	_ = c.raw.Control(func(fd uintptr) { d = silence(fd) }) // fails only once closed
	return d
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.in.deadline.set(t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.out.deadline.set(t) }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Close implements net.Conn.
func (c *Conn) Close() error { return c.tcp.Close() }

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error { return c.tcp.CloseWrite() }

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.tcp.LocalAddr() }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.tcp.RemoteAddr() }

// Listener wraps the connections that a TCP listener accepts.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Wrap(conn.(*net.TCPConn)), nil
}
