package config

import (
	"cmp"
	"net"
	"os"
	"path/filepath"

	"sluice/internal/secret"
)

// DefaultFile is the configuration that sluiced reads when none is named.
func DefaultFile() string {
	const here, system = "sluice.yaml", "/etc/sluice/sluice.yaml"
	if !exists(here) && exists(system) {
		return cmp.Or(os.Getenv("SLUICE_CONFIG"), system)
	}
	return cmp.Or(os.Getenv("SLUICE_CONFIG"), here)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// GatewayToken is where the gateway's token with every scope is kept.
func (c *Config) GatewayToken() secret.Ref {
	return c.rootToken("SLUICE_GATEWAY_TOKEN", "gateway.token")
}

// AdminToken is where sluiced's token with every scope is kept.
func (c *Config) AdminToken() secret.Ref { return c.rootToken("SLUICE_ADMIN_TOKEN", "sluiced.token") }

func (c *Config) rootToken(variable, file string) secret.Ref {
	if os.Getenv(variable) != "" {
		return secret.Ref{Env: variable}
	}
	return secret.Ref{File: filepath.Join(c.DataDir, file)}
}

// URLFile is where a running sluiced leaves its address for the CLI.
func (c *Config) URLFile() string { return filepath.Join(c.DataDir, "sluiced.url") }

// LedgerLostFile exists from when sluiced finds its ledger gone until the owner deletes it.
func (c *Config) LedgerLostFile() string { return filepath.Join(c.DataDir, "ledger.lost") }

// PublicURL is the base of links to sluiced's pages.
func (c *Config) PublicURL() string { return cmp.Or(c.API.URL, LocalURL(c.API.Listen, c.API.TLS)) }

// LocalURL is how a program on the same host reaches a listener.
func LocalURL(listen string, tls ServerTLS) string {
	host, port, _ := net.SplitHostPort(listen) // validated on load
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if tls.Enabled() {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// GatewayEndpoints lists the gateways that sluiced drives, each with its token.
func (c *Config) GatewayEndpoints() []Endpoint {
	endpoints := append([]Endpoint(nil), c.Gateways...)
	if len(endpoints) == 0 {
		own := c.Gateway.AdminTLS
		endpoints = []Endpoint{{URL: LocalURL(c.Gateway.AdminListen, own), TLS: ClientTLS{CAFile: own.CertFile}}}
	}
	for i := range endpoints {
		endpoints[i].Token = cmp.Or(endpoints[i].Token, c.GatewayToken())
	}
	return endpoints
}
