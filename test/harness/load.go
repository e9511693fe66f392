package harness

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

// longestLoad ends a load that its test has forgotten.
const longestLoad = 30 * time.Minute

// The client drops a spare connection before the gateway's header timeout would, so that no request races that.
var client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 2 * time.Second}}

// Reply is the answer to one request. Status is 0 if there was none, and Body then holds the error.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

func (r Reply) String() string { return fmt.Sprintf("%d %.200s", r.Status, strings.TrimSpace(r.Body)) }

// Fetch makes one request. Headers come as pairs of name and value.
func Fetch(ctx context.Context, method, url, body string, headers ...string) Reply {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{Body: err.Error()}
	}
	for i := 0; i+1 < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := client.Do(req)
	if err != nil {
		return Reply{Body: err.Error()}
	}
	defer resp.Body.Close()
	received, err := io.ReadAll(resp.Body)
	if err != nil {
		return Reply{Body: err.Error()}
	}
	return Reply{resp.StatusCode, resp.Header, string(received)}
}

// Tally counts the answers to a load.
type Tally struct {
	Sent, Failed int
	// Answers counts by the app's own version, and Failures by that or "" if the app gave no answer.
	Answers, Failures map[string]int
	FirstFailure      string
}

// Load is steady traffic: GETs and POSTs in turn.
type Load struct {
	t    T
	stop context.CancelFunc
	wg   sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// StartLoad sends requests to a URL until Stop or the end of the test. Each is sent on time, whatever became of earlier ones.
func StartLoad(t T, url string, perSecond int) *Load {
	return startLoad(t, url, perSecond, (*sync.WaitGroup).Go)
}

// LoadOneAtATime is Load with each request waiting for the last, so that none is open when a gate fires on another.
func (s *Stack) LoadOneAtATime(perSecond int) *Load {
	return startLoad(s.t, s.URL, perSecond, func(_ *sync.WaitGroup, send func()) { send() })
}

func startLoad(t T, url string, perSecond int, run func(open *sync.WaitGroup, send func())) *Load {
	ctx, stop := context.WithTimeout(t.Context(), longestLoad)
	l := &Load{t: t, stop: stop, tally: Tally{Answers: map[string]int{}, Failures: map[string]int{}}}
	t.Cleanup(func() { l.Stop() })
	l.wg.Go(func() {
		ticker := time.NewTicker(time.Second / time.Duration(perSecond))
		defer ticker.Stop()
		for n := 0; ; n++ {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			method, body := http.MethodGet, ""
			if n%2 == 1 {
				method, body = http.MethodPost, "order=1"
			}
			run(&l.wg, func() { l.count(method, Fetch(context.WithoutCancel(ctx), method, url, body)) })
		}
	})
	return l
}

func (l *Load) count(method string, reply Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	version := reply.Header.Get("X-App-Version")
	l.tally.Sent++
	l.tally.Answers[version]++
	if reply.Status != http.StatusOK {
		l.tally.Failures[version]++
		if l.tally.Failed++; l.tally.Failed == 1 {
			l.tally.FirstFailure = fmt.Sprintf("%s at %s: %v", method, time.Now().Format("15:04:05.000"), reply)
		}
	}
}

// Tally returns the counts so far.
func (l *Load) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	tally := l.tally
	tally.Answers, tally.Failures = maps.Clone(tally.Answers), maps.Clone(tally.Failures)
	return tally
}

// Stop ends the load, waits for its open requests, and returns the counts.
func (l *Load) Stop() Tally {
	l.stop()
	l.wg.Wait()
	return l.Tally()
}

// StopWhole is Stop for a load of which no request may have failed.
func (l *Load) StopWhole() Tally {
	l.t.Helper()
	tally := l.Stop()
	Must(l.t, Unless(tally.Sent > 0 && tally.Failed == 0, "%d of %d requests failed, first %s", tally.Failed, tally.Sent, tally.FirstFailure))
	return tally
}

// AwaitAnswers waits until a version has answered more requests.
func (l *Load) AwaitAnswers(version string, more int) {
	l.t.Helper()
	want := l.Tally().Answers[version] + more
	Eventually(l.t, func() error {
		return Unless(l.Tally().Answers[version] >= want, "%s has not answered %d requests", version, want)
	})
}
