package guard_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/routing"
	"sluice/internal/timespan"
)

const (
	second = time.Second
	minute = time.Minute
	never  = 1000 * time.Hour
)

// A reply is how an arm answers one request.
type reply struct {
	gate.Result
	after time.Duration
}

type behaviour func(client uint64) reply

func answers(status int, after time.Duration) behaviour {
	return func(uint64) reply { return reply{gate.Result{Status: status}, after} }
}

func reports(outcome string) behaviour {
	return func(uint64) reply { return reply{Result: gate.Result{Status: 200, Outcome: outcome}} }
}

var (
	well    = answers(200, 20*time.Millisecond)
	failing = answers(500, 0)
	hanging = answers(200, never)
)

// oneIn behaves oddly on every nth request.
func oneIn(n int, odd behaviour) behaviour {
	count := 0
	return func(client uint64) reply {
		if count++; count%n == 0 {
			return odd(client)
		}
		return well(client)
	}
}

var home, checkout = &route.Route{Name: "GET /"}, &route.Route{Name: "POST /checkout", Slot: 1}

// rig plays the gateway's part on a simulated clock, at 200 requests a second.
type rig struct {
	*guard.Guard
	guard.Conditions
	t                         *testing.T
	spec                      api.Guard
	now                       time.Time
	rng                       *rand.Rand
	baseline, canary, control behaviour
	// rareShare of the requests go to checkout, where each arm answers as rare says.
	rareShare float64
	rare      [guard.Control + 1]behaviour
	// clients turns affinity on. The first tenth of them are the canary's at 10%.
	clients int
	open    []pending
}

type pending struct {
	guard.Ticket
	gate.Result
	end time.Time
}

func newRig(t *testing.T, adjust ...func(*api.Guard)) *rig {
	t.Helper()
	r := &rig{
		t: t, now: time.Now(), rng: rand.New(rand.NewPCG(1, 2)), baseline: well, canary: well, control: well,
		Conditions: guard.Conditions{BaselineCanServe: true, CanaryCanServe: true, Share: 0.1},
		spec:       api.Guard{Release: "r1", Epoch: 7, Sequence: 1, Baseline: "v1", Canary: "v2", Lease: timespan.Duration(never)},
	}
	for _, f := range adjust {
		f(&r.spec)
	}
	var err error
	r.Guard, err = guard.New(r.now, r.spec)
	require.NoError(t, err)
	r.Tick(r.now, r.Conditions)
	return r
}

func gates(c gate.Config) func(*api.Guard) { return func(g *api.Guard) { g.Gates = c } }

func action(name string, a gate.Action) func(*api.Guard) {
	return gates(gate.Config{Actions: map[string]gate.Action{name: a}})
}

func (r *rig) run(d time.Duration) {
	for range d / guard.TickEvery {
		for range 20 {
			r.now = r.now.Add(guard.TickEvery / 20)
			r.send()
		}
		r.idle(0)
	}
}

// idle lets time pass with no new requests.
func (r *rig) idle(d time.Duration) {
	for end := r.now.Add(d); ; r.now = r.now.Add(guard.TickEvery) {
		r.open = slices.DeleteFunc(r.open, func(p pending) bool {
			if p.end.After(r.now) {
				return false
			}
			p.End(p.end, p.Result)
			return true
		})
		r.Tick(r.now, r.Conditions)
		if !r.now.Before(end) {
			return
		}
	}
}

// assign gives the lowest draws to the canary and the highest to the control.
func (r *rig) assign(draw float64) guard.Request {
	req := guard.Request{Split: guard.Split{Share: r.Share}, Randomised: true, Page: true}
	if r.clients > 0 {
		req.Client = 1 + uint64(draw*float64(r.clients))
		draw = (float64(req.Client) - 0.4) / float64(r.clients)
	}
	if r.Masked() {
		req.Share = 0
	} else if !r.BaselineCanServe {
		req.Share = 1
	}
	if r.Control && gate.Comparable(req.Share) {
		req.Duel = 0.5
	}
	if draw < req.Share {
		req.Arm = guard.Canary
	} else if req.Duel > 0 && draw >= 1-req.Share {
		req.Arm = guard.Control
	}
	if req.Client == 0 || !gate.Comparable(req.Share) {
		return req
	}
	switch r.Seat(guard.Visit{Client: req.Client, Drawn: req.Arm, Page: true, Movable: true}) {
	case routing.Recruited:
		req.Arm = guard.Canary
	case routing.SentBack:
		req.Arm, req.Randomised = guard.Baseline, false
	case routing.Drawn:
	}
	return req
}

func (r *rig) send() {
	req := r.assign(r.rng.Float64())
	behave := map[guard.Arm]behaviour{guard.Baseline: r.baseline, guard.Canary: r.canary, guard.Control: r.control}[req.Arm]
	if req.Route = home; r.rng.Float64() < r.rareShare {
		req.Route, behave = checkout, r.rare[req.Arm]
	}
	ticket, answer := r.Begin(r.now, req), behave(req.Client)
	if answer.after == 0 {
		ticket.End(r.now, answer.Result)
		return
	}
	r.open = append(r.open, pending{ticket, answer.Result, r.now.Add(answer.after)})
}

// one sends a single randomised request to an arm.
func (r *rig) one(arm guard.Arm, result gate.Result) {
	ticket := r.Begin(r.now, guard.Request{Arm: arm, Split: guard.Split{Share: r.Share}, Randomised: true})
	ticket.End(r.now, result)
}

func (r *rig) status() api.GuardStatus { return r.Status(r.now) }

func (r *rig) state() api.GuardState { return r.status().State }

func (r *rig) report(name string) gate.Report { return reportOf(r.t, r.status(), name) }

func reportOf(t *testing.T, s api.GuardStatus, name string) gate.Report {
	t.Helper()
	i := slices.IndexFunc(s.Gates, func(r gate.Report) bool { return r.Name == name })
	require.GreaterOrEqual(t, i, 0, "no gate %s", name)
	return s.Gates[i]
}

func (r *rig) nextStep(share float64) {
	r.t.Helper()
	r.spec.Sequence++
	_, err := r.Arm(r.now, r.spec)
	require.NoError(r.t, err)
	r.Share = share
	r.idle(0)
}

// restart goes through JSON, and onto a clock that has nothing to do with the old one.
func (r *rig) restart() {
	r.t.Helper()
	stored, err := json.Marshal(r.Snapshot(r.now))
	require.NoError(r.t, err)
	var snapshot guard.Snapshot
	require.NoError(r.t, json.Unmarshal(stored, &snapshot))
	r.now, r.open = r.now.Add(-48*time.Hour), nil
	r.Guard, err = guard.Restore(r.now, snapshot)
	require.NoError(r.t, err)
}

func (r *rig) requireTrippedBy(prefix string) {
	r.t.Helper()
	s := r.status()
	require.Equal(r.t, api.Tripped, s.State)
	require.Regexp(r.t, "^"+prefix, s.Trip.Gate)
	require.True(r.t, r.Masked())
}

func (r *rig) requireAllPass() {
	r.t.Helper()
	require.Equal(r.t, api.Watching, r.state())
	for _, report := range r.status().Gates {
		require.True(r.t, report.Verdict == gate.Pass || report.Thin, "%s is %s: %s", report.Name, report.Verdict, report.Detail)
	}
}

func (r *rig) requireCommitRefused(code api.Code) {
	r.t.Helper()
	_, err := r.Commit(r.now)
	require.True(r.t, api.Is(err, code), "got %v", err)
}
