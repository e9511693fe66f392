package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"sluice/internal/auth"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

const (
	defaultDrainTimeout = 90 * time.Second
	maxGuardWait        = 5 * time.Minute
)

// Admin returns the handler for the admin listener.
func (g *Gateway) Admin() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", g.serveMetrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })

	const service, instance, guard = "/services/{service}", "/services/{service}/instances/{id}", "/services/{service}/guard"
	read, write := auth.RouterRead, auth.RouterWrite
	a := admin{g, mux}
	mount(a, "GET", "/condition", read, g.getCondition)
	mount(a, "GET", "/services", read, g.listServices)
	mount(a, "GET", service, read, g.getService)
	mount(a, "GET", service+"/routes", read, g.getRoutes)
	mount(a, "PUT", service, write, withBody(func(r request, spec api.Service) (api.ServiceStatus, error) {
		if err := g.putService(r.service, spec); err != nil {
			return api.ServiceStatus{}, err
		}
		return g.getService(r)
	}))
	mount(a, "POST", service+"/rename", write, withBody(g.postRename))
	mount(a, "POST", service+"/mask", write, withBody(g.mask))
	mount(a, "DELETE", service, write, func(r request) (done, error) { return done{}, g.deleteService(r.service) })

	mount(a, "PUT", instance, write, withBody(func(r request, in api.Instance) (done, error) {
		return done{}, g.putInstance(r.service, r.PathValue("id"), in)
	}))
	mount(a, "DELETE", instance, write, func(r request) (done, error) { return done{}, g.deleteInstance(r.service, r.PathValue("id")) })
	mount(a, "POST", instance+"/drain", write, withBody(g.postDrain))
	mount(a, "DELETE", instance+"/drain", write, func(r request) (done, error) {
		return done{}, unlessAbsent(g.setDraining(r.service, r.PathValue("id"), false))
	})

	mount(a, "GET", "/routing/weights", read, g.getWeights)
	mount(a, "POST", "/routing/weights", write, g.editWeights(g.setWeights))
	mount(a, "DELETE", "/routing/weights", write, g.editWeights(g.deleteWeights))
	mount(a, "POST", "/routing/explain", read, withBody(func(r request, q api.Question) (api.Explanation, error) { return g.explain(q, r.who) }))

	mount(a, "GET", guard, read, g.getGuard)
	mount(a, "PUT", guard, write, withBody(g.putGuard))
	mount(a, "POST", guard+"/trip", write, withBody(func(r request, trip api.Trip) (api.GuardStatus, error) {
		if trip.Actor == "" && trip.Gate == "" {
			trip.Actor = r.who.Name
		}
		return g.trip(r.service, trip)
	}))
	mount(a, "POST", guard+"/resume", write, withBody(func(r request, resume api.Resume) (api.GuardStatus, error) {
		return g.resume(r.service, resume.Epoch, resume.Gates...)
	}))
	verbs := map[string]func(string, int64) (api.GuardStatus, error){"renew": g.renew, "rehearse": g.rehearse, "commit": g.commit}
	for verb, run := range verbs {
		mount(a, "POST", guard+"/"+verb, write, withBody(func(r request, e api.Epoch) (api.GuardStatus, error) {
			return run(r.service, e.Epoch)
		}))
	}
	return http.NewCrossOriginProtection().Handler(a)
}

// putGuard does not let a release go on whose guard was lost to damage, since that guard may have been tripped.
func (g *Gateway) putGuard(r request, spec api.Guard) (api.GuardStatus, error) {
	_, _, missing := g.guardOf(r.service, 0)
	status, err := g.arm(r.service, spec)
	if err != nil || !g.store.lost || missing == nil || spec.Sequence <= 1 {
		return status, err
	}
	const reason = "damage to a gateway's state may have hidden that this canary was stopped. Start the release again"
	return g.trip(r.service, api.Trip{Epoch: spec.Epoch, Outcome: release.Failed, Reason: reason, NoBlock: true})
}

func (g *Gateway) listServices(r request) ([]api.ServiceStatus, error) {
	statuses := []api.ServiceStatus{}
	for _, s := range g.all() {
		if r.who.Covers(s.name) {
			statuses = append(statuses, s.status())
		}
	}
	return statuses, nil
}

func (g *Gateway) getService(r request) (api.ServiceStatus, error) {
	s, err := g.find(r.service)
	if err != nil {
		return api.ServiceStatus{}, err
	}
	return s.status(), nil
}

type drainBody struct {
	Timeout *timespan.Duration `json:"timeout"`
}

func (g *Gateway) postDrain(r request, body drainBody) (api.Drained, error) {
	timeout := defaultDrainTimeout
	if body.Timeout != nil {
		timeout = body.Timeout.Std()
	}
	timeout, err := r.duration("timeout", timeout)
	if err != nil {
		return api.Drained{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	drained, err := g.drain(ctx, r.service, r.PathValue("id"))
	if err == nil && drained.InFlight > 0 && r.Context().Err() != nil {
		// Cut short by a shutdown. A reply would be taken for the timeout having passed.
		err = &api.Error{Status: http.StatusServiceUnavailable, Message: "the gateway is stopping: repeat the drain"}
	}
	return drained, err
}

func (g *Gateway) getWeights(r request) (api.Weights, error) {
	if r.service == "" {
		return g.weightsOf(g.all(), r.who), nil
	}
	s, err := g.find(r.service)
	if err != nil {
		return api.Weights{}, err
	}
	return g.weightsOf([]*service{s}, r.who), nil
}

func (g *Gateway) weightsOf(services []*service, who auth.Principal) api.Weights {
	reply := api.Weights{EffectiveWeights: []api.EffectiveWeight{}, MaxWeight: g.settings.Load().MaxWeight}
	for _, s := range services {
		if who.Covers(s.name) {
			reply.EffectiveWeights = append(reply.EffectiveWeights, s.view.Load().weights()...)
		}
	}
	return reply
}

// editWeights replies with the weights of the services that it touched.
func (g *Gateway) editWeights(edit func([]api.Weight) error) func(request) (api.Weights, error) {
	return withBody(func(r request, body weightsBody) (api.Weights, error) {
		weights, err := body.weights(r.Method == http.MethodPost)
		if err != nil {
			return api.Weights{}, invalid(err)
		}
		var touched []*service
		seen := map[string]bool{}
		for _, w := range weights {
			if err := r.who.Allow(auth.RouterWrite, w.Service); err != nil {
				return api.Weights{}, err
			}
			if s, err := g.find(w.Service); err == nil && !seen[w.Service] {
				touched, seen[w.Service] = append(touched, s), true
			}
		}
		if err := edit(weights); err != nil {
			return api.Weights{}, err
		}
		return g.weightsOf(touched, r.who), nil
	})
}

func (g *Gateway) getGuard(r request) (api.GuardStatus, error) {
	wait, err := r.duration("wait", 0)
	if err != nil {
		return api.GuardStatus{}, err
	}
	after := int64(-1) // whatever the revision is now
	if text := r.URL.Query().Get("after"); text != "" {
		if after, err = strconv.ParseInt(text, 10, 64); err != nil || after < 0 {
			return api.GuardStatus{}, invalid(fmt.Errorf("after is %.60q: give the revision of an earlier reply", text))
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxGuardWait))
	defer cancel()
	return g.awaitGuard(ctx, r.service, after)
}
