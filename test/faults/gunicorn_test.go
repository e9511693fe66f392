//go:build faults

package faults

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/test/django"
	"sluice/test/harness"
)

const slowApp = `import time
def app(environ, start_response):
    time.sleep(0.004)
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]
`

// recovery keeps 2,000 requests open for a while, hangs up on them all, and measures how long the URL then takes to be quick again.
func recovery(t *testing.T, url string) time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	transport := &http.Transport{MaxIdleConnsPerHost: 2000}
	var wg sync.WaitGroup
	for range 2000 {
		wg.Go(func() {
			for ctx.Err() == nil {
				req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
				resp, err := transport.RoundTrip(req)
				if err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					_ = resp.Body.Close()
				}
				if err != nil || resp.StatusCode != http.StatusOK {
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
	wg.Wait()
	transport.CloseIdleConnections()
	quiet := time.Now()
	harness.Eventually(t, func() error {
		soon, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		reply := harness.Fetch(soon, http.MethodGet, url, "")
		return harness.Unless(reply.Status == http.StatusOK, "%v", reply)
	})
	return time.Since(quiet)
}

func TestAnOverloadedGunicornRecoversAsSoonAsItDoesDirectly(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes over a minute, and a Debian root")
	}
	s := harness.Prepare(t, harness.Options{Baseline: "container: app"})
	image := s.Derive("slow", django.Root(s.Sandbox), fstest.MapFS{"slow.py": {Data: []byte(slowApp)}},
		`CMD ["gunicorn", "--bind=:8080", "slow:app"]`)
	app := s.Run("app", image)
	s.Options.Baseline = "container: " + app
	s.Up()
	through := recovery(t, s.URL)
	direct := recovery(t, s.Sandbox.URL(app))
	t.Logf("it recovers in %.1f s through the gateway, and in %.1f s directly", through.Seconds(), direct.Seconds())
	assert.Less(t, through, direct*3/2)
}
