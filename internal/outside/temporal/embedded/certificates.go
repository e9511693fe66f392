package embedded

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"go.temporal.io/server/common/rpc/encryption"

	"sluice/internal/config"
)

const internalName = "temporal.sluice.internal"

// certificates closes the internal ports, which bypass the authorizer, to all but this process.
// It implements encryption.TLSConfigProvider.
type certificates struct {
	// internal serves both ends: one self-signed certificate, which trusts only itself.
	internal *tls.Config
	// frontend is nil unless the owner gave a certificate.
	frontend *tls.Config
}

func newCertificates(frontend config.ServerTLS) (*certificates, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		DNSNames:    []string{internalName},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		// The key dies with the process, and no step of the clock may end it sooner.
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	c := &certificates{internal: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: internalName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}}
	if c.frontend, err = frontend.Config(); err != nil {
		return nil, fmt.Errorf("temporal.tls: %w", err)
	}
	return c, nil
}

func (c *certificates) GetInternodeServerConfig() (*tls.Config, error) { return c.internal, nil }
func (c *certificates) GetInternodeClientConfig() (*tls.Config, error) { return c.internal, nil }
func (c *certificates) GetFrontendServerConfig() (*tls.Config, error)  { return c.frontend, nil }
func (c *certificates) GetFrontendClientConfig() (*tls.Config, error)  { return c.internal, nil }

func (c *certificates) GetRemoteClusterClientConfig(string) (*tls.Config, error) {
	return c.internal, nil
}

func (c *certificates) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}
