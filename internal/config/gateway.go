package config

import "errors"

// Gateway sets up sluice-gateway.
type Gateway struct {
	Listen      string    `koanf:"listen"`
	AdminListen string    `koanf:"admin_listen"`
	AdminTLS    ServerTLS `koanf:"admin_tls"`
}

func defaultGateway() Gateway { return Gateway{Listen: ":8080", AdminListen: "127.0.0.1:8081"} }

// Validate reports every setting that cannot work.
func (g Gateway) Validate() error {
	return errors.Join(
		under("listen", checkListen(g.Listen)), under("admin_listen", checkListen(g.AdminListen)),
		under("admin_tls", g.AdminTLS.Validate()))
}
