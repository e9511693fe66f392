package config

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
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

func (c *Certificate) read() error {
	c.readAt = time.Now()
	cert, err := tls.LoadX509KeyPair(c.files.CertFile, c.files.KeyFile)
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
