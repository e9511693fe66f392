package gateway

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/auth"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/traffic"
)

// Live lists the services by name, as requests see them.
func (g *Gateway) Live() (all []*traffic.Service) {
	for _, s := range g.all() {
		all = append(all, s.Service)
	}
	return all
}

// Find returns one of them.
func (g *Gateway) Find(name string) (*traffic.Service, error) {
	s, err := g.find(name)
	if err != nil {
		return nil, err
	}
	return s.Service, nil
}

// MaxWeight is the highest weight that an instance may be given.
func (g *Gateway) MaxWeight() int { return g.settings.Load().MaxWeight }

// Status describes a service and its instances.
func (g *Gateway) Status(s *traffic.Service) api.ServiceStatus {
	v, settings := s.View(), g.settings.Load()
	status := api.ServiceStatus{
		Service: v.Spec, Name: s.Name, Epoch: v.Epoch, Instances: []api.InstanceStatus{},
		Region: settings.Region, Neighbours: settings.Neighbours,
	}
	status.Answered = map[string]gate.Counts{}
	for key, version := range s.LiveVersions() {
		status.Answered[key.Version] = status.Answered[key.Version].Add(version.Answered())
	}
	status.Rate, status.ErrorRate = s.Traffic.Recent(time.Now())
	status.Sampled, _ = s.Sample.Size()
	for _, t := range v.Targets {
		in := t.Status
		in.InFlight, in.Requests = t.Instance.InFlight.Load(), t.Instance.Requests.Load()+t.Instance.Replays.Load()
		status.Instances = append(status.Instances, in)
	}
	return status
}

// conditionPoll is how often a waiting call looks for a new doubt.
const conditionPoll = 50 * time.Millisecond

// Condition reports what is amiss, once that differs from an earlier revision or ctx has ended.
func (g *Gateway) Condition(ctx context.Context, after string, who auth.Principal) api.Condition {
	revision := func() string { return fmt.Sprint(g.run, ".", g.doubts.Load()) }
	for revision() == after && ctx.Err() == nil {
		sleep(ctx, conditionPoll, nil)
	}

	c := api.Condition{Run: g.run, Revision: revision(), Damaged: g.store.Damaged(), Lost: g.store.Lost}
	_, c.UntrustedPeers = g.Router.Untrusted.Report(g.Router.Front.Load())
	unconfirmed := func(t *traffic.Target) bool { return t.Status.Unconfirmed }
	// A canary, which has a weight of its own, gets no traffic without sluiced anyway.
	unfollowed := func(t *traffic.Target) bool { return t.Status.Borrowed && !t.Status.Followed && t.Status.Weight == nil }
	for _, s := range g.all() {
		if !who.Covers(s.Name) {
			continue
		}
		if slices.ContainsFunc(s.View().Targets, unconfirmed) {
			c.Unconfirmed = append(c.Unconfirmed, s.Name)
		}
		if slices.ContainsFunc(s.View().Targets, unfollowed) {
			c.Unfollowed = append(c.Unfollowed, s.Name)
		}
	}
	return c
}
