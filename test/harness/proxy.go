package harness

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"strings"
	"sync"
)

// Call is one call from sluiced to an outside system.
type Call struct {
	// Name is the same when the call is retried.
	Name string
	// Changes is set if the call has a side effect.
	Changes bool
}

// Fault decides a call's fate. It lets the call take effect by running pass, and returns whether the
// caller gets the reply.
type Fault func(call Call, pass func()) (reply bool)

// Refuse is the fault of a system that cannot be reached.
func Refuse(Call, func()) bool { return false }

// Proxy stands between sluiced and an outside system, so that the shipped programs need no hooks for faults.
type Proxy struct {
	// Address is what sluiced is given in place of the system's own.
	Address string

	mu    sync.Mutex
	fault Fault
}

// Inject replaces the fault. With nil, calls pass.
func (p *Proxy) Inject(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

func (p *Proxy) decide(call Call, pass func()) bool {
	p.mu.Lock()
	fault := p.fault
	p.mu.Unlock()
	if fault == nil {
		pass()
		return true
	}
	return fault(call, pass)
}

// ProxyHTTP fronts an HTTP server on loopback.
func ProxyHTTP(t T, url string) *Proxy {
	t.Helper()
	address := FreeAddress(t)
	return serveProxy(t, &Proxy{Address: "http://" + address}, "tcp", address, strings.TrimPrefix(url, "http://"))
}

// ProxyDocker fronts the engine's socket with one that only this user can open.
func ProxyDocker(b *Sandbox) *Proxy {
	b.t.Helper()
	socket := filepath.Join(TempDir(b.t), "docker.sock")
	engine := strings.TrimPrefix(b.Docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}"), "unix://")
	return serveProxy(b.t, &Proxy{Address: "unix://" + socket}, "unix", socket, engine)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func serveProxy(t T, p *Proxy, network, address, target string) *Proxy {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 16, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, target)
	}}
	send := func(r *http.Request) (resp *http.Response, err error) {
		var body []byte
		if r.Body != nil {
			if body, err = io.ReadAll(r.Body); err != nil {
				return nil, err
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		call := Call{Name: fmt.Sprintf("%s %s %.4x", r.Method, r.URL.RequestURI(), sha256.Sum256(body))}
		if call.Changes = r.Method != http.MethodGet && r.Method != http.MethodHead && !strings.HasSuffix(r.URL.Path, "/renew"); call.Changes {
			r = r.WithContext(context.WithoutCancel(r.Context())) // it takes effect even if the caller has gone
		}
		if p.decide(call, func() { resp, err = transport.RoundTrip(r) }) { //nolint:bodyclose // closed below, or by the reverse proxy
			return resp, err
		}
		if resp != nil {
			_ = resp.Body.Close()
		}
		return nil, io.ErrUnexpectedEOF
	}
	server := &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "target" },
		Transport: roundTripper(send), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }, // hangs up
	}}
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
	Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return p
}
