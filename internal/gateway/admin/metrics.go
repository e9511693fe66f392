package admin

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/series"
	"sluice/internal/gateway/traffic"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"service"}, labels...), nil)
}

var (
	requestsDesc = describe("stella_router_requests_total", "Requests sent to an instance.", "version", "instance_id")
	durationDesc = describe("stella_router_request_duration_seconds", "Time from sending a request to the end of its response, or to a protocol switch.", "version", "instance_id")
	weightDesc   = describe("stella_router_routing_weight", "The weight that routing gives an instance.", "version", "instance_id")
	inFlightDesc = describe("sluice_requests_in_flight", "Requests and tunnels open on an instance.", "version", "instance_id")
	healthDesc   = describe("sluice_instance_health", "1 for the health state that an instance is in.", "version", "instance_id", "health")

	responsesDesc = describe("sluice_responses_total", "Responses from instances, by status class.", "variant", "version", "code")
	errorsDesc    = describe("sluice_request_errors_total", "Requests that an instance failed, as the errors gate defines it.", "variant", "version")
	outcomesDesc  = describe("sluice_outcomes_total", "Outcomes that the app reported in X-Sluice-Outcome.", "variant", "version", "outcome")
	unroutedDesc  = describe("sluice_unrouted_requests_total", "Requests for which there was no instance to try.", "reason")
	untrustedDesc = prometheus.NewDesc("sluice_gateway_untrusted_forwarding_total",
		"Requests whose forwarding headers were dropped, since their peer is not in trusted_proxies.", nil, nil)

	guardDesc     = describe("sluice_guard_state", "1 for the state that a service's guard is in, 0 for the others.", "state")
	evidenceDesc  = describe("sluice_gate_evidence", "A gate's evidence against the canary. The gate fails at its threshold.", "gate")
	thresholdDesc = describe("sluice_gate_threshold", "The evidence at which a gate fails.", "gate")
)

// serveMetrics exports every series or, which is far cheaper in a large gateway, only one service's.
func (a admin) serveMetrics(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
	if name := r.URL.Query().Get("service"); name == "" {
		registry.MustRegister(collector{&a.gateway.Router, a.gateway.Live()})
		prometheus.WrapRegistererWithPrefix("sluice_gateway_", registry).MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	} else if s, err := a.gateway.Find(name); err == nil {
		registry.MustRegister(collector{&a.gateway.Router, []*traffic.Service{s}})
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

type collector struct {
	router   *traffic.Router
	services []*traffic.Service
}

// Describe sends nothing, which tells the registry that the series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	scrape{metrics, ""}.counter(unroutedDesc, c.router.Unrouted.Load(), "no-service")
	scrape{metrics, ""}.counter(unroutedDesc, c.router.Overloaded.Load(), "overload")
	untrusted, _ := c.router.Untrusted.Report(c.router.Front.Load())
	metrics <- prometheus.MustNewConstMetric(untrustedDesc, prometheus.CounterValue, float64(untrusted))
	for _, s := range c.services {
		out, v := scrape{metrics, s.Name}, s.View()
		out.counter(unroutedDesc, s.Traffic.NoInstance.Load(), "no-instance")
		out.counter(unroutedDesc, s.Traffic.NoVersion.Load(), "no-version")
		for i, weight := range v.Weights() {
			out.instance(v.Targets[i].Instance, weight)
		}
		for key, version := range s.LiveVersions() {
			out.version(key, version)
		}
		if v.Guard != nil {
			out.guard(v.Guard.Status(time.Now()))
		}
	}
}

// scrape sends one service's series.
type scrape struct {
	metrics chan<- prometheus.Metric
	service string
}

func (s scrape) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s.metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), append([]string{s.service}, labels...)...)
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{s.service}, labels...)...)
}

func (s scrape) instance(in *series.Instance, w api.EffectiveWeight) {
	s.counter(requestsDesc, in.Requests.Load(), w.Version, w.InstanceID)
	s.gauge(weightDesc, float64(w.EffectiveWeight), w.Version, w.InstanceID)
	s.gauge(inFlightDesc, float64(in.InFlight.Load()), w.Version, w.InstanceID)
	s.gauge(healthDesc, 1, w.Version, w.InstanceID, string(w.Health))

	count, total, upTo := in.Durations()
	s.metrics <- prometheus.MustNewConstHistogram(durationDesc, count, total.Seconds(), upTo, s.service, w.Version, w.InstanceID)
}

func (s scrape) version(key series.Key, v *series.Version) {
	s.counter(errorsDesc, v.Errors.Load(), key.Variant, key.Version)
	for i := range v.Classes {
		s.counter(responsesDesc, v.Classes[i].Load(), key.Variant, key.Version, strconv.Itoa(i+1)+"xx")
	}
	for outcome, count := range v.Outcomes() {
		s.counter(outcomesDesc, count.Load(), key.Variant, key.Version, outcome)
	}
}

func (s scrape) guard(status api.GuardStatus) {
	for _, state := range []api.GuardState{api.Watching, api.Suspended, api.Tripped, api.Lapsed, api.Committed} {
		value := 0.0
		if state == status.State {
			value = 1
		}
		s.gauge(guardDesc, value, string(state))
	}
	for _, report := range status.Gates {
		s.gauge(evidenceDesc, report.Evidence, report.Name)
		s.gauge(thresholdDesc, report.Threshold, report.Name)
	}
}
