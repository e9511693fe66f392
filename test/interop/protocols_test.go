//go:build interop

package interop

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	grpcinterop "google.golang.org/grpc/interop"
	"google.golang.org/grpc/interop/grpc_testing"

	"sluice/test/harness"
)

// startGateway puts a gateway in front of one address, and returns its plain and TLS addresses and its certificate.
func startGateway(t *testing.T, instance string) (plain, secure, certFile string) {
	config, admin := filepath.Join(harness.TempDir(t), "sluice.yaml"), harness.FreeAddress(t)
	plain, secure = harness.FreeAddress(t), harness.FreeAddress(t)
	certFile, keyFile := harness.Certificate(t)
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `data_dir: data
gateway:
  listen: %s
  admin_listen: %s
  listeners: {secure: {address: %q, tls: true}}
  certificates: [{cert_file: %s, key_file: %s}]
  services: {app: {hosts: ["*"], instances: {a: {version: v1, url: "http://%s"}}}}
`, plain, admin, secure, certFile, keyFile, instance), 0o600))
	harness.NewProcess(t, "http://"+admin+"/healthz", harness.Binary(t, "sluice-gateway"), "--config", config).Start()
	harness.Eventually(t, func() error {
		metrics := harness.Fetch(t.Context(), http.MethodGet, "http://"+admin+"/metrics", "")
		return harness.Unless(strings.Contains(metrics.Body, `health="healthy"`), "the instance is not healthy yet")
	})
	return plain, secure, certFile
}

// A case that fails ends the test program with its reason, which is how grpc-go wrote them.
func TestTheInteropCasesOfGRPCPassThroughTheGateway(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	grpc_testing.RegisterTestServiceServer(server, grpcinterop.NewTestServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	plain, secure, certFile := startGateway(t, listener.Addr().String())
	trust, err := credentials.NewClientTLSFromFile(certFile, "")
	require.NoError(t, err)

	for address, security := range map[string]credentials.TransportCredentials{plain: insecure.NewCredentials(), secure: trust} {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(security))
		require.NoError(t, err)
		for _, run := range []func(context.Context, grpc_testing.TestServiceClient, ...grpc.CallOption){
			grpcinterop.DoEmptyUnaryCall, grpcinterop.DoLargeUnaryCall, grpcinterop.DoClientStreaming, grpcinterop.DoServerStreaming,
			grpcinterop.DoPingPong, grpcinterop.DoEmptyStream, grpcinterop.DoTimeoutOnSleepingServer, grpcinterop.DoCancelAfterBegin,
			grpcinterop.DoCancelAfterFirstResponse, grpcinterop.DoCustomMetadata, grpcinterop.DoStatusCodeAndMessage,
			grpcinterop.DoSpecialStatusMessage,
		} {
			run(t.Context(), grpc_testing.NewTestServiceClient(conn))
		}
		grpcinterop.DoUnimplementedService(t.Context(), grpc_testing.NewUnimplementedServiceClient(conn))
		grpcinterop.DoUnimplementedMethod(t.Context(), conn)
		require.NoError(t, conn.Close())
	}
}

// h2spec runs some sections, or all, against an address without TLS, and returns how many cases ran and which failed.
func h2spec(t *testing.T, address string, sections ...string) (ran int, failed map[string]string) {
	host, port, _ := strings.Cut(address, ":")
	file := filepath.Join(t.TempDir(), "report.xml")
	result := harness.Run(t, "", nil, append([]string{"h2spec", "--host", host, "--port", port, "--junit-report", file}, sections...)...)
	text, err := os.ReadFile(file)
	require.NoError(t, err, result.Output())
	var report struct {
		Cases []struct {
			Section string    `xml:"package,attr"`
			Name    string    `xml:"classname,attr"`
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	decoder := xml.NewDecoder(strings.NewReader(string(text)))
	decoder.Strict = false
	require.NoError(t, decoder.Decode(&report))
	failed = map[string]string{}
	for _, c := range report.Cases {
		if c.Failure != nil || c.Error != nil {
			failed[c.Section+": "+c.Name] = c.Section
		}
	}
	return len(report.Cases), failed
}

func TestTheGatewayPassesAsMuchOfH2specAsNetHTTP(t *testing.T) {
	t.Parallel()
	app := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "an answer that is long enough for the cases on flow control")
	}))
	app.Config.Protocols = new(http.Protocols)
	app.Config.Protocols.SetHTTP1(true)
	app.Config.Protocols.SetUnencryptedHTTP2(true)
	app.Config.ErrorLog = log.New(io.Discard, "", 0)
	app.Start()
	defer app.Close()
	plain, _, _ := startGateway(t, app.Listener.Addr().String())

	_, allowed := h2spec(t, app.Listener.Addr().String())
	ran, failed := h2spec(t, plain)
	t.Logf("of %d cases, the gateway fails %d and net/http %d: %q", ran, len(failed), len(allowed), slices.Sorted(maps.Keys(failed)))
	assert.Greater(t, ran, 140)
	for name, section := range failed {
		// Some cases race the response, so one that fails is given another run.
		if allowed[name] == "" {
			_, again := h2spec(t, plain, section)
			assert.NotContains(t, again, name)
		}
	}
}
