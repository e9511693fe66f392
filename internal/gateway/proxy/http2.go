package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"time"
)

func (u *Upstream) http2Transport() *http.Transport {
	for {
		if t := u.http2.Load(); t != nil {
			return t
		}
		u.http2.CompareAndSwap(nil, u.newHTTP2Transport())
	}
}

// dropHTTP2 lets go of the whole transport, which would otherwise keep adding streams to a busy connection.
func (u *Upstream) dropHTTP2() {
	if t := u.http2.Swap(nil); t != nil {
		t.CloseIdleConnections()
	}
}

func (u *Upstream) newHTTP2Transport() *http.Transport {
	// dial adds TLS where it is wanted, so the transport always sees HTTP/2 with prior knowledge.
	t := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			stream, _, err := u.dial(ctx, "h2")
			return struct{ net.Conn }{stream}, err
		},
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		IdleConnTimeout:        maxIdleTime,
		ResponseHeaderTimeout:  u.timeout,
		ExpectContinueTimeout:  continueWait,
		MaxResponseHeaderBytes: maxResponseHeader,
		// gRPC servers hang up on a client that pings more often than every five minutes.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 6 * time.Minute, WriteByteTimeout: u.timeout},
	}
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}

func (u *Upstream) sendHTTP2(x *Exchange) (*http.Response, error) {
	// The transport's goroutines can outlive this call, so they get copies and lose the client when it returns.
	var mu sync.Mutex
	waiting := true
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		waiting = false
	}()
	ctx := httptrace.WithClientTrace(x.r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if waiting {
				x.inform(status, http.Header(header))
			}
			return nil
		},
	})
	resp, err := u.http2Transport().RoundTrip(u.http2Request(x).WithContext(ctx))
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() && !errors.Is(err, ErrUnreachable) {
		return nil, fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	if err == nil && (bodiless(resp.StatusCode) || x.r.Method == http.MethodHead) {
		_ = resp.Body.Close()
		resp.Body = http.NoBody // the transport would hold it to its Content-Length
	}
	return resp, err
}

func (u *Upstream) http2Request(x *Exchange) *http.Request {
	target := &url.URL{Scheme: "http", Host: u.address}
	target.Opaque, target.RawQuery, target.ForceQuery = strings.Cut(x.target(), "?")
	if strings.HasPrefix(target.Opaque, "//") { // which Opaque would take for a host
		target.Opaque, target.Path, target.RawPath = "", x.r.URL.Path, x.r.URL.RawPath
	}
	out := &http.Request{Method: x.r.Method, URL: target, Host: x.r.Host, Header: x.r.Header.Clone(), ContentLength: x.r.ContentLength}
	for _, f := range x.added {
		out.Header[f.name] = []string{f.value}
	}
	if out.Header["User-Agent"] == nil {
		out.Header["User-Agent"] = []string{""} // or Go adds its own
	}
	switch {
	case x.upload != nil:
		out.Body, out.Trailer = x.upload.detachable(), x.upload.trailer
	case x.held != nil:
		held := bytes.Clone(x.held.bytes)
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(held)), nil }
		out.Body, _ = out.GetBody()
	}
	return out
}
