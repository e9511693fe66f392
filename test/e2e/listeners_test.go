package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"sluice/internal/server/api"
	"sluice/test/harness"
)

// bareSluiced starts a sluiced with no services and no gateway, from more lines of configuration.
func bareSluiced(t *testing.T, dir, settings string) (process *harness.Process, url string) {
	file := filepath.Join(dir, "sluice.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "data_dir: data\ngateway: {admin_listen: %q}\n%s", harness.FreeAddress(t), settings), 0o600))
	process = harness.NewProcess(t, "", harness.Binary(t, "sluiced"), "--config", file)
	process.Start()
	harness.Eventually(t, func() error {
		written, err := os.ReadFile(filepath.Join(dir, "data", "sluiced.url"))
		url = strings.TrimSpace(string(written))
		return err
	})
	return process, url
}

// listenersOf lists the TCP addresses on which one of the test's own processes listens, as Linux spells them.
func listenersOf(t *testing.T, pid int) (addresses []string) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	owned := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed
		owned[target] = true
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table) // a host may lack IPv6
		for row := range strings.Lines(string(rows)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			if fields := strings.Fields(row); fields[state] == listening && owned["socket:["+fields[inode]+"]"] {
				addresses = append(addresses, fields[local])
			}
		}
	}
	return addresses
}

func TestNoPortOfSluicedAnswersWithoutAToken(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the list of a process's ports comes from Linux's /proc")
	}
	t.Parallel()
	sluiced, _ := bareSluiced(t, harness.TempDir(t), "api: {listen: '127.0.0.1:0'}\ntemporal: {listen: '127.0.0.1:0'}")
	listeners := listenersOf(t, sluiced.PID())
	assert.Len(t, listeners, 6, "the API, Temporal's frontend, and its four internal services")
	for _, listener := range listeners {
		hexPort, onLoopback := strings.CutPrefix(listener, "0100007F:")
		require.True(t, onLoopback, listener)
		port, err := strconv.ParseUint(hexPort, 16, 16)
		require.NoError(t, err)
		address := fmt.Sprint("127.0.0.1:", port)
		for _, path := range []string{"/", "/api/v1/releases", "/api/v1/namespaces", api.TemporalUIPath + "/api/v1/namespaces", "/debug/pprof/"} {
			assert.NotEqual(t, http.StatusOK, harness.Fetch(t.Context(), http.MethodGet, "http://"+address+path, "").Status, address+path)
		}
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		require.NoError(t, err)
		_, err = workflowservice.NewWorkflowServiceClient(conn).ListNamespaces(t.Context(), &workflowservice.ListNamespacesRequest{})
		assert.Contains(t, []codes.Code{codes.PermissionDenied, codes.Unavailable}, status.Code(err), address)
		require.NoError(t, conn.Close())
	}
}

func TestTheAPIAndTemporalServeTLS(t *testing.T) {
	t.Parallel()
	dir, donor := harness.TempDir(t), httptest.NewTLSServer(nil) // its certificate is for loopback, and its client trusts that
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{"cert.pem": {Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}, "key.pem": {Type: "PRIVATE KEY", Bytes: key}} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	const secured = "{listen: '127.0.0.1:0', tls: {cert_file: cert.pem, key_file: key.pem}}"
	_, url := bareSluiced(t, dir, "api: "+secured+"\ntemporal: "+secured)

	login := harness.Run(t, dir, nil, harness.Binary(t, "sluice"), "login")
	require.Zero(t, login.Code, login.Output())
	browser := donor.Client()
	browser.Jar, err = cookiejar.New(nil)
	require.NoError(t, err)
	for _, page := range []string{strings.TrimSpace(login.Stdout), url + api.TemporalUIPath + "/api/v1/namespaces/default/workflows"} {
		require.True(t, strings.HasPrefix(page, "https://"), page)
		reply, err := browser.Get(page)
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, reply.StatusCode, page)
		require.NoError(t, reply.Body.Close())
	}
}
