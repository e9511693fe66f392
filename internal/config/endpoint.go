package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"sluice/internal/secret"
)

// Endpoint is an HTTP server that sluiced calls.
type Endpoint struct {
	URL      string     `koanf:"url"`
	Token    secret.Ref `koanf:"token"`
	Username string     `koanf:"username"`
	Password secret.Ref `koanf:"password"`
	TLS      ClientTLS  `koanf:"tls"`
}

// Validate checks the settings without reading any file.
func (e Endpoint) Validate() error {
	if (e.Username == "") != e.Password.IsZero() {
		return errors.New("username and password go together")
	}
	return errors.Join(under("url", checkURL(e.URL)), under("tls", e.TLS.Client.Validate()))
}

// Transport returns a round tripper with the endpoint's TLS settings and credentials.
func (e Endpoint) Transport() (http.RoundTripper, error) {
	tlsConfig, err := e.TLS.Config()
	// Every running release keeps a long poll open to each gateway.
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 512}
	return credentialed{e, base}, err
}

type credentialed struct {
	Endpoint
	base http.RoundTripper
}

func (c credentialed) RoundTrip(req *http.Request) (*http.Response, error) {
	source := c.Token
	if c.Username != "" {
		source = c.Password
	}
	// A redirect may lead to another host, which must not see the credentials.
	if own, err := url.Parse(c.URL); source.IsZero() || err != nil || own.Host != req.URL.Host {
		return c.base.RoundTrip(req)
	}
	value, err := source.Read()
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	if c.Username != "" {
		req.SetBasicAuth(c.Username, value)
	} else {
		req.Header.Set("Authorization", "Bearer "+value)
	}
	return c.base.RoundTrip(req)
}

func checkURL(text string) error {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("write a URL that starts with http:// or https://")
	}
	if u.User != nil {
		return errors.New("credentials do not go in a URL, which logs show")
	}
	return nil
}

// ServerTLS is a certificate and its key.
type ServerTLS struct {
	CertFile string `koanf:"cert_file" path:"true"`
	KeyFile  string `koanf:"key_file" path:"true"`
}

// Enabled reports whether a certificate is set.
func (t ServerTLS) Enabled() bool { return t.CertFile != "" }

// Validate checks that both files or neither are named.
func (t ServerTLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("cert_file and key_file go together")
	}
	return nil
}

// ClientTLS is whom a client trusts, and the certificate it shows.
type ClientTLS struct {
	CAFile string    `koanf:"ca_file" path:"true"`
	Client ServerTLS `koanf:",squash"`
}

// Config reads the files.
func (t ClientTLS) Config() (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		pem, err := secret.ReadFile(t.CAFile, maxPEM)
		if err != nil {
			return nil, err
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CAFile)
		}
	}
	if t.Client.Enabled() {
		pair, err := t.Client.pair()
		if err != nil {
			return nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
