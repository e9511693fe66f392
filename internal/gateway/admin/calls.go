// Package admin is the gateway's HTTP API and its metrics.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"sluice/internal/auth"
	"sluice/internal/gateway"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/traffic"
	"sluice/internal/timespan"
)

const (
	defaultDrainTimeout = 90 * time.Second
	maxWait             = 5 * time.Minute
)

// Handler serves the admin listener.
func Handler(g *gateway.Gateway) http.Handler {
	a := admin{g, http.NewServeMux()}
	a.mux.HandleFunc("GET /metrics", a.serveMetrics)
	a.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })

	const service, instance, guard = "/services/{service}", "/services/{service}/instances/{id}", "/services/{service}/guard"
	read, write := auth.RouterRead, auth.RouterWrite
	mount(a, "GET", "/condition", read, a.getCondition)
	mount(a, "GET", "/services", read, a.listServices)
	mount(a, "GET", service, read, a.getService)
	mount(a, "GET", service+"/routes", read, a.getRoutes)
	mount(a, "PUT", service, write, withBody(a.putService))
	mount(a, "POST", service+"/rename", write, withBody(a.postRename))
	mount(a, "POST", service+"/mask", write, withBody(a.postMask))
	mount(a, "DELETE", service, write, func(r request) (done, error) { return done{}, g.DeleteService(r.service) })

	mount(a, "PUT", instance, write, withBody(func(r request, in api.Instance) (done, error) {
		return done{}, g.PutInstance(r.service, r.PathValue("id"), in)
	}))
	mount(a, "DELETE", instance, write, func(r request) (done, error) { return done{}, g.DeleteInstance(r.service, r.PathValue("id")) })
	mount(a, "POST", instance+"/drain", write, withBody(a.postDrain))
	mount(a, "DELETE", instance+"/drain", write, func(r request) (done, error) { return done{}, g.Undrain(r.service, r.PathValue("id")) })

	mount(a, "GET", "/routing/weights", read, a.getWeights)
	mount(a, "POST", "/routing/weights", write, a.editWeights(g.SetWeights))
	mount(a, "DELETE", "/routing/weights", write, a.editWeights(g.DeleteWeights))
	mount(a, "POST", "/routing/explain", read, withBody(func(r request, q api.Question) (api.Explanation, error) {
		return g.Router.Explain(q, r.who)
	}))

	mount(a, "GET", guard, read, a.getGuard)
	mount(a, "PUT", guard, write, withBody(func(r request, spec api.Guard) (api.GuardStatus, error) { return g.Arm(r.service, spec) }))
	mount(a, "POST", guard+"/trip", write, withBody(func(r request, trip api.Trip) (api.GuardStatus, error) {
		if trip.Actor == "" && trip.Gate == "" {
			trip.Actor = r.who.Name
		}
		return g.Trip(r.service, trip)
	}))
	mount(a, "POST", guard+"/resume", write, withBody(func(r request, resume api.Resume) (api.GuardStatus, error) {
		return g.Resume(r.service, resume.Epoch, resume.Gates...)
	}))
	verbs := map[string]func(string, int64) (api.GuardStatus, error){"renew": g.Renew, "rehearse": g.Rehearse, "commit": g.Commit}
	for verb, run := range verbs {
		mount(a, "POST", guard+"/"+verb, write, withBody(func(r request, e api.Epoch) (api.GuardStatus, error) {
			return run(r.service, e.Epoch)
		}))
	}
	return http.NewCrossOriginProtection().Handler(a)
}

func (a admin) getCondition(r request) (api.Condition, error) {
	wait, err := r.duration("wait", 0)
	if err != nil {
		return api.Condition{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxWait))
	defer cancel()
	return a.gateway.Condition(ctx, r.URL.Query().Get("after"), r.who), nil
}

func (a admin) listServices(r request) ([]api.ServiceStatus, error) {
	statuses := []api.ServiceStatus{}
	for _, s := range a.gateway.Live() {
		if r.who.Covers(s.Name) {
			statuses = append(statuses, a.gateway.Status(s))
		}
	}
	return statuses, nil
}

func (a admin) getService(r request) (api.ServiceStatus, error) {
	s, err := a.gateway.Find(r.service)
	if err != nil {
		return api.ServiceStatus{}, err
	}
	return a.gateway.Status(s), nil
}

func (a admin) putService(r request, spec api.Service) (api.ServiceStatus, error) {
	if err := a.gateway.PutService(r.service, spec); err != nil {
		return api.ServiceStatus{}, err
	}
	return a.getService(r)
}

func (a admin) postRename(r request, body api.Rename) (done, error) {
	if err := r.who.Allow(auth.RouterWrite, body.To); err != nil {
		return done{}, err
	}
	return done{}, a.gateway.Rename(r.service, body.To)
}

func (a admin) postMask(r request, log api.Text) (api.Text, error) {
	s, err := a.gateway.Find(r.service)
	if err != nil {
		return api.Text{}, err
	}
	return api.Text{Text: s.Sent.Mask(log.Text)}, nil
}

func (a admin) getRoutes(r request) ([]api.Route, error) {
	s, err := a.gateway.Find(r.service)
	if err != nil {
		return nil, err
	}
	var served map[string]api.RouteTraffic
	if gd := s.View().Guard; gd != nil {
		served = gd.Routes()
	}
	routes := []api.Route{}
	for _, known := range s.Routes.List() {
		routes = append(routes, api.Route{Name: known.Name, Requests: known.Requests, RouteTraffic: served[known.Name]})
	}
	return routes, nil
}

type drainBody struct {
	Timeout *timespan.Duration `json:"timeout"`
}

func (a admin) postDrain(r request, body drainBody) (api.Drained, error) {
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
	drained, err := a.gateway.Drain(ctx, r.service, r.PathValue("id"))
	if err == nil && drained.InFlight > 0 && r.Context().Err() != nil {
		// Cut short by a shutdown. A reply would be taken for the timeout having passed.
		err = &api.Error{Status: http.StatusServiceUnavailable, Message: "the gateway is stopping: repeat the drain"}
	}
	return drained, err
}

func (a admin) getWeights(r request) (api.Weights, error) {
	if r.service == "" {
		return a.weightsOf(a.gateway.Live(), r.who), nil
	}
	s, err := a.gateway.Find(r.service)
	if err != nil {
		return api.Weights{}, err
	}
	return a.weightsOf([]*traffic.Service{s}, r.who), nil
}

func (a admin) weightsOf(services []*traffic.Service, who auth.Principal) api.Weights {
	reply := api.Weights{EffectiveWeights: []api.EffectiveWeight{}, MaxWeight: a.gateway.MaxWeight()}
	for _, s := range services {
		if who.Covers(s.Name) {
			reply.EffectiveWeights = append(reply.EffectiveWeights, s.View().Weights()...)
		}
	}
	return reply
}

// editWeights replies with the weights of the services that it touched.
func (a admin) editWeights(edit func([]api.Weight) error) func(request) (api.Weights, error) {
	return withBody(func(r request, body weightsBody) (api.Weights, error) {
		weights, err := body.weights(r.Method == http.MethodPost)
		if err != nil {
			return api.Weights{}, api.Invalid(err)
		}
		var touched []*traffic.Service
		seen := map[string]bool{}
		for _, w := range weights {
			if err := r.who.Allow(auth.RouterWrite, w.Service); err != nil {
				return api.Weights{}, err
			}
			if s, err := a.gateway.Find(w.Service); err == nil && !seen[w.Service] {
				touched, seen[w.Service] = append(touched, s), true
			}
		}
		if err := edit(weights); err != nil {
			return api.Weights{}, err
		}
		return a.weightsOf(touched, r.who), nil
	})
}

func (a admin) getGuard(r request) (api.GuardStatus, error) {
	wait, err := r.duration("wait", 0)
	if err != nil {
		return api.GuardStatus{}, err
	}
	after := int64(-1) // whatever the revision is now
	if text := r.URL.Query().Get("after"); text != "" {
		if after, err = strconv.ParseInt(text, 10, 64); err != nil || after < 0 {
			return api.GuardStatus{}, api.Invalid(fmt.Errorf("after is %.60q: give the revision of an earlier reply", text))
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxWait))
	defer cancel()
	return a.gateway.AwaitGuard(ctx, r.service, after)
}
