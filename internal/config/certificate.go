package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/secret"
)

// rereadAfter bounds how long a certificate outlives the replacement of its files.
const rereadAfter = time.Second

// Certificate follows its files, so that renewing it needs no restart.
type Certificate struct {
	files ServerTLS
	cert  atomic.Pointer[tls.Certificate]

	reading sync.Mutex
	readAt  time.Time
	failing bool
}

// Load reads the certificate.
func (t ServerTLS) Load() (*Certificate, error) {
	c := &Certificate{files: t}
	return c, c.read()
}

// Config returns the settings for a listener, or nil if no certificate is set.
func (t ServerTLS) Config() (*tls.Config, error) {
	if !t.Enabled() {
		return nil, nil
	}
	c, err := t.Load()
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Current(), nil }}, err
}

// maxPEM bounds a file of certificates or a key. A system's whole bundle of roots is about 200 KiB.
const maxPEM = 4 << 20

func (t ServerTLS) pair() (tls.Certificate, error) {
	cert, certErr := secret.ReadFile(t.CertFile, maxPEM)
	key, keyErr := secret.ReadFile(t.KeyFile, maxPEM)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func (c *Certificate) read() error {
	c.readAt = time.Now()
	cert, err := c.files.pair()
	if err != nil {
		return fmt.Errorf("certificate %s with key %s: %w", c.files.CertFile, c.files.KeyFile, err)
	}
	c.cert.Store(&cert)
	return nil
}

// Current keeps the last good certificate while the files are half replaced.
func (c *Certificate) Current() *tls.Certificate {
	if c.reading.TryLock() {
		defer c.reading.Unlock()
		if time.Since(c.readAt) > rereadAfter {
			err := c.read()
			if err != nil && !c.failing {
				slog.Warn("keeping the certificate that was read before", "error", err)
			}
			c.failing = err != nil
		}
	}
	return c.cert.Load()
}
