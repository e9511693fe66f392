package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/replay"
	"sluice/internal/gateway/route"
	"sluice/internal/proxy"
	"sluice/internal/routing"
	"sluice/internal/timespan"
)

const (
	replayHeader = "X-Sluice-Replay"
	// A pair of replays begins at most this often: while no user reaches either instance, and otherwise.
	rehearsalPace, replayPace = 50 * time.Millisecond, 100 * time.Millisecond
	// An instance with users spends a fifth of its time on replays at most, and a replay waits for a gap between them.
	restFactor, longestRest = 4, 5 * time.Second
	gapWait, gapPoll        = 250 * time.Millisecond, 5 * time.Millisecond
	// A replay is given up after leastPatience, or five times what it first took if that is longer.
	leastPatience  = 2 * time.Second
	longestBackoff = 15 * time.Second
	replayIdle     = 200 * time.Millisecond
)

// replayer sends one release's replays, one at a time, and tells the guard what they show.
type replayer struct {
	service *service
	guard   *guard.Guard
	session replay.Session
	strain  strain
	backoff time.Duration
	// served counts the good responses that the guard has yet to be told of.
	served int64
}

func (s *service) replayFor(ctx context.Context, gd *guard.Guard) {
	p := &replayer{service: s, guard: gd, session: replay.Session{Sample: &s.sample}}
	p.session.Declared = func(name string) bool {
		return slices.ContainsFunc(gd.Spec().Changes, func(pattern route.Pattern) bool { return pattern.Covers(name) })
	}
	for len(s.suspects) > 0 { // those of an earlier release
		p.takeSuspect(func(*replay.Request) {})
	}
	for active, pause := false, replayIdle; timespan.Sleep(ctx, pause) == nil; {
		v, orders := s.view.Load(), gd.ReplayOrders()
		if v == nil { // the service is still being restored
			continue
		} else if v.guard == gd && !v.watching() {
			return
		}
		pause = replayIdle
		if v.guard == gd && v.spec.Replay.On() && orders.Wanted {
			active, p.session.Rehearsed = true, p.session.Rehearsed || orders.Rehearsed
			pause = p.step(ctx, v, orders)
			p.report()
		} else if active {
			active = false
			p.session.Abandon()
			p.report()
		}
	}
}

func (p *replayer) takeSuspect(use func(*replay.Request)) {
	select {
	case r := <-p.service.suspects:
		use(r)
	default:
	}
}

func (p *replayer) report() {
	now := time.Now()
	replays, found := p.session.Report(now)
	replays.Served, replays.Strained, p.served = p.served, p.strain.now, 0
	p.guard.NoteReplays(now, replays, found)
}

// step sends one request to both versions, if one is due and they can bear it. It returns how long to wait.
func (p *replayer) step(ctx context.Context, v *view, orders guard.ReplayOrders) time.Duration {
	began := time.Now()
	p.takeSuspect(func(r *replay.Request) { p.session.Suspect(began, r) })
	canary, old := v.replayTargets()
	if p.strain.measure(began, p.service.gateway, v) || canary == nil || old == nil {
		return replayIdle
	}
	r := p.session.Next(began, orders.Behind)
	if r == nil {
		return replayIdle
	}
	if !v.spec.Replay.Allows(r.Path()) || routing.Matches(r.Pin, old.status.Version) && !routing.Matches(r.Pin, canary.status.Version) {
		p.session.Dismiss(r)
		return time.Millisecond
	}

	p.service.sent.Add(r)
	pair, rest, err := p.ask(ctx, v, r, canary, old)
	if err != nil {
		p.session.Again(r)
		return time.Second
	}
	if p.session.Answered(time.Now(), r, pair, max(time.Since(began), rehearsalPace)) {
		p.served++
	}
	if pair.Old.SetsCookie { // the app may be replacing a user's session
		p.session.Dismiss(r)
		p.service.sample.Forget(func(kept *replay.Request) bool { return kept == r }, serviceBudget)
	}
	pace := rehearsalPace
	if rest > 0 {
		pace = replayPace
	}
	return max(pace-time.Since(began), min(rest, longestRest), p.backOff(r, pair))
}

// backOff doubles the pause for as long as the old version's answers show that the app is in trouble, or asks for less.
func (p *replayer) backOff(r *replay.Request, pair replay.Pair) time.Duration {
	const muchSlower, noticeable = 4, 250 * time.Millisecond
	switch old := pair.Old; {
	case old.Status == http.StatusTooManyRequests || pair.Canary.Status == http.StatusTooManyRequests:
		p.backoff = longestBackoff
	case old.Fails || old.Late || old.Took > muchSlower*r.Took+noticeable:
		p.backoff = min(max(2*p.backoff, replayPace), longestBackoff)
	default:
		p.backoff = 0
	}
	return p.backoff
}

// replayTargets picks a healthy canary, and the control or else another healthy instance of the old version.
func (v *view) replayTargets() (canary, old *target) {
	for _, i := range rand.Perm(len(v.targets)) {
		switch t := v.targets[i]; {
		case !t.judged || t.status.Health != api.Healthy:
		case t.variant == canaryVariant:
			if canary == nil || t.part == guard.Canary {
				canary = t
			}
		case t.part == guard.Control, old == nil && t.open.Assigned+t.masked.EffectiveWeight > 0:
			old = t
		}
	}
	return canary, old
}

// hasUsers reports whether live requests can reach an instance.
func (v *view) hasUsers(t *target) bool {
	return v.table().Pool("").Share(slices.Index(v.targets, t)) > 0
}

// ask puts a request to both instances in random order, and says how long those with users must then be left alone.
func (p *replayer) ask(ctx context.Context, v *view, r *replay.Request, canary, old *target) (replay.Pair, time.Duration, error) {
	var rest time.Duration
	pair := replay.Pair{Controlled: old.part == guard.Control}
	targets, answers := [...]*target{canary, old}, [...]*replay.Answer{&pair.Canary, &pair.Old}
	for _, i := range rand.Perm(len(targets)) {
		t := targets[i]
		shared := v.hasUsers(t)
		for since := time.Now(); shared && t.instance.inFlight.Load() > 0 && time.Since(since) < gapWait; {
			time.Sleep(gapPoll)
		}
		sent := time.Now()
		answer, err := send(ctx, v, t, r)
		if err != nil {
			return pair, 0, err
		}
		*answers[i] = answer
		if shared {
			rest = max(rest, restFactor*time.Since(sent))
		}
	}
	return pair, rest, nil
}

// send returns an error only if the instance was not asked, or the release is over.
func send(ctx context.Context, v *view, t *target, r *replay.Request) (a replay.Answer, err error) {
	limited, cancel := context.WithTimeout(ctx, max(leastPatience, 5*r.Took))
	defer cancel()
	t.instance.replays.Add(1)
	sent := time.Now()
	resp, err := t.upstream.Replay(limited, r.Recording, variantHeader, t.variant, replayHeader, "1")
	if err == nil {
		err = a.Read(resp, sent)
		a.Outcome = outcomeOf(resp)
		_ = resp.Body.Close()
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, proxy.ErrUnreachable) || errors.Is(err, proxy.ErrOverloaded):
		return a, errors.Join(ctx.Err(), err)
	case err != nil && limited.Err() != nil:
		a.Late, a.Took = true, time.Since(sent)
	case err != nil:
		a.Failed = true
	}
	a.Fails = v.gates.Fails(a.Result)
	return a, nil
}

func (g *Gateway) rehearse(name string, epoch int64) (api.GuardStatus, error) {
	s, gd, err := g.guardOf(name, epoch)
	if err != nil {
		return api.GuardStatus{}, err
	}
	if !s.view.Load().spec.Replay.On() {
		return api.GuardStatus{}, conflict(api.CodeNoReplay, "service %s does not have replay on", name)
	}
	gd.RequestRehearsal()
	status, _, err := g.report(name, epoch, (*guard.Guard).Status)
	return status, err
}

func (g *Gateway) mask(r request, log api.Text) (api.Text, error) {
	s, err := g.find(r.service)
	if err != nil {
		return api.Text{}, err
	}
	return api.Text{Text: s.sent.Mask(log.Text)}, nil
}
