package daemon

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/config"
)

func (d *daemon) listen() (err error) {
	cfg := d.cfg.Gateway
	listeners := cfg.AllListeners()
	clients := &crowd{strict: true, leastIdle: 100 * time.Millisecond, limit: func() int64 { return d.gateway.Router.Admission.Capacity().Clients }}
	admins := &crowd{leastIdle: 10 * time.Millisecond, limit: func() int64 { return d.gateway.Router.Admission.Capacity().Admins }}
	for _, name := range slices.Sorted(maps.Keys(listeners)) {
		setting := "gateway.listeners." + name + ".address"
		if name == config.PublicListener {
			setting = "--listen or gateway.listen"
		}
		var secure *tls.Config
		if listeners[name].TLS {
			secure = d.certs.config()
		}
		s, err := d.bind(name, listeners[name].Address, setting, secure, clients)
		if err != nil {
			return err
		}
		d.traffic = append(d.traffic, s)
	}

	secure, err := cfg.AdminTLS.Config()
	if err != nil {
		return err
	}
	d.admin, err = d.bind("admin", cfg.AdminListen, "--admin-listen or gateway.admin_listen", secure, admins)
	return err
}

func (d *daemon) bind(name, address, setting string, secure *tls.Config, c *crowd) (*server, error) {
	listener, err := d.inherit(address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("cannot listen on %s: the address is already in use. Stop what uses it, or choose another with %s", address, setting)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("cannot listen on %s: permission denied. Grant CAP_NET_BIND_SERVICE, or choose a port above 1023 with %s", address, setting)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: %w. Check %s", address, err, setting)
	}
	return newServer(name, &crowdListener{Listener: listener, crowd: c}, secure, d.cfg.Gateway.Limits), nil
}

// inherit takes a listener from the process that this one replaces, or opens it.
func (d *daemon) inherit(address string) (net.Listener, error) {
	// The count tells apart listeners that ask for the same address, as those on port 0 do.
	d.bound[address]++
	key := fmt.Sprint(address, "#", d.bound[address])
	var cause error
	listener, err := d.upgrader.ListenWithCallback("tcp", key, func(network, _ string) (l net.Listener, err error) {
		l, cause = net.Listen(network, address)
		return l, cause
	})
	if cause != nil {
		return nil, cause // the upgrader's error does not wrap it
	}
	return listener, err
}

func (d *daemon) trafficHandler(name string) http.Handler {
	handler, listener := d.gateway.Router.Handler(name), d.cfg.Gateway.AllListeners()[name]
	if listener.RedirectHTTPS {
		handler = http.HandlerFunc(redirectHTTPS)
	}
	if d.certs.acme != nil && !listener.TLS && !listener.Internal {
		handler = d.certs.answerChallenges(handler)
	}
	return handler
}

func redirectHTTPS(w http.ResponseWriter, r *http.Request) {
	http.Redirect(w, r, "https://"+withoutPort(r.Host)+r.URL.RequestURI(), http.StatusPermanentRedirect)
}

func withoutPort(host string) string {
	if _, port, err := net.SplitHostPort(host); err == nil {
		return strings.TrimSuffix(host, ":"+port)
	}
	return host
}
