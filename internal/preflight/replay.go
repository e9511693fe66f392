package preflight

import (
	"sluice/internal/config"
	"sluice/internal/release"
)

// checkReplay adds the rehearsal to the plan of a service that has replay on.
func (e *examination) checkReplay(s config.Service) {
	switch on := s.Routing.Replay.On(); {
	case !on && e.req.Rehearse:
		e.refuse("replay", "a rehearsal sends users' reads again. If GET and HEAD change nothing in %s, set replay: true for it",
			e.req.Service)
	case e.outage && e.req.Rehearse:
		e.refuse("replay", "a rehearsal compares with the live version, and no instance of that can serve")
	case !on, e.outage: // a fix must not wait for a comparison that cannot be made
	case e.req.Rehearse:
		e.plan.Rehearsal = release.RehearseOnly
	default:
		e.plan.Rehearsal = release.RehearseFirst
	}
	if n := e.sampled(); n > 0 {
		e.pass("replay", "the gateways keep %d recent reads to replay", n)
	}
}

func (e *examination) sampled() (requests int) {
	for _, g := range e.gateways {
		requests += g.Sampled
	}
	return requests
}

func (e *examination) replayAdvice() string {
	if e.pool.Service.Routing.Replay.On() {
		return ". Replay is on, but the gateway has sampled no read since it started"
	}
	return ". Or, if GET and HEAD change nothing in this app, set replay: true, and it is judged on its recent reads"
}
