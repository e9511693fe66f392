//go:build faults

package faults

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/test/harness"
)

func withFewDescriptors(t *testing.T, options harness.Options) *harness.Stack {
	t.Helper()
	s := harness.Prepare(t, options)
	s.Gateway.Argv = append([]string{"prlimit", "--nofile=1024"}, s.Gateway.Argv...)
	s.Up()
	return s
}

func TestIdleClientsKeepOutNeitherRequestsNorAnAbort(t *testing.T) {
	t.Parallel()
	s := withFewDescriptors(t, harness.Options{Plan: waitingPlan, Gates: patientGates})
	load, id := s.Load(rate), s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	// A third say nothing, a third send half a header, and a third stay after a request.
	openings := []string{"", "GET / HTTP/1.1\r\n", "GET /healthz HTTP/1.1\r\nHost: app\r\n\r\n"}
	for _, url := range []string{s.URL, s.AdminURL} {
		for i := range 1100 {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(url, "http://"))
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, openings[i%len(openings)])
		}
	}
	load.AwaitAnswers("v2", 20) // over a second, so the token is read again
	s.Do("abort", "app")
	for range 50 {
		require.Equal(t, "v1", s.Get("/").Header.Get("X-App-Version"))
	}
	s.AwaitOutcome(id, release.RolledBack)
	tally := load.Stop()
	t.Logf("beside 2,200 idle connections, %d of %d requests failed", tally.Failed, tally.Sent)
	assert.LessOrEqual(t, tally.Failed, rate/2, tally.FirstFailure)
}

func TestAnAbortThatAGatewayHasNotConfirmedExitsOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, harness.Options{Plan: waitingPlan}, embedded)
	id := r.begin(r.good("v2"))
	r.AwaitTraffic(id)
	r.toGateway.Inject(harness.Refuse)
	result := r.Sluice("abort", "app")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "may still get traffic")
	r.toGateway.Inject(nil)
	r.settled(id, release.RolledBack, "v1")
}

// flood counts the answers to clients that each ask again at once, or after a second if they were refused.
func flood(t *testing.T, url string, clients int, length time.Duration, meanwhile func()) (served, shed, failed int) {
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	transport := &http.Transport{MaxIdleConnsPerHost: clients}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: harness.Patience}
	var mu sync.Mutex
	var firstFailure sync.Once
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for ctx.Err() == nil {
				count := &failed
				if resp, err := client.Get(url); err != nil {
					firstFailure.Do(func() { t.Log("the first failure:", err) })
				} else {
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
					if resp.StatusCode == http.StatusOK {
						count = &served
					} else if resp.StatusCode == http.StatusServiceUnavailable && resp.Header.Get("Retry-After") != "" {
						count = &shed
					}
				}
				mu.Lock()
				*count++
				mu.Unlock()
				if count != &served {
					time.Sleep(time.Second)
				}
			}
		})
	}
	time.Sleep(length / 2)
	meanwhile()
	wg.Wait()
	return served, shed, failed
}

// It is not parallel, since it takes what the machine has.
func TestTheExcessIsShedAndNobodyIsBlamed(t *testing.T) {
	s := withFewDescriptors(t, harness.Options{})
	nginx := harness.StartNginx(t, s.Sandbox.URL(s.Baseline[0]), 1024)
	for _, latency := range []string{"100ms", "2s"} {
		s.Control(s.Baseline[0], "LATENCY="+latency)
		served, shed, failed := flood(t, s.URL, 2000, 3*time.Second, func() {
			status, err := s.Admin().Service(t.Context(), harness.Service)
			require.NoError(t, err)
			assert.Equal(t, gatewayapi.Healthy, status.Instances[0].Health)
		})
		theyServed, _, theyFailed := flood(t, nginx, 2000, 3*time.Second, func() {})
		t.Logf("2,000 clients of a %s app: Sluice served %d, shed %d and failed %d; nginx served %d and failed %d",
			latency, served, shed, failed, theyServed, theyFailed)
		assert.Zero(t, failed)
		assert.Greater(t, served, 400)
		assert.LessOrEqual(t, shed, theyFailed+(theyServed+theyFailed)/6)
		assert.True(t, shed > 0 || latency == "100ms")
	}
	assert.Regexp(t, `sluice_request_errors_total\S+ 0\n`, harness.Fetch(t.Context(), http.MethodGet, s.AdminURL+"/metrics", "").Body)
	assert.NotRegexp(t, "degraded|unhealthy|too many open files", s.Gateway.Log())
}
