// Package proxy moves bytes between a client and one instance. It knows nothing of releases.
//
// A request is opened once, sent to one upstream after another until one answers, and that answer
// is relayed. The header rules and the sorting of failures are the same for every protocol.
package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/internal/gateway/header"
)

// Failures wrap one of these when their cause is known. Any other means that the upstream broke off.
var (
	// ErrUnreachable means that no connection was made, so nothing was sent.
	ErrUnreachable = errors.New("cannot connect")
	// ErrTimeout means that the upstream took the request and did not answer in time.
	ErrTimeout = errors.New("no response in time")
	// ErrClient means that the client hung up, stalled or sent a broken request.
	ErrClient = errors.New("the client failed")
	// ErrOverloaded means that this process lacked the descriptors, ports or memory to connect.
	ErrOverloaded = errors.New("the gateway is overloaded")
)

// Front is how clients are treated.
type Front struct {
	// Trusted peers are proxies whose forwarding headers are passed on.
	Trusted []netip.Prefix
	// Untrusted, if set, is told of each request from another peer whose forwarding headers were dropped.
	Untrusted func(peer string)
	// Stall is how long a client may take to send or accept the next piece of a body.
	Stall time.Duration
}

// Exchange is one client request on its way through.
type Exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	control http.ResponseController
	stall   time.Duration

	// added holds the headers that the proxy sets. Keeping them out of the request's map saves growing it.
	added []field
	space [8]field
	// upgrade is the protocol that the client asks to switch to.
	upgrade string
	grpc    bool
	secure  bool

	// A body is either small enough to hold, or streamed by upload.
	held   *buffer
	upload *upload
}

type field struct{ name, value string }

// Open applies the header rules to r, in place, and reads its body if that is small.
// The caller must call Close before its handler returns, even after an error.
func (x *Exchange) Open(w http.ResponseWriter, r *http.Request, front *Front) error {
	*x = Exchange{w: w, r: r, control: *http.NewResponseController(w), stall: front.Stall}
	// net/http lets these through, and an HTTP/1 server could read them as a request for something else.
	if r.URL.Opaque != "" || r.ProtoMajor == 2 && (!httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host)) {
		return fmt.Errorf("%w: its method, host or target is malformed", ErrClient)
	}
	x.added = x.space[:0]
	x.grpc = r.ProtoMajor == 2 && isGRPC(header.First(r.Header, "Content-Type"))
	x.rewriteRequest(front)
	return x.openBody()
}

// Set gives the upstream a header. It is meant for private ones, which no client can send.
func (x *Exchange) Set(name, value string) {
	for i := range x.added {
		if x.added[i].name == name {
			x.added[i].value = value
			return
		}
	}
	x.added = append(x.added, field{name, value})
}

// Secure reports whether the client used TLS, here or at a trusted proxy.
func (x *Exchange) Secure() bool { return x.secure }

// GRPC reports whether the request is a gRPC call.
func (x *Exchange) GRPC() bool { return x.grpc }

// Send passes the request to an upstream and returns once the final response's header is in.
// The response must go to Relay, or have its body closed.
func (x *Exchange) Send(u *Upstream) (*http.Response, error) {
	send := u.sendHTTP1
	if x.upgrade == "" && (u.protocol == HTTP2 || u.protocol == Auto && x.grpc) {
		send = u.sendHTTP2
	}
	resp, err := send(x)
	return resp, x.blame(err)
}

// blame keeps a failure that the client caused from being held against the upstream.
func (x *Exchange) blame(err error) error {
	if err != nil && (x.r.Context().Err() != nil || x.upload != nil && x.upload.failed.Load()) {
		return fmt.Errorf("%w: %v", ErrClient, err) //nolint:errorlint // the upstream's error is only a symptom
	}
	return err
}

// Repeatable reports whether the request can be sent again although an upstream may have acted on it.
func (x *Exchange) Repeatable() bool {
	switch x.r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return x.upload == nil
	default:
		return false
	}
}

// CanRetry reports whether another upstream may be tried after Send failed with err.
// A timeout is final: the client has waited long enough, and a request that hangs one instance can hang the next.
func (x *Exchange) CanRetry(err error) bool {
	if errors.Is(err, ErrUnreachable) {
		return x.upload == nil || !x.upload.started.Load()
	}
	return x.Repeatable() && !errors.Is(err, ErrClient) && !errors.Is(err, ErrTimeout) && !errors.Is(err, ErrOverloaded)
}

// Refuse answers in the gateway's own name.
func (x *Exchange) Refuse(status int, message string) {
	x.closeAfterUpload()
	http.Error(x.w, message, status)
}

// Close releases what the exchange holds.
func (x *Exchange) Close() {
	if x.held != nil {
		x.held.release()
	}
	if x.upload != nil {
		x.upload.stop()
	}
	*x = Exchange{}
}

func isGRPC(contentType string) bool {
	rest, ok := strings.CutPrefix(contentType, "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}
