package gateway

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/internal/gateway/api"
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
func (g *Gateway) serveMetrics(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
	if name := r.URL.Query().Get("service"); name == "" {
		registry.MustRegister(collector{g, g.all()})
		prometheus.WrapRegistererWithPrefix("sluice_gateway_", registry).MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	} else if s, err := g.find(name); err == nil {
		registry.MustRegister(collector{g, []*service{s}})
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

type collector struct {
	gateway  *Gateway
	services []*service
}

// Describe sends nothing, which tells the registry that the series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	scrape{metrics, ""}.counter(unroutedDesc, c.gateway.unrouted.Load(), "no-service")
	scrape{metrics, ""}.counter(unroutedDesc, c.gateway.overloaded.Load(), "overload")
	untrusted, _ := c.gateway.untrusted.report(&c.gateway.settings.Load().front)
	metrics <- prometheus.MustNewConstMetric(untrustedDesc, prometheus.CounterValue, float64(untrusted))
	for _, s := range c.services {
		out, v := scrape{metrics, s.name}, s.view.Load()
		out.counter(unroutedDesc, s.traffic.noInstance.Load(), "no-instance")
		out.counter(unroutedDesc, s.traffic.noVersion.Load(), "no-version")
		for i, weight := range v.weights() {
			out.instance(v.targets[i].instance, weight)
		}
		for key, arm := range s.liveArms() {
			out.arm(key, arm)
		}
		if v.guard != nil {
			out.guard(v.guard.Status(time.Now()))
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

func (s scrape) instance(in *instance, w api.EffectiveWeight) {
	s.counter(requestsDesc, in.series.requests.Load(), w.Version, in.id)
	s.gauge(weightDesc, float64(w.EffectiveWeight), w.Version, in.id)
	s.gauge(inFlightDesc, float64(in.inFlight.Load()), w.Version, in.id)
	s.gauge(healthDesc, 1, w.Version, in.id, string(w.Health))

	var count uint64
	buckets := make(map[float64]uint64, len(durationBounds))
	for i := range in.series.buckets {
		if count += in.series.buckets[i].Load(); i < len(durationBounds) {
			buckets[durationBounds[i].Seconds()] = count
		}
	}
	s.metrics <- prometheus.MustNewConstHistogram(durationDesc, count, float64(in.series.microseconds.Load())/1e6, buckets, s.service, w.Version, in.id)
}

func (s scrape) arm(key armKey, a *armSeries) {
	s.counter(errorsDesc, a.errors.Load(), key.variant, key.version)
	for i := range a.classes {
		s.counter(responsesDesc, a.classes[i].Load(), key.variant, key.version, strconv.Itoa(i+1)+"xx")
	}
	for outcome, count := range *a.outcomes.Load() {
		s.counter(outcomesDesc, count.Load(), key.variant, key.version, outcome)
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
