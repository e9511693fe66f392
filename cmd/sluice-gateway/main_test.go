package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gateway/api"
)

func TestAMistakeGetsOneClearMessageAndChangesNothing(t *testing.T) {
	p := newProgram(t)
	busy := httptest.NewServer(http.NotFoundHandler())
	defer busy.Close()
	taken := busy.Listener.Addr().String()
	for _, c := range []struct {
		line string
		args []string
		exit int
		says string
	}{
		{"", []string{"--listen", taken}, 1, "already in use. Stop what uses it, or choose another with --listen"},
		{"", []string{"--admin-listen", taken}, 1, "choose another with --admin-listen"},
		{"", []string{"--listen", "8080"}, 1, `listen: "8080" is not an address`},
		{"", []string{"--lisen", ":1"}, 2, "unknown flag: --lisen"},
		{"regoin: eu", nil, 1, `gateway.regoin: unknown key; the nearest valid one is "region"`},
		{"listeners: {public: {tls: true}}", nil, 1, "tls needs gateway.certificates or gateway.acme"},
		{"certificates: [{cert_file: a.pem, key_file: a.key}]", nil, 1, "a.pem: no such file"},
		{"weight_overrides: {shop/1.4.0: 1001}", nil, 1, "weight_overrides.shop/1.4.0: weight 1001 is out of range"},
		{"trusted_proxies: [proxy.local]", nil, 1, "not an address or a range"},
		{"services: {shop: {hosts: [a], listeners: [inside]}}", nil, 1, `no listener "inside"`},
	} {
		p.configure(c.line)
		out, err := p.command(c.args...).CombinedOutput()
		var exit *exec.ExitError
		require.ErrorAs(t, err, &exit)
		assert.Equal(t, c.exit, exit.ExitCode())
		assert.Contains(t, string(out), c.says)
		assert.Equal(t, 1, strings.Count(string(out), "\n"), string(out))
		assert.NoDirExists(t, filepath.Join(p.dir, "data"))
	}
}

func TestAKillLosesNoAcknowledgedWeight(t *testing.T) {
	p := newProgram(t)
	p.configure(p.shop(says("hello")))
	acknowledged := 100
	for round := range 4 {
		p.start()
		weights, err := p.admin.Weights(t.Context(), "shop")
		require.NoError(t, err)
		// The write that the kill cut short may have reached the disk too.
		require.Contains(t, []int{acknowledged, acknowledged%1000 + 1}, weights.EffectiveWeights[0].EffectiveWeight)
		for writes := 0; ; writes++ {
			if writes == 3+round {
				go p.cmd.Process.Kill() //nolint:errcheck // Wait shows it
			}
			if p.admin.SetWeights(t.Context(), []api.Weight{{Service: "shop", Version: "1.10", Weight: acknowledged%1000 + 1}}) != nil {
				break
			}
			acknowledged = acknowledged%1000 + 1
		}
		require.ErrorContains(t, p.cmd.Wait(), "killed")
	}
}

func TestSIGHUPReloadsAndABadFileChangesNothing(t *testing.T) {
	p := newProgram(t)
	p.configure(p.shop(says("first")))
	p.start()
	url, client := "http://"+p.address("public"), p.client(nil)
	p.awaitAnswer(client, url, "HTTP/1.1 200 first")

	p.write("reader.token", "reader")
	p.write("sluice.yaml", "tokens: [{name: reader, file: reader.token, scopes: [router:routing:read]}]\ngateway:\n  "+p.shop(says("second")))
	p.signal(syscall.SIGHUP)
	p.awaitLog("reload done")
	p.awaitAnswer(client, url, "HTTP/1.1 200 second")
	assert.Contains(t, p.fetch(client, "GET", p.admin.URL+api.Prefix+"/routing/weights", "Authorization", "Bearer reader"), "HTTP/1.1 200")

	for line, complaint := range map[string]string{"servces: {}": "unknown key", "listeners: {more: {address: '127.0.0.1:0'}}": "cannot change listeners"} {
		p.configure(line)
		p.signal(syscall.SIGHUP)
		p.awaitLog("reload failed.*" + complaint)
		assert.Equal(t, "HTTP/1.1 200 second", p.fetch(client, "GET", url))
	}
}

// slowly answers /slow only once finish is closed.
func slowly(open *atomic.Bool, finish <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			open.Store(true)
			select {
			case <-finish:
			case <-r.Context().Done():
			}
		}
		_, _ = io.WriteString(w, "hello")
	}
}

func TestAnUpgradeDropsNoConnection(t *testing.T) {
	p := newProgram(t)
	var open atomic.Bool
	finish, secure := make(chan struct{}), p.certify("site", "shop.test")
	settings := []string{p.shop(slowly(&open, finish)), "certificates: [{cert_file: site.pem, key_file: site.key}]", "listeners: {secure: {address: '127.0.0.1:0', tls: true}}"}
	p.configure(settings...)
	p.start()
	plainURL, secureURL := "http://"+p.address("public"), "https://"+p.address("secure")
	p.awaitAnswer(p.client(nil), plainURL, "HTTP/1.1 200 hello")
	require.NoError(t, p.admin.SetWeights(t.Context(), []api.Weight{{Service: "shop", Version: "1.10", Weight: 7}}))

	require.NoError(t, p.admin.PutInstance(t.Context(), "shop", "spare", api.Instance{Version: "2", URL: plainURL, Weight: new(0)}))

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	clients.Go(func() { assert.Equal(t, "HTTP/1.1 200 hello", p.fetch(p.client(nil), "GET", plainURL+"/slow")) })
	for _, url := range []string{plainURL, plainURL, secureURL} {
		client := p.client(secure.Clone())
		clients.Go(func() {
			for ok := true; ok && ctx.Err() == nil; {
				ok = assert.Regexp(t, "^HTTP/... 200 hello$", p.fetch(client, "POST", url))
			}
		})
	}
	p.await("the slow request is open", open.Load)

	p.configure("certificates: [{cert_file: missing.pem, key_file: missing.key}]")
	p.signal(syscall.SIGUSR2)
	p.awaitLog("upgrade failed")
	require.NoError(t, p.admin.SetWeights(t.Context(), []api.Weight{{Service: "shop", Version: "1.10", Weight: 8}}))

	p.configure(settings...)
	p.signal(syscall.SIGUSR2)
	p.awaitLog("upgrade done")
	assert.NotEqual(t, p.cmd.Process.Pid, p.pid())
	var drained api.Drained
	p.await("the new process answers a drain", func() bool {
		var err error
		drained, err = p.admin.Drain(t.Context(), "shop", "spare", 0)
		return err == nil
	})
	assert.Positive(t, drained.InFlight, "the old process may still be using the instance")
	close(finish)
	require.NoError(t, p.cmd.Wait())
	drained, err := p.admin.Drain(t.Context(), "shop", "spare", patience)
	require.NoError(t, err)
	assert.Zero(t, drained.InFlight)
	weights, err := p.admin.Weights(t.Context(), "shop")
	require.NoError(t, err)
	assert.Equal(t, 8, weights.EffectiveWeights[0].EffectiveWeight)
}

func TestSIGTERMLetsOpenRequestsFinish(t *testing.T) {
	p := newProgram(t)
	var open atomic.Bool
	finish, result := make(chan struct{}), make(chan string, 1)
	p.configure(p.shop(slowly(&open, finish)))
	p.start()
	url := "http://" + p.address("public")
	p.awaitAnswer(p.client(nil), url, "HTTP/1.1 200 hello")
	go func() { result <- p.fetch(p.client(nil), "GET", url+"/slow") }()
	p.await("the request is open", open.Load)
	p.signal(syscall.SIGTERM)
	p.await("the port is closed", func() bool { return strings.Contains(p.fetch(p.client(nil), "GET", url), "refused") })
	close(finish)
	assert.Equal(t, "HTTP/1.1 200 hello", <-result)
	require.NoError(t, p.cmd.Wait())
}

func TestTLSFromFilesThatChange(t *testing.T) {
	p := newProgram(t)
	blog, shop, admin := p.certify("blog", "blog.test"), p.certify("shop", "shop.test"), p.certify("admin", "admin.test")
	p.configure(p.shop(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("X-Forwarded-Proto"))
	}),
		"certificates: [{cert_file: blog.pem, key_file: blog.key}, {cert_file: shop.pem, key_file: shop.key}]",
		"admin_tls: {cert_file: admin.pem, key_file: admin.key}",
		"listeners: {public: {redirect_https: true}, secure: {address: '127.0.0.1:0', tls: true}}")
	p.start()
	url := "https://" + p.address("secure")
	p.awaitAnswer(p.client(shop), url, "HTTP/2.0 200 https")
	p.awaitAnswer(p.client(blog), url, "HTTP/2.0 200 https")
	assert.Equal(t, "HTTP/1.1 308 https://127.0.0.1/a?b", p.fetch(p.client(nil), "POST", "http://"+p.address("public")+"/a?b"))
	assert.Equal(t, "HTTP/2.0 200 ok\n", p.fetch(p.client(admin), "GET", "https://"+p.address("admin")+"/healthz"))

	p.write("shop.key", "half written")
	p.await("the broken key is noticed", func() bool {
		require.Equal(t, "HTTP/2.0 200 https", p.fetch(p.client(shop), "GET", url))
		return strings.Contains(p.read("log"), "keeping the certificate")
	})
	p.awaitAnswer(p.client(p.certify("shop", "shop.test")), url, "HTTP/2.0 200 https")
}

func TestLimitsOnClients(t *testing.T) {
	p := newProgram(t)
	p.configure(p.shop(says("hello")), "limits: {header_timeout: 1s, idle_timeout: 100ms}")
	p.start()
	p.awaitAnswer(p.client(nil), "http://"+p.address("public"), "HTTP/1.1 200 hello")
	const start = "GET / HTTP/1.1\r\nHost: shop\r\n"
	// Each read ends only because the gateway closes the connection.
	for request, want := range map[string]string{
		start + "X: " + strings.Repeat("x", 60<<10) + "\r\n\r\n": "^HTTP/1.1 200",
		start + "X: " + strings.Repeat("x", 70<<10) + "\r\n\r\n": "^HTTP/1.1 431",
		start: "^$",
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", p.address("public"))
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
		_, _ = io.WriteString(conn, request)
		reply, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Regexp(t, want, string(reply))
	}
}
