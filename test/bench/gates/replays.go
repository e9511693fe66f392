package main

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/replay"
	"sluice/internal/gateway/route"
)

// replays runs the real sample and session beside a simulated release, and reports to its guard. It never gives
// way under strain, so it has more chances to blame a healthy canary than a gateway has. A nil one does nothing.
type replays struct {
	replay.Session
	// ranks holds each recorded request's route, and latest each route's newest request.
	ranks  map[*replay.Request]int
	latest map[int]*replay.Request
	// freeAt is when the last pair was answered.
	freeAt time.Duration
}

func newReplays() *replays {
	return &replays{Session: replay.Session{Sample: &replay.Sample{}}, ranks: map[*replay.Request]int{}, latest: map[int]*replay.Request{}}
}

func (p *replays) keep(rank int, on *route.Route) {
	if !p.Sample.Wants(on, time.Unix(0, 0)) {
		return
	}
	var x proxy.Exchange
	defer x.Close()
	path := fmt.Sprint("/", len(p.ranks))
	if err := x.Open(nil, &http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}, Header: http.Header{}}, &proxy.Front{}); err != nil {
		panic(err)
	}
	r := &replay.Request{Recording: x.Record(), Route: on.Name, At: time.Unix(0, 0)}
	p.ranks[r], p.latest[rank] = rank, r
	p.Sample.Add(on, r, math.MaxInt)
}

func (p *replays) rehearsing() bool { return p != nil && !p.Rehearsed }

func (p *replays) ask(l *live, arm guard.Arm, rank int, at time.Duration, span sim.Span) replay.Answer {
	r := request{at: at, arm: arm, route: rank, result: gate.Result{Status: http.StatusOK}}
	l.answer(&r, span)
	return replay.Answer{Result: r.result, Fails: gate.Config{}.Fails(r.result), Took: r.latency}
}

// shield reports whether the baseline answers a user's read that the canary has failed, and then puts that on trial.
func (p *replays) shield(l *live, r request, span sim.Span) bool {
	if p == nil || r.arm != guard.Canary || !(gate.Config{}).Fails(r.result) {
		return false
	}
	if recorded := p.latest[r.route]; recorded != nil && !p.ask(l, guard.Baseline, r.route, r.at, span).Fails {
		p.Suspect(l.origin.Add(r.at), recorded)
	}
	return true
}

// step sends the canary and the control one request each, in random order, if one is due.
func (p *replays) step(l *live, span sim.Span) {
	if p == nil || l.At < p.freeAt {
		return
	}
	var served int64
	if r := p.Next(l.origin.Add(l.At), l.guard.ReplayOrders().Behind); r != nil {
		pair := replay.Pair{Controlled: true}
		arms, answers := [...]guard.Arm{guard.Canary, guard.Control}, [...]*replay.Answer{&pair.Canary, &pair.Old}
		p.freeAt = l.At
		for _, i := range l.rng.Perm(len(arms)) {
			*answers[i] = p.ask(l, arms[i], p.ranks[r], p.freeAt, span)
			p.freeAt += answers[i].Took
		}
		if p.Answered(l.origin.Add(p.freeAt), r, pair, max(p.freeAt-l.At, guard.TickEvery)) {
			served++
		}
	}
	now := l.origin.Add(l.At)
	standing, found := p.Report(now)
	standing.Served = served
	l.guard.NoteReplays(now, standing, found)
}
