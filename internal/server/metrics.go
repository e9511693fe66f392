package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/internal/buildinfo"
)

// metrics exports sluiced's own series. They need no token, so they name no version, image or person.
type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
}

func newMetrics(s *server) *metrics {
	requests := prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "sluice_api_requests_total", Help: "Calls to sluiced's API."}, []string{"route", "code"})
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "sluice_build_info", Help: "The version of sluiced.", ConstLabels: prometheus.Labels{"version": buildinfo.Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, build, ledgerCollector{s})
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &metrics{promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}), requests}
}

func (m *metrics) count(route string, handler http.HandlerFunc) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(prometheus.Labels{"route": route}), handler)
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

var (
	ledgerUp     = gauge("ledger_up", "Whether the ledger answered.")
	openReleases = gauge("releases_open", "Releases that have not ended.", "service", "phase")
	lastRelease  = gauge("last_release_timestamp_seconds", "When a service's newest release ended.", "service", "outcome")
	blocked      = gauge("blocked_versions", "Versions that may not be released.", "service")
	drifted      = gauge("service_drifted", "Whether the containers differ from what Sluice left.", "service")
	backlog      = gauge("outbox_backlog", "Events that GitHub or a notifier has yet to take.", "sink")
)

// ledgerCollector reads at each scrape, so that every replica reports the same and a restart loses nothing.
type ledgerCollector struct{ *server }

func (ledgerCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{ledgerUp, openReleases, lastRelease, blocked, drifted, backlog} {
		descriptions <- description
	}
}

func (l ledgerCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	emit := func(description *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
	}
	// A workflow started through an external Temporal can name anything as its service.
	configured := func(service string) bool { _, ok := l.Config().Services[service]; return ok }

	unfinished, unfinishedErr := l.Ledger.Unfinished(ctx, "")
	open := map[[2]string]float64{}
	for _, r := range unfinished {
		open[[2]string{r.Service, string(r.Phase)}]++
	}
	for labels, count := range open {
		if configured(labels[0]) {
			emit(openReleases, count, labels[:]...)
		}
	}
	summaries, summariesErr := l.Ledger.Overview(ctx, "")
	for service, summary := range summaries {
		if !configured(service) {
			continue
		}
		emit(blocked, float64(summary.Blocks), service)
		emit(drifted, truth(summary.Drift != ""), service)
		if r := summary.Last; r != nil {
			emit(lastRelease, float64(r.EndedAt.Unix()), service, string(r.Outcome))
		}
	}
	for _, sink := range l.Ledger.Sinks() {
		if waiting, err := l.Ledger.Backlog(ctx, sink); err == nil {
			emit(backlog, float64(waiting), sink)
		}
	}
	emit(ledgerUp, truth(errors.Join(unfinishedErr, summariesErr) == nil))
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
