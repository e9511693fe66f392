package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"sluice/internal/config"
)

func loadPairs(files []config.ServerTLS) (pairs []*config.Certificate, err error) {
	pairs = make([]*config.Certificate, len(files))
	for i, f := range files {
		if pairs[i], err = f.Load(); err != nil {
			return nil, err
		}
	}
	return pairs, nil
}

// certificates chooses what the traffic listeners show: a file that fits, or else one from ACME.
type certificates struct {
	pairs atomic.Pointer[[]*config.Certificate]
	acme  *autocert.Manager
	// named reports whether a service has the host. Strangers must not make us order certificates.
	named func(host string) bool
	// complained holds when an order for each host last failed.
	complained sync.Map
}

func newCertificates(cfg *config.Config, named func(string) bool) (*certificates, error) {
	pairs, err := loadPairs(cfg.Gateway.Certificates)
	if err != nil {
		return nil, err
	}
	c := &certificates{named: named}
	c.pairs.Store(&pairs)
	settings := cfg.Gateway.ACME
	if !settings.AcceptTerms {
		return c, nil
	}
	trust, err := config.ClientTLS{CAFile: settings.CAFile}.Config()
	if err != nil {
		return nil, fmt.Errorf("gateway.acme.ca_file: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, IdleConnTimeout: time.Minute}
	c.acme = &autocert.Manager{
		Prompt: autocert.AcceptTOS, Email: settings.Email, Cache: autocert.DirCache(filepath.Join(cfg.DataDir, "acme")),
		Client: &acme.Client{DirectoryURL: settings.Directory, HTTPClient: &http.Client{Transport: transport}},
		HostPolicy: func(_ context.Context, host string) error {
			if !named(host) {
				return fmt.Errorf("no service has the host %q", host)
			}
			return nil
		},
	}
	return c, nil
}

func (c *certificates) config() *tls.Config {
	protocols := []string{"h2", "http/1.1"}
	if c.acme != nil {
		protocols = append(protocols, acme.ALPNProto)
	}
	return &tls.Config{GetCertificate: c.choose, NextProtos: protocols}
}

func (c *certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	pairs := *c.pairs.Load()
	if !slices.Contains(hello.SupportedProtos, acme.ALPNProto) {
		for _, p := range pairs {
			if cert := p.Current(); hello.SupportsCertificate(cert) == nil {
				return cert, nil
			}
		}
	}
	if host := strings.ToLower(hello.ServerName); c.acme != nil && c.named(host) {
		cert, err := c.acme.GetCertificate(hello)
		if err != nil {
			c.complain(host, err)
		}
		return cert, err
	}
	if len(pairs) == 0 {
		return nil, errors.New("no certificate for this name")
	}
	return pairs[0].Current(), nil
}

// complain logs a failed order at most once a minute for each host.
func (c *certificates) complain(host string, err error) {
	minute := time.Now().Unix() / 60
	if last, _ := c.complained.Swap(host, minute); last != minute {
		slog.Error("cannot get a certificate by ACME", "host", host, "error", err)
	}
}

// answerChallenges serves HTTP-01 challenges for the hosts that we order for. Others are the app's.
func (c *certificates) answerChallenges(next http.Handler) http.Handler {
	challenges := c.acme.HTTPHandler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/.well-known/acme-challenge/") && c.named(r.Host) {
			challenges.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
