//go:build scale

package scale

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/internal/config"
	"sluice/test/harness"
)

// sshHere returns a PATH on which ssh logs in to a private sshd. That is started for each connection, and listens on no port.
func sshHere(t *testing.T) string {
	dir := t.TempDir()
	made := harness.Run(t, dir, nil, "sh", "-ec", `mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
echo "far $(cat key.pub)" > known_hosts
printf '%s\n' "HostKey $PWD/key" "AuthorizedKeysFile $PWD/key.pub" "StrictModes no" > sshd_config
printf '%s\n' "IdentityFile $PWD/key" "UserKnownHostsFile $PWD/known_hosts" "ProxyCommand /usr/sbin/sshd -i -f $PWD/sshd_config" > ssh_config
printf '%s\n' '#!/bin/sh' "exec $(command -v ssh) -F $PWD/ssh_config \"\$@\"" > ssh
chmod +x ssh
./ssh root@far true`)
	require.Zero(t, made.Code, made.Output())
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

// secured fronts a Temporal server, which has no TLS of its own when the temporal command runs it, with a
// proxy that demands a client certificate and an API key. It returns the variables that get through.
func secured(t *testing.T, address string) []string {
	const apiKey = "the-key"
	certFile, keyFile := harness.Certificate(t)
	trust, err := config.ClientTLS{CAFile: certFile, Client: config.ServerTLS{CertFile: certFile, KeyFile: keyFile}}.Config()
	require.NoError(t, err)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	require.NoError(t, err)
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", address },
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	front.EnableHTTP2, front.TLS = true, &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trust.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
	front.StartTLS()
	t.Cleanup(func() { _ = front.Config.Close() }) // unlike front.Close, this waits for no long poll
	return []string{
		"TEMPORAL_ADDRESS=" + front.Listener.Addr().String(), "TEMPORAL_API_KEY=" + apiKey,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + certFile, "TEMPORAL_TLS_CLIENT_CERT_PATH=" + certFile, "TEMPORAL_TLS_CLIENT_KEY_PATH=" + keyFile,
	}
}
