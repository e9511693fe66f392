package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"sluice/internal/config"
)

const (
	// upgradeGrace is how long idle connections stay open after an upgrade. One that is used in
	// that time is told to close after its response, so no request meets a closing connection.
	upgradeGrace = 2 * time.Second
	poll         = 10 * time.Millisecond
)

// server is one listener.
type server struct {
	name     string
	listener *crowdListener
	http     *http.Server
	// interrupt cancels the requests in progress.
	interrupt context.CancelFunc
	retiring  atomic.Bool
	// active counts requests, including the tunnels that net/http no longer tracks.
	active atomic.Int64
}

func newServer(name string, listener *crowdListener, secure *tls.Config, limits config.GatewayLimits) *server {
	base, interrupt := context.WithCancel(context.Background())
	s := &server{name: name, listener: listener, interrupt: interrupt}
	s.http = &http.Server{
		BaseContext:                  func(net.Listener) context.Context { return base },
		ConnState:                    noteState,
		ConnContext:                  withClient,
		TLSConfig:                    secure,
		Protocols:                    new(http.Protocols),
		MaxHeaderBytes:               limits.HeaderBytes,
		ReadHeaderTimeout:            limits.HeaderTimeout.Std(),
		IdleTimeout:                  limits.IdleTimeout.Std(),
		HTTP2:                        &http.HTTP2Config{WriteByteTimeout: limits.StallTimeout.Std()},
		DisableGeneralOptionsHandler: true,
		// Failed handshakes are the internet's background noise, and anyone could fill the log with them.
		ErrorLog: slog.NewLogLogger(quietHandler{slog.Default().Handler()}, slog.LevelWarn),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(secure == nil)
	return s
}

// quietHandler drops what net/http says about clients that misbehave, and keeps what it says about us.
type quietHandler struct{ slog.Handler }

func (h quietHandler) Handle(ctx context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "panic") || strings.Contains(r.Message, "Accept error") {
		return h.Handler.Handle(ctx, r)
	}
	return nil
}

func (s *server) serve(handler http.Handler, failed chan<- error) {
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := clientIn(r); r.ProtoMajor == 1 {
			c.idleSince.Store(0) // net/http reports no StateActive for a request that it had already buffered
		} else {
			growStack(0)
			c.streams.Add(1)
			defer c.streams.Add(-1)
		}
		s.active.Add(1)
		defer s.active.Add(-1)
		if s.retiring.Load() || s.listener.crowd.crowded() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	slog.Info("listening", "listener", s.name, "address", s.listener.Addr().String(), "tls", s.http.TLSConfig != nil)
	var err error
	if s.http.TLSConfig != nil {
		err = s.http.ServeTLS(s.listener, "", "")
	} else {
		err = s.http.Serve(s.listener)
	}
	if !s.retiring.Load() {
		failed <- fmt.Errorf("listener %s: %w", s.name, err)
	}
}

// growStack has the runtime enlarge a new goroutine's stack while that is shallow. Left to itself it does so
// twice in the middle of each HTTP/2 request, and has to adjust every frame.
//
//go:noinline
func growStack(i int) byte {
	var room [4 << 10]byte
	return room[i]
}

// retire stops accepting, and has each connection close after its next response.
func (s *server) retire() {
	s.retiring.Store(true)
	_ = s.listener.Close()
}

// finish closes idle connections after the grace, and the others as their requests end or ctx does.
func (s *server) finish(ctx context.Context, grace time.Duration) {
	select {
	case <-time.After(grace):
	case <-ctx.Done():
	}
	_ = s.http.Shutdown(ctx)
	for s.active.Load() > 0 && ctx.Err() == nil {
		time.Sleep(poll)
	}
	_ = s.http.Close()
}
