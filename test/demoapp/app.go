package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const outcomeHeader = "X-Sluice-Outcome"

type app struct {
	started   time.Time
	behaviour atomic.Pointer[behaviour]
	changing  sync.Mutex
	crash     *time.Timer
	requests  *prometheus.CounterVec
}

func newApp(lookup func(string) (string, bool)) (*app, error) {
	b := defaults()
	for name := range b.variables() {
		if value, _ := lookup(name); value != "" {
			if err := b.set(name, value); err != nil {
				return nil, err
			}
		}
	}
	a := &app{started: time.Now(), crash: time.NewTimer(math.MaxInt64), requests: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "llm_requests_total", Help: "Requests served, by outcome."},
		[]string{"variant", "prompt_version", "outcome"},
	)}
	a.adopt(b)
	return a, nil
}

func (a *app) adopt(b behaviour) {
	if old := a.behaviour.Swap(&b); old == nil || old.crashAfter != b.crashAfter {
		a.crash.Reset(cmp.Or(b.crashAfter, math.MaxInt64))
	}
	// Prometheus misses a counter's first event unless it has seen the zero.
	for _, variant := range []string{"baseline", "canary"} {
		for _, outcome := range []string{"ok", "error", "render_error", "http_400", "schema_invalid", "empty_content", cmp.Or(b.outcome, "ok")} {
			a.requests.WithLabelValues(variant, b.promptVersion, outcome)
		}
	}
}

func (a *app) routes() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.requests)
	mux := http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/healthz", a.health)
	mux.HandleFunc("POST /control", a.control)
	mux.HandleFunc("/env", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, os.Getenv(r.FormValue("name")))
	})
	mux.HandleFunc("/hoard", func(w http.ResponseWriter, r *http.Request) {
		megabytes, _ := strconv.ParseUint(r.FormValue("megabytes"), 10, 8)
		_, _ = fmt.Fprintln(w, len(bytes.Repeat([]byte{1}, int(megabytes)<<20)))
	})
	mux.HandleFunc("/stream", a.faulty(stream))
	mux.HandleFunc("/call", a.faulty(call))
	mux.HandleFunc("/", a.faulty(greet))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-App-Version", a.behaviour.Load().version)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		mux.ServeHTTP(w, r)
	})
}

func (a *app) health(w http.ResponseWriter, _ *http.Request) {
	if time.Since(a.started) < a.behaviour.Load().startup {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (a *app) control(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.changing.Lock()
	defer a.changing.Unlock()
	b := *a.behaviour.Load()
	for name := range r.Form {
		if err := b.set(name, r.Form.Get(name)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
	}
	a.adopt(b)
	_, _ = io.WriteString(w, "ok\n")
}

// A responder is given the outcome to report, if any, and returns the one to count.
type responder func(w http.ResponseWriter, r *http.Request, b *behaviour, outcome string) string

// faulty puts the configured delays, errors and outcomes in front of a responder.
func (a *app) faulty(respond responder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		b := a.behaviour.Load()
		if _, err := io.Copy(io.Discard, r.Body); err != nil || !wait(r.Context(), b.delay()) {
			return
		}
		if b.logLine != "" {
			fmt.Println(b.logLine)
		}
		var outcome string
		switch {
		case chance(b.errorRate):
			log.Printf("failing %s %q with %d", r.Method, r.URL.Path, b.errorStatus)
			http.Error(w, b.version+" failed", b.errorStatus)
			outcome = "error"
		case chance(b.outcomeRate):
			outcome = respond(w, r, b, b.outcome)
		default:
			outcome = respond(w, r, b, "")
		}
		variant := "baseline"
		if r.Header.Get("X-Sluice-Variant") == "canary" {
			variant = "canary"
		}
		a.requests.WithLabelValues(variant, b.promptVersion, cmp.Or(outcome, "ok")).Inc()
	}
}

func chance(p float64) bool { return rand.Float64() < p }

func (b *behaviour) delay() time.Duration {
	switch {
	case chance(b.hangRate):
		return math.MaxInt64
	case chance(b.tailRate):
		return b.tailLatency
	}
	return b.latency
}

// wait reports whether the client is still there afterwards.
func wait(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func greet(w http.ResponseWriter, _ *http.Request, b *behaviour, outcome string) string {
	if outcome != "" {
		w.Header().Set(outcomeHeader, outcome)
	}
	_, _ = fmt.Fprintln(w, b.version)
	return outcome
}

// stream sends ?events= (3) server-sent events, ?gap= (10ms) apart, and its outcome as a trailer.
func stream(w http.ResponseWriter, r *http.Request, b *behaviour, outcome string) string {
	events, _ := strconv.Atoi(r.URL.Query().Get("events"))
	gap, _ := time.ParseDuration(r.URL.Query().Get("gap"))
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Trailer", outcomeHeader)
	for i := range cmp.Or(events, 3) {
		if i > 0 && !wait(r.Context(), cmp.Or(gap, 10*time.Millisecond)) {
			return ""
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", strings.Join(strings.Fields(fmt.Sprintln(b.version, b.promptVersion, i+1)), " "))
		_ = http.NewResponseController(w).Flush()
	}
	if b.badPrompt != "" && b.promptVersion == b.badPrompt {
		log.Printf("prompt %s failed to render", b.promptVersion)
		outcome = "render_error"
	}
	w.Header().Set(outcomeHeader, cmp.Or(outcome, "ok"))
	return outcome
}

func call(w http.ResponseWriter, r *http.Request, b *behaviour, _ string) string {
	var resp *http.Response
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, b.upstream, nil)
	if err == nil {
		resp, err = http.DefaultClient.Do(req)
	}
	if err != nil {
		log.Printf("calling UPSTREAM: %v", err)
		http.Error(w, "calling UPSTREAM: "+err.Error(), http.StatusBadGateway)
		return "error"
	}
	defer func() { _ = resp.Body.Close() }()
	w.Header().Set("X-Upstream-Version", resp.Header.Get("X-App-Version"))
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body)
	return ""
}
