package traffic

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/replay"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/routing"
	"sluice/internal/timespan"
)

const (
	replayHeader = "X-Sluice-Replay"
	// A pair of replays begins at most this often while users reach either instance.
	replayPace = 100 * time.Millisecond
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
	service *Service
	guard   *guard.Guard
	session replay.Session
	strain  strain
	backoff time.Duration
	// served counts the good responses that the guard has yet to be told of.
	served int64
}

// Replay sends the replays of a guard's release, until that or ctx ends.
func (s *Service) Replay(ctx context.Context, gd *guard.Guard) {
	p := &replayer{service: s, guard: gd, session: replay.Session{Sample: &s.Sample}}
	p.session.Declared = func(name string) bool {
		return slices.ContainsFunc(gd.Spec().Changes, func(pattern route.Pattern) bool { return pattern.Covers(name) })
	}
	for len(s.suspects) > 0 { // those of an earlier release
		p.takeSuspect(func(*replay.Request) {})
	}
	for active, pause := false, replayIdle; timespan.Sleep(ctx, pause) == nil; {
		v, orders := s.View(), gd.ReplayOrders()
		if v == nil { // the service is still being restored
			continue
		} else if v.Guard == gd && !v.Watching() {
			return
		}
		pause = replayIdle
		if v.Guard == gd && v.Spec.Replay.On() && orders.Wanted {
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
func (p *replayer) step(ctx context.Context, v *View, orders guard.ReplayOrders) time.Duration {
	began := time.Now()
	p.takeSuspect(func(r *replay.Request) { p.session.Suspect(began, r) })
	canary, old := v.replayTargets()
	if p.strain.measure(began, p.service.router, v) || canary == nil || old == nil {
		return replayIdle
	}
	r := p.session.Next(began, orders.Behind)
	if r == nil {
		return replayIdle
	}
	if !v.Spec.Replay.Allows(r.Path()) || routing.Matches(r.Pin, old.Status.Version) && !routing.Matches(r.Pin, canary.Status.Version) {
		p.session.Dismiss(r)
		return time.Millisecond
	}

	p.service.Sent.Add(r)
	pair, rest, err := p.ask(ctx, v, r, canary, old)
	if err != nil {
		p.session.Again(r)
		return time.Second
	}
	pace := p.session.Pace()
	if p.session.Answered(time.Now(), r, pair, max(time.Since(began), pace)) {
		p.served++
	}
	if pair.Old.SetsCookie { // the app may be replacing a user's session
		p.session.Dismiss(r)
		p.service.Sample.Forget(func(kept *replay.Request) bool { return kept == r }, serviceBudget)
	}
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
func (v *View) replayTargets() (canary, old *Target) {
	for _, i := range rand.Perm(len(v.Targets)) {
		switch t := v.Targets[i]; {
		case !t.Judged || t.Status.Health != api.Healthy:
		case t.Canary():
			if canary == nil || t.Arm == guard.Canary {
				canary = t
			}
		case t.Arm == guard.Control, old == nil && t.Open.Assigned+t.Masked.EffectiveWeight > 0:
			old = t
		}
	}
	return canary, old
}

// hasUsers reports whether live requests can reach an instance.
func (v *View) hasUsers(t *Target) bool {
	return v.table().Pool("").Share(slices.Index(v.Targets, t)) > 0
}

// ask puts a request to both instances in random order, and says how long those with users must then be left alone.
func (p *replayer) ask(ctx context.Context, v *View, r *replay.Request, canary, old *Target) (replay.Pair, time.Duration, error) {
	var rest time.Duration
	pair := replay.Pair{Controlled: old.Arm == guard.Control}
	targets, answers := [...]*Target{canary, old}, [...]*replay.Answer{&pair.Canary, &pair.Old}
	for _, i := range rand.Perm(len(targets)) {
		t := targets[i]
		shared := v.hasUsers(t)
		for since := time.Now(); shared && t.Instance.InFlight.Load() > 0 && time.Since(since) < gapWait; {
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
func send(ctx context.Context, v *View, t *Target, r *replay.Request) (a replay.Answer, err error) {
	limited, cancel := context.WithTimeout(ctx, max(leastPatience, 5*r.Took))
	defer cancel()
	t.Instance.Replays.Add(1)
	sent := time.Now()
	resp, err := t.Upstream.Replay(limited, r.Recording, variantHeader, t.Variant(), replayHeader, "1")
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
	a.Fails = v.Gates.Fails(a.Result)
	return a, nil
}
