//go:build interop

package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func (p *program) beside(name string, args ...string) *exec.Cmd {
	p.Helper()
	log, err := os.Create(filepath.Join(p.dir, name+".log"))
	require.NoError(p, err)
	defer log.Close()
	cmd := exec.CommandContext(p.Context(), name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}
	require.NoError(p, cmd.Start(), "this test needs Debian's package pebble")
	p.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

func TestCertificatesFromPebble(t *testing.T) {
	for _, challenge := range []string{"tls-alpn-01", "http-01"} {
		t.Run(challenge, func(t *testing.T) {
			p := newProgram(t)
			directory, management, dns := "127.0.0.1:"+freePort(t), "127.0.0.1:"+freePort(t), "127.0.0.1:"+freePort(t)
			pebbleTLS := p.certify("pebble", "pebble.test")
			p.configure(p.shop(says("hello")), "listeners: {secure: {address: '127.0.0.1:0', tls: true}}",
				"acme: {accept_terms: true, email: ops@shop.test, ca_file: pebble.pem, directory: 'https://"+directory+"/dir'}")
			p.start()
			port := func(listener string) string { return strings.TrimPrefix(p.address(listener), "127.0.0.1:") }
			// The other challenge is pointed at the admin listener, where it cannot succeed.
			httpPort, tlsPort := port("admin"), port("secure")
			if challenge == "http-01" {
				httpPort, tlsPort = port("public"), port("admin")
			}
			p.write("pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q,
				"certificate": "pebble.pem", "privateKey": "pebble.key", "httpPort": %s, "tlsPort": %s}}`, directory, management, httpPort, tlsPort))
			p.beside("pebble-challtestsrv", "-dns01", dns, "-management", "127.0.0.1:0", "-http01", "", "-https01", "", "-tlsalpn01", "", "-defaultIPv6", "")
			pebble := p.beside("pebble", "-config", "pebble.json", "-dnsserver", dns)
			var root string
			p.await("pebble serves", func() (up bool) {
				root, up = strings.CutPrefix(p.fetch(p.client(pebbleTLS), "GET", "https://"+management+"/roots/0"), "HTTP/2.0 200 ")
				return up && strings.Contains(p.fetch(p.client(pebbleTLS), "GET", "https://"+directory+"/dir"), "newOrder")
			})

			url := "https://" + p.address("secure")
			assert.Contains(t, p.fetch(p.client(trusting(root, "stranger.test")), "GET", url), "remote error: tls")
			p.awaitAnswer(p.client(trusting(root, "shop.test")), url, "HTTP/2.0 200 hello")
			assert.NotContains(t, p.read("pebble.log"), "stranger.test", "only a host that a service names is ordered")

			require.NoError(t, pebble.Process.Kill())
			p.signal(syscall.SIGTERM)
			require.NoError(t, p.cmd.Wait())
			p.start()
			p.awaitAnswer(p.client(trusting(root, "shop.test")), "https://"+p.address("secure"), "HTTP/2.0 200 hello")
		})
	}
}
