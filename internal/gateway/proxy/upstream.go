package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/internal/gateway/proxy/socket"
)

// Protocol is what an upstream speaks.
type Protocol string

// The protocols. Without TLS, HTTP2 is h2c with prior knowledge.
const (
	// Auto is HTTP/2 for gRPC calls and HTTP/1.1 for the rest.
	Auto  Protocol = ""
	HTTP1 Protocol = "http1"
	HTTP2 Protocol = "http2"
)

// maxResponseHeader bounds the header of a response.
const maxResponseHeader = 256 << 10

// Options says how to talk to an upstream.
type Options struct {
	Protocol       Protocol
	ConnectTimeout time.Duration
	// ResponseTimeout runs from the end of the request to the response's header.
	ResponseTimeout time.Duration
	// Roots verifies an https upstream. Nil means the system's.
	Roots *x509.CertPool
	// Locator, if set, gives the address in place of the URL's host.
	Locator Locator
	// Budget, if set, is shared with other upstreams.
	Budget *Budget
}

// Locator finds an upstream whose address can change, and can pass to something else.
type Locator interface {
	// Locate returns the address that is the upstream's at this moment.
	Locate() (netip.Addr, error)
}

// Upstream is one instance's address and the connections to it.
type Upstream struct {
	url     *url.URL
	address string
	port    string
	locator Locator
	budget  *Budget
	// fixed is set when the address is an IP address, not a name.
	fixed    bool
	protocol Protocol
	timeout  time.Duration
	dialer   net.Dialer
	tls      *tls.Config

	idle  pool
	http2 atomic.Pointer[http.Transport]

	probing sync.Mutex
	// peer is where the upstream's name led at the last probe.
	peer string
}

// NewUpstream takes an http or https URL with no path. A host name is resolved for each new connection.
func NewUpstream(target *url.URL, o Options) *Upstream {
	u := &Upstream{url: target, protocol: o.Protocol, timeout: o.ResponseTimeout, dialer: net.Dialer{Timeout: o.ConnectTimeout}}
	port := "80"
	if target.Scheme == "https" {
		port = "443"
		u.tls = &tls.Config{ServerName: target.Hostname(), RootCAs: o.Roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	u.port, u.locator, u.budget = cmp.Or(target.Port(), port), o.Locator, o.Budget
	u.address = net.JoinHostPort(target.Hostname(), u.port)
	if u.budget != nil {
		u.budget.pools.Store(&u.idle, nil)
	}
	u.fixed = net.ParseIP(target.Hostname()) != nil
	return u
}

// dial returns the connection to talk on and the socket under it, which differ with TLS.
func (u *Upstream) dial(ctx context.Context, alpn string) (net.Conn, *socket.Conn, error) {
	tcp, err := u.dialTCP(ctx)
	if exhausted(err) {
		return nil, nil, fmt.Errorf("%w: %w", ErrOverloaded, err)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	sock := socket.Wrap(tcp.(*net.TCPConn))
	if u.tls == nil {
		return sock, sock, nil
	}
	config := u.tls.Clone()
	config.NextProtos = []string{alpn}
	secured := tls.Client(sock, config)
	ctx, cancel := context.WithTimeout(ctx, u.dialer.Timeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = sock.Close()
		return nil, nil, fmt.Errorf("%w: TLS with %s: %w", ErrUnreachable, u.address, err)
	}
	return secured, sock, nil
}

// dialTCP asks the locator again once it is connected, so that nothing is sent to an heir of the address.
func (u *Upstream) dialTCP(ctx context.Context) (net.Conn, error) {
	if u.locator == nil {
		return u.dialer.DialContext(ctx, "tcp", u.address)
	}
	address, err := u.locator.Locate()
	if err != nil {
		return nil, err
	}
	tcp, err := u.dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.String(), u.port))
	if err != nil {
		return nil, err
	}
	if now, err := u.locator.Locate(); err != nil || now != address {
		_ = tcp.Close()
		return nil, cmp.Or(err, fmt.Errorf("it left %s while the connection was made", address))
	}
	return tcp, nil
}

// exhausted reports whether an error is this host's lack of something, and so says nothing about the upstream.
func exhausted(err error) bool {
	lookup, _ := errors.AsType[*net.DNSError](err)
	for _, lack := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM} {
		// The resolver keeps only the text of its cause.
		if errors.Is(err, lack) || lookup != nil && strings.HasSuffix(lookup.Err, lack.Error()) {
			return true
		}
	}
	// With IPv6 this error can also mean that the host has no address to connect from.
	op, ok := errors.AsType[*net.OpError](err)
	return ok && errors.Is(err, syscall.EADDRNOTAVAIL) && op.Addr != nil && !strings.HasPrefix(op.Addr.String(), "[")
}

// Disconnect closes the idle connections, and keeps those in use from being used again.
func (u *Upstream) Disconnect() {
	u.idle.expire(time.Now())
	u.dropHTTP2()
}

// Close is Disconnect for good: a request that still comes gets a connection of its own.
func (u *Upstream) Close() {
	u.idle.expire(time.Now().AddDate(100, 0, 0))
	if u.budget != nil {
		u.budget.pools.Delete(&u.idle)
	}
	u.dropHTTP2()
}
