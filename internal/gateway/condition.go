package gateway

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/internal/gateway/api"
)

// conditionPoll is how often a waiting call looks for a new doubt.
const conditionPoll = 50 * time.Millisecond

// getCondition waits, if asked to, until the gateway has a new doubt about an address.
func (g *Gateway) getCondition(r request) (api.Condition, error) {
	wait, err := r.duration("wait", 0)
	if err != nil {
		return api.Condition{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), min(wait, maxGuardWait))
	defer cancel()
	revision := func() string { return fmt.Sprint(g.run, ".", g.doubts.Load()) }
	for revision() == r.URL.Query().Get("after") && ctx.Err() == nil {
		sleep(ctx, conditionPoll, nil)
	}

	c := api.Condition{Run: g.run, Revision: revision(), Damaged: g.store.setAside(), Lost: g.store.lost}
	_, c.UntrustedPeers = g.untrusted.report(&g.settings.Load().front)
	for _, s := range g.all() {
		if !r.who.Covers(s.name) {
			continue
		}
		targets := s.view.Load().targets
		if slices.ContainsFunc(targets, func(t *target) bool { return t.status.Unconfirmed }) {
			c.Unconfirmed = append(c.Unconfirmed, s.name)
		}
		// A canary, which has a weight of its own, gets no traffic without sluiced anyway.
		if slices.ContainsFunc(targets, func(t *target) bool { return t.status.Borrowed && !t.status.Followed && t.status.Weight == nil }) {
			c.Unfollowed = append(c.Unfollowed, s.name)
		}
	}
	return c, nil
}
