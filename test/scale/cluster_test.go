//go:build scale

// Package scale runs two sluiced, two gateways and two Docker engines, with a separate Temporal server and PostgreSQL.
package scale

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// cluster is two stacks' daemons. Both gateways and both sluiced serve the containers of the first
// stack and of the second engine.
type cluster struct {
	a, b *harness.Stack
	far  *harness.Sandbox
	// link is how both sluiced reach the second gateway.
	link *harness.Proxy
}

func newCluster(t *testing.T) *cluster {
	options := harness.Options{Plan: "{steps: [{percent: 50, bake: 1h}], hold: 500ms}", Gates: "{warmup: 1h}"}
	c := &cluster{a: harness.Prepare(t, options)}
	options.Baseline = "container: " + c.a.Baseline[0]
	c.b = harness.Prepare(t, options)
	c.b.Sandbox, c.b.Baseline, c.link = c.a.Sandbox, c.a.Baseline, harness.ProxyHTTP(t, c.b.AdminURL)

	engine, archive := harness.StartEngine(t), filepath.Join(t.TempDir(), "v1.tar")
	c.far = engine.Sandbox(t, c.a.Sandbox)
	c.a.Docker("save", "--output", archive, c.a.Name+":v1")
	c.far.Docker("load", "--input", archive)
	c.far.Run("1", c.a.Name+":v1", "--publish", engine.IP+":8000:8080")

	// The replicas reach the far engine and Temporal each in its own way, so that every transport carries a release.
	temporal := harness.StartTemporal(t, "--namespace", "releases")
	shared := []string{"TEMPORAL_NAMESPACE=releases", "LEDGER=" + harness.StartPostgres(t).NewDatabase()}
	c.a.Sluiced.Env = slices.Concat(shared, []string{"TEMPORAL_ADDRESS=" + temporal, sshHere(t)})
	c.b.Sluiced.Env = slices.Concat(shared, secured(t, temporal))
	for s, far := range map[*harness.Stack]string{
		c.a: fmt.Sprintf(`url: "ssh://root@far%s"`, engine.Socket),
		c.b: fmt.Sprintf(`url: "tcp://%s:2376", tls: {ca_file: %q, cert_file: %[2]q, key_file: %q}`, engine.IP, engine.CertFile, engine.KeyFile),
	} {
		require.NoError(t, os.Mkdir(s.DataDir, 0o700))
		for _, token := range []string{"gateway.token", "sluiced.token"} {
			require.NoError(t, os.WriteFile(filepath.Join(s.DataDir, token), []byte(c.a.Name+token), 0o600))
		}
		s.Options.Top = fmt.Sprintf("ledger: {postgres: {env: LEDGER}}\ngateways: [{url: %q}, {url: %q}]\ndocker_hosts: {a-near: {}, b-far: {%s, publish_ip: %q}}",
			c.a.AdminURL, c.link.Address, far, engine.IP)
		s.WriteConfig()
		s.Gateway.Start()
	}
	c.a.Sluiced.Start()
	c.b.Sluiced.Start()
	c.a.AwaitInstances(2)
	c.b.AwaitInstances(2)
	return c
}

func (c *cluster) serves(t *testing.T, version string) {
	t.Helper()
	c.a.Serves(version)
	c.b.Serves(version)
	assert.Equal(t, c.a.Baseline, c.far.Containers())
	assert.Equal(t, c.a.Inspect(c.a.Baseline[0], "{{.Image}}"), c.far.Inspect(c.a.Baseline[0], "{{.Image}}"), "all hosts run the same content")
}

func TestCluster(t *testing.T) {
	c := newCluster(t)
	a, b := c.a, c.b
	loads := []*harness.Load{a.Load(50), b.Load(50)}

	t.Log("two releases started at once on different replicas never overlap")
	ids, images := make([]string, 2), []string{a.Image("x"), a.Image("y")}
	var wg sync.WaitGroup
	for i, s := range []*harness.Stack{a, b} {
		wg.Go(func() {
			started, err := s.API().Start(t.Context(), release.Request{Service: harness.Service, Image: images[i]})
			assert.NoError(t, err)
			ids[i] = started.ID
		})
	}
	wg.Wait()
	var ended []api.Release
	for range ids {
		var running api.Release
		harness.Eventually(t, func() (err error) {
			running, err = b.API().Release(t.Context(), harness.Service, 0, 0)
			return harness.Unless(running.Phase == release.Baking, "%s: %v", running.State(), err)
		})
		a.Do("abort", running.ID)
		ended = append(ended, b.AwaitOutcome(running.ID, release.RolledBack))
	}
	assert.ElementsMatch(t, ids, []string{ended[0].ID, ended[1].ID})
	began := ended[1].Events[slices.IndexFunc(ended[1].Events, func(e release.Event) bool { return e.Kind == release.EventPreflight })]
	assert.True(t, began.At.After(ended[0].EndedAt))

	t.Log("a block made through one replica is seen by the other")
	a.Do("block", "app", "z", "--reason", "made on the first")
	assert.Contains(t, b.Release(a.Image("z")).Output(), "made on the first")

	t.Log("a gateway that is cut off during an abort sends the canary nothing")
	id := a.Start(a.Image("cut"))
	loads[1].AwaitAnswers("cut", 10)
	c.link.Inject(harness.Refuse)
	aborted := a.Sluice("abort", "app")
	assert.Equal(t, 1, aborted.Code)
	assert.Contains(t, aborted.Output(), "not yet on every gateway")
	b.AwaitGuard(gatewayapi.Suspended)
	a.AwaitEvent(id, "StopTraffic keeps failing")
	assert.Equal(t, "running", a.Inspect(a.Canaries()[0], "{{.State.Status}}"), "nothing is stopped while a gateway may still route to it")
	loads[1].StopWhole()
	b.Gateway.Kill()
	b.Gateway.Start()
	loads[1] = b.Load(50)
	loads[1].AwaitAnswers("v1", 20)
	c.link.Inject(nil)
	a.AwaitOutcome(id, release.RolledBack)
	assert.Zero(t, loads[1].Tally().Answers["cut"])
	c.serves(t, "v1")

	t.Log("a trip on one gateway stops the canary on the other")
	id = a.Start(a.Image("tripped"))
	a.AwaitTraffic(id)
	_, err := b.Admin().Trip(t.Context(), harness.Service, gatewayapi.Trip{})
	require.NoError(t, err)
	a.AwaitGuard(gatewayapi.Tripped)
	a.AwaitOutcome(id, release.RolledBack)

	t.Log("a release does not advance while a gateway is away, and completes though one sluiced is killed for good")
	id = a.Start(a.Image("v2"))
	a.AwaitTraffic(id)
	c.link.Inject(harness.Refuse)
	a.Await(id, func(r api.Release) bool { return strings.Contains(strings.Join(r.Progress.Needs, ""), "every gateway") })
	a.Do("promote", "app")
	assert.InDelta(t, 50, a.AwaitEvent(id, "keeps failing").Percent, 0)
	a.Sluiced.Kill()
	c.link.Inject(nil)
	b.AwaitOutcome(id, release.Promoted)
	c.serves(t, "v2")
	for _, load := range loads {
		load.StopWhole()
	}

	t.Log("a bad version is rolled back on the evidence of both gateways")
	loads = []*harness.Load{a.Load(50), b.Load(50)}
	assert.Contains(t, b.AwaitOutcome(b.Start(b.Image("bad", "ERROR_RATE=0.5")), release.RolledBack).Reason, "errors fired")
	c.serves(t, "v2")
	for _, load := range loads {
		load.Stop()
	}

	t.Log("with replay on, the reads that only one gateway has seen stop a bad version, and let a good one pass")
	b.Edit("plan: test", "plan: test\n    replay: true")
	harness.Eventually(t, func() error {
		a.Get("/orders/1")
		status, err := a.Admin().Service(t.Context(), harness.Service)
		return cmp.Or(err, harness.Unless(status.Sampled > 0, "nothing has been sampled"))
	})
	broken := b.AwaitOutcome(b.Start(b.Image("broken", "ERROR_RATE=1")), release.RolledBack)
	assert.Contains(t, broken.Reason, "replay-errors fired: on GET /orders/{id}")
	assert.Zero(t, broken.Step)
	assert.Contains(t, b.Do("rehearse", "app", b.Image("v3")), "writes were not tried")
	c.serves(t, "v2")
}
