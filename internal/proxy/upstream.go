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
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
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
}

// Upstream is one instance's address and the connections to it.
type Upstream struct {
	url      *url.URL
	address  string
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
	u.address = net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port))
	return u
}

// dial returns the connection to talk on and the socket under it, which differ with TLS.
func (u *Upstream) dial(ctx context.Context, alpn string) (stream, socket net.Conn, err error) {
	if socket, err = u.dialer.DialContext(ctx, "tcp", u.address); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if u.tls == nil {
		return socket, socket, nil
	}
	config := u.tls.Clone()
	config.NextProtos = []string{alpn}
	secured := tls.Client(socket, config)
	ctx, cancel := context.WithTimeout(ctx, u.dialer.Timeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, nil, fmt.Errorf("%w: TLS with %s: %w", ErrUnreachable, u.address, err)
	}
	return secured, socket, nil
}

// Disconnect closes the idle connections, and keeps those in use from being used again.
func (u *Upstream) Disconnect() {
	u.idle.expire(time.Now())
	u.dropHTTP2()
}

// Close is Disconnect for good: a request that still comes gets a connection of its own.
func (u *Upstream) Close() {
	u.idle.expire(time.Now().AddDate(100, 0, 0))
	u.dropHTTP2()
}

// Probe checks the upstream on a new connection. With a path it returns the status of a GET;
// without, connecting is enough. It also retires connections that have gone stale.
func (u *Upstream) Probe(ctx context.Context, host, path string) (status int, err error) {
	u.idle.sweep()
	alpn := "http/1.1"
	if u.protocol == HTTP2 {
		alpn = "h2"
	}
	stream, _, err := u.dial(ctx, alpn)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	u.follow(stream.RemoteAddr().String())
	if path == "" {
		return http.StatusOK, staysOpen(stream)
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+u.address+path, nil)
	if err != nil {
		return 0, err
	}
	req.Host = cmp.Or(host, u.url.Host)
	req.Header.Set("User-Agent", "sluice-gateway health check")
	// The connection is already secured if it has to be, so the transport sees plain HTTP.
	once := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return stream, nil },
		Protocols:              new(http.Protocols),
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeader,
	}
	once.Protocols.SetHTTP1(u.protocol != HTTP2)
	once.Protocols.SetUnencryptedHTTP2(u.protocol == HTTP2)
	resp, err := once.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	_ = resp.Body.Close()
	return resp.StatusCode, nil
}

// staysOpen sees through a port forwarder, such as Docker's for published ports, which accepts a
// connection and then closes it if nothing listens behind.
func staysOpen(stream net.Conn) error {
	_ = stream.SetReadDeadline(time.Now().Add(25 * time.Millisecond))
	if _, err := stream.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the connection was accepted and closed at once: %w", err)
	}
	return nil
}

// follow drops the connections to an address that the upstream's name has left.
func (u *Upstream) follow(peer string) {
	u.probing.Lock()
	defer u.probing.Unlock()
	if u.peer != "" && u.peer != peer {
		u.Disconnect()
	}
	u.peer = peer
}
