//go:build interop

package interop

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// temporalWorkflow runs `temporal workflow ARGS` with the variables that the manual gives.
func temporalWorkflow(t *testing.T, address, token string, args ...string) harness.Result {
	env := []string{"TEMPORAL_ADDRESS=" + address, "TEMPORAL_TLS=false", "TEMPORAL_API_KEY=" + token}
	return harness.Run(t, t.TempDir(), env, append([]string{"temporal", "workflow"}, args...)...)
}

func TestTheTemporalCommandStartsAndSteersARelease(t *testing.T) {
	s := harness.New(t, harness.Options{
		Plan: harness.LongPlan,
		Top:  fmt.Sprintf("tokens: [{name: ci, sha256: %x, scopes: [release:start]}]", sha256.Sum256([]byte("pipeline"))),
	})
	s.Load(100)
	operator := func(args ...string) string {
		result := temporalWorkflow(t, s.TemporalAddress, s.Token(), args...)
		require.Zero(t, result.Code, result.Output())
		return result.Stdout
	}
	start := []string{"start", "--task-queue", "sluice", "--type", "Release", "--workflow-id", "by-hand", "--input", fmt.Sprintf(`{"service": "app", "image": %q}`, s.Image("v2"))}
	promote := []string{"signal", "--workflow-id", "by-hand", "--name", "promote"}
	operator(start...)
	r := s.AwaitTraffic(harness.Service)
	assert.Equal(t, "admin", r.Request.Actor)

	for _, token := range []string{"", "wrong", "pipeline"} {
		for _, args := range [][]string{start, promote, {"terminate", "--workflow-id", "by-hand"}} {
			result := temporalWorkflow(t, s.TemporalAddress, token, args...)
			assert.NotZero(t, result.Code)
			assert.Contains(t, result.Output(), "unauthorized")
		}
	}
	assert.Contains(t, operator("query", "--workflow-id", "by-hand", "--name", "status"), `"phase":"baking"`)
	harness.Eventually(t, func() error {
		listed := operator("list", "--query", "SluiceService = 'app' AND SluiceVersion = 'v2' AND SluicePhase = 'baking'")
		return harness.Unless(strings.Contains(listed, "by-hand"), "the search found %q", listed)
	})
	operator("signal", "--workflow-id", "by-hand", "--name", "weight", "--input", `{"percent": 25}`)
	s.Await(r.ID, func(r api.Release) bool { return r.Percent == 25 })
	operator(promote...)
	assert.Contains(t, operator("result", "--workflow-id", "by-hand"), `"outcome":"promoted"`)
	s.AwaitEvent(r.ID, "promote by admin")
}

func TestAnExternalClusterReplacesTheEmbeddedOneAndAbortOutlivesIt(t *testing.T) {
	address, httpAddress := harness.FreeAddress(t), harness.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	_, httpPort, _ := net.SplitHostPort(httpAddress)
	cluster := harness.NewProcess(t, "http://"+httpAddress+"/api/v1/namespaces/releases", "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1",
		"--port", port, "--http-port", httpPort, "--namespace", "releases", "--db-filename", filepath.Join(t.TempDir(), "cluster.db"))
	cluster.Start()
	s := harness.Prepare(t, harness.Options{Plan: harness.LongPlan})
	s.Sluiced.Env = []string{"TEMPORAL_ADDRESS=" + address, "TEMPORAL_NAMESPACE=releases"}
	s.Up()
	assert.NoFileExists(t, filepath.Join(s.DataDir, "temporal.db"))
	assert.Equal(t, http.StatusNotFound, harness.Fetch(t.Context(), http.MethodGet, s.APIURL+api.TemporalUIPath+"/", "").Status)

	s.Load(100)
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	cluster.Kill()
	assert.Contains(t, s.Do("abort", harness.Service), "once Temporal is back")
	for range 100 {
		require.Equal(t, "v1", s.Get("/").Header.Get("X-App-Version"))
	}
	cluster.Start()
	s.AwaitOutcome(id, release.RolledBack)
}
