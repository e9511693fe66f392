package config

import (
	"errors"
	"fmt"
	"net"

	"sluice/internal/secret"
)

// Temporal chooses the Temporal server. The standard TEMPORAL_* variables work too, and win.
type Temporal struct {
	// Listen and TLS set up the embedded server's frontend.
	Listen string    `koanf:"listen"`
	TLS    ServerTLS `koanf:"tls"`
	// Address names an external cluster, and switches the embedded server off.
	Address   string     `koanf:"address"`
	Namespace string     `koanf:"namespace"`
	APIKey    secret.Ref `koanf:"api_key"`
	// UIURL is the external cluster's UI, for links from the release pages.
	UIURL string `koanf:"ui_url"`
}

func defaultTemporal() Temporal { return Temporal{Listen: "127.0.0.1:7233"} }

// Validate reports every setting that cannot work.
func (t Temporal) Validate() error {
	errs := []error{under("listen", checkListen(t.Listen)), under("tls", t.TLS.Validate()), under("ui_url", checkURL(t.UIURL))}
	if _, _, err := net.SplitHostPort(t.Address); t.Address != "" && err != nil {
		errs = append(errs, fmt.Errorf("address: %q is not of the form host:port", t.Address))
	}
	return errors.Join(errs...)
}
