package proxy

// What holds for every protocol is tested through the gateway. These tests need a faulty server or the package's insides.

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"
)

var options = Options{ConnectTimeout: 20 * time.Second, ResponseTimeout: 20 * time.Second}

type unobserved struct{}

func (unobserved) FirstByte(bool) {}

func pass(u *Upstream, r *http.Request) (*httptest.ResponseRecorder, error) {
	var x Exchange
	defer x.Close()
	w := httptest.NewRecorder()
	if err := x.Open(w, r, &Front{Stall: time.Minute}); err != nil {
		return w, err
	}
	resp, err := x.Send(u)
	if err != nil {
		return w, err
	}
	return w, x.Relay(resp, unobserved{})
}

func request(tb testing.TB, method string) *http.Request {
	return httptest.NewRequestWithContext(tb.Context(), method, "/", nil)
}

// rawUpstream hands each connection to serve, and closes it afterwards.
func rawUpstream(tb testing.TB, serve func(net.Conn, *bufio.Reader)) *Upstream {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn, bufio.NewReader(conn))
			}()
		}
	}()
	u := NewUpstream(&url.URL{Scheme: "http", Host: listener.Addr().String()}, options)
	tb.Cleanup(func() {
		u.Close()
		_ = listener.Close()
	})
	return u
}

func reply(body string) string { return "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n" + body }

func TestBytesThatNobodyAskedForReachNoClient(t *testing.T) {
	for method, first := range map[string]string{"GET": reply("first") + reply("stray"), "HEAD": reply("")} {
		accepted := make(chan net.Conn, 2)
		var connections atomic.Int64
		u := rawUpstream(t, func(conn net.Conn, r *bufio.Reader) {
			accepted <- conn
			text := reply("fresh")
			if connections.Add(1) == 1 {
				text = first
			}
			_, _ = http.ReadRequest(r)
			_, _ = io.WriteString(conn, text)
			_, _ = io.Copy(io.Discard, r)
		})
		_, err := pass(u, request(t, method))
		require.NoError(t, err)
		if method == http.MethodHead {
			_, _ = io.WriteString(<-accepted, reply("stray"))
			require.Eventually(t, func() bool { return !u.idle.conns[0].socket.Quiet() }, time.Minute, 100*time.Microsecond)
		}
		w, err := pass(u, request(t, http.MethodGet))
		require.NoError(t, err)
		assert.Equal(t, "fresh", w.Body.String(), method)
	}
}

func TestAnHTTP2RequestCannotSplitTheRequestLine(t *testing.T) {
	u := rawUpstream(t, func(conn net.Conn, r *bufio.Reader) {
		line, _ := r.ReadString('\n')
		_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"+line)
	})
	r := request(t, http.MethodGet)
	r.ProtoMajor, r.RequestURI, r.URL = 2, "/a b?c d", &url.URL{Path: "/a b", RawQuery: "c d"}
	w, err := pass(u, r)
	require.NoError(t, err)
	assert.Equal(t, "GET /a%20b?c%20d HTTP/1.1\r\n", w.Body.String())
	r.Method = "GET /other"
	_, err = pass(u, r)
	require.ErrorIs(t, err, ErrClient)
}

func TestARequestThatMeetsAClosingConnectionIsRepeatedOnlyIfSafe(t *testing.T) {
	for method, repeated := range map[string]bool{"GET": true, "POST": false} {
		u := rawUpstream(t, func(conn net.Conn, r *bufio.Reader) {
			_, _ = http.ReadRequest(r)
			_, _ = io.WriteString(conn, reply("first"))
			_, _ = http.ReadRequest(r)
		})
		_, err := pass(u, request(t, method))
		require.NoError(t, err)
		u.idle.conns[0].idleSince = time.Now().Add(time.Minute) // however slowly the test runs
		_, err = pass(u, request(t, method))
		assert.Equal(t, repeated, err == nil, method)
	}
}

func TestResponsesThatCannotBeTrustedAreErrors(t *testing.T) {
	for _, text := range []string{
		"SSH-2.0-OpenSSH\r\n", "HTTP/1.1 099 Odd\r\n\r\n", "HTTP/1.1 101 Unasked\r\nUpgrade: x\r\n\r\n", reply("cut"),
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
		"HTTP/1.1 200 OK\r\nX-Long: " + strings.Repeat("x", 2*maxResponseHeader) + "\r\n\r\n",
	} {
		u := rawUpstream(t, func(conn net.Conn, r *bufio.Reader) {
			_, _ = http.ReadRequest(r)
			_, _ = io.WriteString(conn, text)
		})
		_, err := pass(u, request(t, http.MethodGet))
		require.Error(t, err, "%.60q", text)
		assert.NotErrorIs(t, err, ErrClient)
	}
}

// resolver answers every name with 127.0.0.N, without a network.
func resolver(n *atomic.Uint32) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			query := make([]byte, 1024)
			size, _ := server.Read(query)
			var m dnsmessage.Message
			if size < 2 || m.Unpack(query[2:size]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, byte(n.Load())}},
				}}
			}
			packed, _ := m.Pack()
			_, _ = server.Write(append([]byte{0, byte(len(packed))}, packed...))
		}()
		return client, nil
	}}
}

func TestTrafficFollowsANameToItsNewAddress(t *testing.T) {
	port := "0"
	for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host+":"+port)
		require.NoError(t, err)
		_, port, _ = net.SplitHostPort(listener.Addr().String())
		server := &http.Server{ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, host) })
		server.Protocols.SetHTTP1(true)
		server.Protocols.SetUnencryptedHTTP2(true)
		go server.Serve(listener) //nolint:errcheck // ends with Close
		defer server.Close()
	}
	for _, protocol := range []Protocol{HTTP1, HTTP2} {
		var n atomic.Uint32
		u := NewUpstream(&url.URL{Scheme: "http", Host: "app.test:" + port}, options)
		defer u.Close()
		u.protocol, u.dialer.Resolver = protocol, resolver(&n)
		for _, want := range []string{"127.0.0.1", "127.0.0.2"} {
			n.Add(1)
			_, err := u.Probe(t.Context(), "", "/")
			require.NoError(t, err)
			w, err := pass(u, request(t, http.MethodGet))
			require.NoError(t, err)
			assert.Equal(t, want, w.Body.String())
		}
	}
}

// FuzzRequest checks that whatever net/http accepts from a client is exactly one request upstream.
func FuzzRequest(f *testing.F) {
	f.Add("POST /a?b HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\nConnection: Content-Length\r\nx_sluice_variant: 1\r\n\r\nab")
	f.Add("PUT http://x/%2f HTTP/1.1\r\nHost: y\r\nTransfer-Encoding: chunked\r\nTrailer: A, X-Sluice-B\r\n\r\n1\r\na\r\n0\r\nA: 1\r\nX-Sluice-B: 2\r\n\r\n")
	f.Add("GET x:y HTTP/1.0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		parse := func() (*http.Request, error) { return http.ReadRequest(bufio.NewReader(strings.NewReader(text))) }
		original, err := parse()
		if err != nil || original.Method == http.MethodConnect || original.Header["Expect"] != nil {
			return
		}
		want, err := io.ReadAll(original.Body)
		if err != nil {
			return
		}
		served := make(chan struct{})
		u := rawUpstream(t, func(conn net.Conn, r *bufio.Reader) {
			defer close(served)
			got, err := http.ReadRequest(r)
			if !assert.NoError(t, err) {
				return
			}
			body, err := io.ReadAll(got.Body)
			assert.NoError(t, err)
			assert.Equal(t, original.Method+string(want), got.Method+string(body))
			for _, h := range []http.Header{got.Header, got.Trailer} {
				for name := range h {
					assert.NotRegexp(t, `(?i)^x[-_]sluice[-_]`, name)
				}
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 204 Done\r\nConnection: close\r\n\r\n")
			rest, _ := io.ReadAll(r)
			assert.Empty(t, rest)
		})
		r, _ := parse()
		if _, err = pass(u, r); r.URL.Opaque != "" {
			require.ErrorIs(t, err, ErrClient)
			return
		}
		require.NoError(t, err)
		<-served
	})
}

// FuzzResponse checks that no reply from an instance hangs or crashes the proxy, or shows a client a private header.
func FuzzResponse(f *testing.F) {
	f.Add(reply("hello"))
	f.Add("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTrailer: X-Sluice-Outcome\r\n\r\n0\r\nX-Sluice-Outcome: ok\r\n\r\n")
	var next atomic.Pointer[string]
	u := rawUpstream(f, func(conn net.Conn, r *bufio.Reader) {
		_, _ = http.ReadRequest(r)
		_, _ = io.WriteString(conn, *next.Load())
	})
	f.Fuzz(func(t *testing.T, text string) {
		next.Store(&text)
		w, _ := pass(u, request(t, http.MethodGet))
		for name := range w.Header() {
			require.NotRegexp(t, `(?i)^(Trailer:)?x-sluice-`, name)
		}
	})
}
