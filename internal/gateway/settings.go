package gateway

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/traffic"
)

// settings is the configuration in the form that requests use. A reload replaces it whole.
type settings struct {
	config.Gateway
	listeners map[string]config.Listener
	front     proxy.Front
	roots     *x509.CertPool
	// overrides holds the configured weights by service.
	overrides map[string]routing.Overrides
}

func (g *Gateway) newSettings(cfg config.Gateway) (*settings, error) {
	trusted, err := cfg.Trusted()
	if err != nil {
		return nil, err
	}
	upstreamTLS, err := config.ClientTLS{CAFile: cfg.UpstreamCAFile}.Config()
	if err != nil {
		return nil, fmt.Errorf("gateway.upstream_ca_file: %w", err)
	}
	s := &settings{
		Gateway: cfg, listeners: cfg.AllListeners(), roots: upstreamTLS.RootCAs, overrides: map[string]routing.Overrides{},
		front: proxy.Front{Trusted: trusted, Untrusted: g.Router.Untrusted.Count, Stall: cfg.Limits.StallTimeout.Std()},
	}
	for key, weight := range cfg.WeightOverrides {
		service, rest, _ := strings.Cut(key, "/")
		version, instance, _ := strings.Cut(rest, "/")
		if s.overrides[service] == nil {
			s.overrides[service] = routing.Overrides{}
		}
		s.overrides[service][routing.Key{Version: version, Instance: instance}] = weight
	}
	return s, nil
}

func (g *Gateway) use(s *settings) {
	g.settings.Store(s)
	g.Router.Front.Store(&s.front)
}

// addresses lists every way in to a service.
func (s *settings) addresses(spec api.Service) (addresses []routing.Address) {
	prefixes := spec.Paths
	if len(prefixes) == 0 {
		prefixes = []string{"/"}
	}
	for name, listener := range s.listeners {
		if len(spec.Listeners) == 0 && !listener.Internal || slices.Contains(spec.Listeners, name) {
			for _, host := range spec.Hosts {
				for _, prefix := range prefixes {
					addresses = append(addresses, routing.Address{Listener: name, Host: host, Prefix: prefix})
				}
			}
		}
	}
	return addresses
}

// Reload applies a configuration whose listeners are the same. After an error the old one stays.
func (g *Gateway) Reload(cfg *config.Config) error {
	next, err := g.newSettings(cfg.Gateway)
	if err != nil {
		return err
	}
	root, err := auth.Root(cfg.GatewayToken())
	if err != nil {
		return fmt.Errorf("generating the gateway's token: %w", err)
	}
	tokens := []auth.Token{root}
	for _, t := range cfg.Tokens {
		// The file also lists sluiced's tokens, whose secrets this process may not have.
		if slices.Contains(t.Scopes, auth.RouterRead) || slices.Contains(t.Scopes, auth.RouterWrite) {
			tokens = append(tokens, t)
		}
	}
	if _, err := auth.NewStore(tokens); err != nil {
		return err
	}
	sink, err := traffic.OpenSink(cfg.Gateway.AccessLog)
	if err != nil {
		return err
	}

	g.writes.Lock()
	defer g.writes.Unlock()
	if err := g.apply(func(c *change) error { return c.defineStatic(next.Services) }); err != nil {
		sink.Close()
		return err
	}
	g.use(next)
	g.Router.AccessLog.Use(sink)
	for _, s := range g.all() {
		s.refresh()
	}
	return g.Tokens.Replace(tokens)
}

// defineStatic makes the stored services agree with the file's. What the admin API added to one
// of them, such as weights or further instances, stays.
func (c *change) defineStatic(static map[string]config.StaticService) error {
	for _, s := range c.gateway.all() {
		if _, defined := static[s.Name]; !defined && s.View().Static {
			c.draft(s.Name).deleted = true
		}
	}
	for name, defined := range static {
		d := c.draft(name)
		d.Spec, d.Static = defined.Routing, true
		maps.DeleteFunc(d.Instances, func(id string, in instanceRecord) bool {
			_, kept := defined.Instances[id]
			return in.Static && !kept
		})
		for id, in := range defined.Instances {
			d.register(id, instanceRecord{Instance: in, Static: true})
		}
	}
	return nil
}
