package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/gateway/api"

	"sluice/test/certs"
)

const (
	patience = 30 * time.Second
	// With this variable set, the test binary is the gateway.
	asGateway = "RUN_AS_SLUICE_GATEWAY"
)

func TestMain(m *testing.M) {
	if os.Getenv(asGateway) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// program is the gateway as a process, in a directory of its own.
type program struct {
	*testing.T
	dir   string
	cmd   *exec.Cmd
	admin *api.Client
}

func newProgram(t *testing.T) *program {
	t.Parallel()
	return &program{T: t, dir: t.TempDir()}
}

func (p *program) write(name, content string) {
	p.Helper()
	require.NoError(p, os.WriteFile(filepath.Join(p.dir, name+".new"), []byte(content), 0o600))
	require.NoError(p, os.Rename(filepath.Join(p.dir, name+".new"), filepath.Join(p.dir, name)))
}

func (p *program) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(content)
}

// configure writes the file. The lines go under the key gateway.
func (p *program) configure(lines ...string) {
	p.write("sluice.yaml", "gateway:\n  "+strings.Join(lines, "\n  ")+"\n")
}

// shop is a static service with one instance.
func (p *program) shop(handler http.HandlerFunc) string {
	app := httptest.NewServer(handler)
	p.Cleanup(app.Close)
	return fmt.Sprintf(`services: {shop: {hosts: [shop.test, "*"], instances: {a: {version: "1.10", url: %q}}}}`, app.URL)
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func (p *program) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(p, err)
	defaults := []string{"--config", "sluice.yaml", "--data-dir", "data", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}
	cmd := exec.CommandContext(p.Context(), self, append(defaults, args...)...)
	cmd.Dir, cmd.Env = p.dir, []string{asGateway + "=1", "SLUICE_GATEWAY_TOKEN=root"}
	return cmd
}

func (p *program) start() {
	p.Helper()
	log, err := os.Create(filepath.Join(p.dir, "log"))
	require.NoError(p, err)
	defer log.Close()
	cmd := p.command()
	cmd.Stdout, cmd.Stderr = log, log
	// The group holds any process that an upgrade starts.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(p, cmd.Start())
	p.cmd = cmd
	p.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	p.await("it serves", func() bool { return p.pid() == cmd.Process.Pid })
	p.admin = &api.Client{URL: "http://" + p.address("admin"), HTTP: p.client(nil), Token: func() (string, error) { return "root", nil }}
}

func (p *program) pid() int {
	pid, _ := strconv.Atoi(p.read("data/gateway.pid"))
	return pid
}

func (p *program) signal(s syscall.Signal) {
	p.Helper()
	require.Positive(p, p.pid())
	require.NoError(p, syscall.Kill(p.pid(), s))
}

func (p *program) await(what string, condition func() bool) {
	p.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting until %s. The log:\n%s", what, p.read("log"))
		}
	}
}

func (p *program) awaitLog(pattern string) (match []string) {
	p.Helper()
	p.await("the log says "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.read("log"))
		return match != nil
	})
	return match
}

func (p *program) address(listener string) string {
	p.Helper()
	return p.awaitLog(`listener=` + listener + ` address=(\S+)`)[1]
}

func (p *program) client(secure *tls.Config) *http.Client {
	transport := &http.Transport{TLSClientConfig: secure, ForceAttemptHTTP2: true}
	p.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// fetch returns a response as "protocol status body", or the error.
func (p *program) fetch(client *http.Client, method, url string, headers ...string) string {
	req, err := http.NewRequestWithContext(p.Context(), method, url, nil)
	if err != nil {
		return err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s %d %s%s", resp.Proto, resp.StatusCode, resp.Header.Get("Location"), body)
}

func (p *program) awaitAnswer(client *http.Client, url, want string) {
	p.Helper()
	p.await(url+" answers "+want, func() bool { return p.fetch(client, http.MethodGet, url) == want })
}

// certify writes NAME.pem and NAME.key for the host, and returns a configuration that trusts only them.
func (p *program) certify(name, host string) *tls.Config {
	cert, key, err := certs.SelfSigned(host)
	require.NoError(p, err)
	p.write(name+".pem", string(cert))
	p.write(name+".key", string(key))
	return trusting(p.read(name+".pem"), host)
}

func trusting(certificates, host string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificates))
	return &tls.Config{RootCAs: roots, ServerName: host}
}
