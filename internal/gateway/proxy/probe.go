package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"sluice/internal/gateway/header"
)

// maxProbeBody is how much of a check's response is read for the sake of keeping its connection.
const maxProbeBody = 4 << 10

var probeHeader = http.Header{"User-Agent": {"sluice-gateway health check"}}

// Answer is what an upstream said to a check.
type Answer struct {
	Status   int
	Location string
}

func answerOf(resp *http.Response) Answer {
	return Answer{resp.StatusCode, header.First(resp.Header, "Location")}
}

// Probe checks the upstream. With a path it returns the answer to a GET; without, connecting is
// enough. It also retires connections that have gone stale.
func (u *Upstream) Probe(ctx context.Context, host, path string) (answer Answer, err error) {
	u.idle.sweep()
	if path == "" {
		stream, _, err := u.dial(ctx, "http/1.1")
		if err != nil {
			return Answer{}, err
		}
		defer stream.Close()
		u.follow(stream)
		return Answer{Status: http.StatusOK}, staysOpen(stream)
	}

	req := (&http.Request{Method: http.MethodGet, RequestURI: path, Host: cmp.Or(host, u.url.Host), Header: probeHeader}).WithContext(ctx)
	if u.protocol == HTTP2 {
		answer, err = u.probeHTTP2(req)
	} else {
		answer, err = u.probeHTTP1(req)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrOverloaded) {
		err = ErrTimeout
	}
	return answer, err
}

// probeHTTP1 shares the traffic's connections, which is several times cheaper than making one.
// A name always gets a new one, to see where it leads now.
func (u *Upstream) probeHTTP1(req *http.Request) (answer Answer, err error) {
	var resp *http.Response
	if x := (&Exchange{r: req}); u.fixed {
		resp, err = u.sendHTTP1(x)
	} else {
		resp, err = u.probeAnew(x)
	}
	if err != nil {
		return Answer{}, err
	}
	if u.fixed && resp.ContentLength >= 0 && resp.ContentLength <= maxProbeBody {
		_, _ = io.Copy(io.Discard, resp.Body) // on failure, Close drops the connection
	}
	return answerOf(resp), resp.Body.Close()
}

func (u *Upstream) probeAnew(x *Exchange) (*http.Response, error) {
	c, err := u.connect(x.r.Context())
	if err != nil {
		return nil, err
	}
	u.follow(c.stream)
	resp, err := c.roundTrip(x, time.Now())
	c.body.reusable = false
	return resp, err
}

func (u *Upstream) probeHTTP2(req *http.Request) (answer Answer, err error) {
	if req.URL, err = url.Parse("http://" + u.address + req.RequestURI); err != nil {
		return Answer{}, err
	}
	stream, _, err := u.dial(req.Context(), "h2")
	if err != nil {
		return Answer{}, err
	}
	defer stream.Close()
	u.follow(stream)
	once := u.newHTTP2Transport()
	once.DialContext = func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{stream}, nil }
	resp, err := once.RoundTrip(req)
	if err != nil {
		return Answer{}, err
	}
	_ = resp.Body.Close()
	return answerOf(resp), nil
}

// staysOpen sees through a port forwarder, such as Docker's for published ports, which accepts a
// connection and then closes it if nothing listens behind.
func staysOpen(stream net.Conn) error {
	_ = stream.SetReadDeadline(time.Now().Add(25 * time.Millisecond))
	if _, err := stream.Read(make([]byte, 16)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("the connection was accepted and closed at once: %w", err)
	}
	return nil
}

// follow drops the connections to an address that the upstream's name has left.
func (u *Upstream) follow(fresh net.Conn) {
	u.probing.Lock()
	defer u.probing.Unlock()
	peer := fresh.RemoteAddr().String()
	if u.peer != "" && u.peer != peer {
		u.Disconnect()
	}
	u.peer = peer
}
