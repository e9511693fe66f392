package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

// PublicListener is the name of the listener at Gateway.Listen.
const PublicListener = "public"

// Gateway sets up sluice-gateway.
type Gateway struct {
	Listen      string              `koanf:"listen"`
	AdminListen string              `koanf:"admin_listen"`
	AdminTLS    ServerTLS           `koanf:"admin_tls"`
	Listeners   map[string]Listener `koanf:"listeners"`
	Limits      GatewayLimits       `koanf:"limits"`

	Certificates []ServerTLS `koanf:"certificates"`
	ACME         ACME        `koanf:"acme"`
	// UpstreamCAFile verifies https instances, in place of the system's roots.
	UpstreamCAFile string `koanf:"upstream_ca_file" path:"true"`

	Region     string   `koanf:"region"`
	Neighbours []string `koanf:"neighbours"`
	MaxWeight  int      `koanf:"max_weight"`
	// WeightOverrides is keyed by service/version or service/version/instance.
	WeightOverrides map[string]int           `koanf:"weight_overrides"`
	Services        map[string]StaticService `koanf:"services"`

	TrustedProxies []string  `koanf:"trusted_proxies"`
	ServerHeader   bool      `koanf:"server_header"`
	AccessLog      AccessLog `koanf:"access_log"`
}

// Listener is a port that takes traffic.
type Listener struct {
	Address string `koanf:"address"`
	TLS     bool   `koanf:"tls"`
	// Internal listeners serve only the services that name them.
	Internal      bool `koanf:"internal"`
	RedirectHTTPS bool `koanf:"redirect_https"`
}

// GatewayLimits bounds what a client can make the gateway hold.
type GatewayLimits struct {
	HeaderBytes   int               `koanf:"header_bytes"`
	HeaderTimeout timespan.Duration `koanf:"header_timeout"`
	StallTimeout  timespan.Duration `koanf:"stall_timeout"`
	IdleTimeout   timespan.Duration `koanf:"idle_timeout"`
	// ShutdownTimeout is how long open requests may run on after SIGTERM, and UpgradeTimeout after an upgrade.
	ShutdownTimeout timespan.Duration `koanf:"shutdown_timeout"`
	UpgradeTimeout  timespan.Duration `koanf:"upgrade_timeout"`
}

// ACME obtains certificates for the hosts of the services. Accepting the authority's terms turns it on.
type ACME struct {
	AcceptTerms bool   `koanf:"accept_terms"`
	Email       string `koanf:"email"`
	// Directory defaults to Let's Encrypt.
	Directory string `koanf:"directory"`
	CAFile    string `koanf:"ca_file" path:"true"`
}

// StaticService is a service that the file defines, rather than the admin API.
type StaticService struct {
	Routing   api.Service             `koanf:",squash"`
	Instances map[string]api.Instance `koanf:"instances"`
}

// AccessLog writes a line of JSON for each request, to File or else to standard output.
type AccessLog struct {
	Enabled bool   `koanf:"enabled"`
	File    string `koanf:"file" path:"true"`
}

func defaultGateway() Gateway {
	return Gateway{
		Listen: ":8080", AdminListen: "127.0.0.1:8081", MaxWeight: 1000, ServerHeader: true,
		Limits: GatewayLimits{
			HeaderBytes:     64 << 10,
			HeaderTimeout:   timespan.Duration(10 * time.Second),
			StallTimeout:    timespan.Duration(time.Minute),
			IdleTimeout:     timespan.Duration(2 * time.Minute),
			ShutdownTimeout: timespan.Duration(30 * time.Second),
			UpgradeTimeout:  timespan.Duration(time.Hour),
		},
	}
}

// AllListeners returns the listeners by name, the public one included.
func (g Gateway) AllListeners() map[string]Listener {
	all := map[string]Listener{}
	maps.Copy(all, g.Listeners)
	public := all[PublicListener]
	public.Address = cmp.Or(public.Address, g.Listen)
	all[PublicListener] = public
	return all
}

// CheckService reports what keeps this gateway from serving s.
func (g Gateway) CheckService(s api.Service) error {
	if err := s.Validate(); err != nil {
		return err
	}
	known := g.AllListeners()
	for _, name := range s.Listeners {
		if _, ok := known[name]; !ok {
			return fmt.Errorf("listeners: the gateway has no listener %.60q, only %q; add it under gateway.listeners",
				name, slices.Sorted(maps.Keys(known)))
		}
	}
	return nil
}

// Trusted parses TrustedProxies, in which a bare address stands for itself.
func (g Gateway) Trusted() ([]netip.Prefix, error) {
	var prefixes []netip.Prefix
	for _, text := range g.TrustedProxies {
		prefix, err := netip.ParsePrefix(text)
		if addr, bare := netip.ParseAddr(text); bare == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a range such as 10.0.0.0/8", text)
		}
		prefixes = append(prefixes, prefix)
	}
	return prefixes, nil
}

// Validate reports every setting that cannot work.
func (g Gateway) Validate() error {
	_, untrusted := g.Trusted()
	errs := []error{
		under("listen", checkListen(g.Listen)), under("admin_listen", checkListen(g.AdminListen)),
		under("admin_tls", g.AdminTLS.Validate()), under("trusted_proxies", untrusted),
		under("limits", g.Limits.validate()), under("acme", g.ACME.validate()),
		checkEach("listeners", g.Listeners, g.checkListener), checkEach("services", g.Services, g.checkStatic),
	}
	if g.MaxWeight < 100 || g.MaxWeight > 1e6 {
		errs = append(errs, errors.New("max_weight must be from 100, the default weight, to 1000000"))
	}
	if g.Listeners[PublicListener].Address != "" {
		errs = append(errs, errors.New("listeners.public: its address is the key listen"))
	}
	for name, listener := range g.Listeners {
		if name != PublicListener {
			errs = append(errs, under("listeners."+name+".address", checkListen(listener.Address)))
		}
	}
	for i, pair := range g.Certificates {
		if pair.CertFile == "" || pair.KeyFile == "" {
			errs = append(errs, fmt.Errorf("certificates[%d]: give both cert_file and key_file", i))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.WeightOverrides)) {
		if parts := strings.Split(key, "/"); len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
			errs = append(errs, fmt.Errorf("weight_overrides: %q is neither SERVICE/VERSION nor SERVICE/VERSION/INSTANCE", key))
		}
		errs = append(errs, under("weight_overrides."+key, api.CheckWeight(g.WeightOverrides[key], g.MaxWeight)))
	}
	return errors.Join(errs...)
}

func (g Gateway) checkListener(l Listener) error {
	switch {
	case l.TLS && len(g.Certificates) == 0 && !g.ACME.AcceptTerms:
		return errors.New("tls needs gateway.certificates or gateway.acme")
	case l.TLS && l.RedirectHTTPS:
		return errors.New("redirect_https belongs on a listener without tls")
	}
	return nil
}

func (g Gateway) checkStatic(s StaticService) error {
	errs := []error{g.CheckService(s.Routing)}
	for _, id := range slices.Sorted(maps.Keys(s.Instances)) {
		errs = append(errs, under("instances", api.CheckInstanceID(id)), under("instances."+id, s.Instances[id].Validate(g.MaxWeight)))
	}
	return errors.Join(errs...)
}

func (l GatewayLimits) validate() error {
	if l.HeaderBytes < 1<<10 || min(l.HeaderTimeout, l.StallTimeout, l.IdleTimeout, l.ShutdownTimeout, l.UpgradeTimeout) <= 0 {
		return errors.New("header_bytes must be at least 1024, and each timeout above zero")
	}
	return nil
}

func (a ACME) validate() error {
	if a != (ACME{}) && !a.AcceptTerms {
		return errors.New("set accept_terms: true to agree to the certificate authority's terms of service")
	}
	return under("directory", checkURL(a.Directory))
}
