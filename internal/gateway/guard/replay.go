package guard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/gate"
)

// mostNamed bounds the findings that one report spells out, and mostQueued the reports that wait for a resume.
const mostNamed, mostQueued = 5, 32

// replayCase is the stored form of what replays have shown.
type replayCase struct {
	// Replays is nil unless the service replays.
	Replays *gate.Replays `json:"replays,omitempty"`
	// Findings holds those that no operator has accepted. A gate reports its first.
	Findings []gate.Finding `json:"findings,omitempty"`
	Accepted []string       `json:"accepted,omitempty"`
	// Requested is set once the rehearsal has been asked for.
	Requested bool `json:"requested,omitempty"`
}

func (c *replayCase) clone() replayCase {
	saved := replayCase{Findings: slices.Clone(c.Findings), Accepted: slices.Clone(c.Accepted), Requested: c.Requested}
	if c.Replays != nil {
		saved.Replays = new(*c.Replays)
	}
	return saved
}

// RequestRehearsal lets a rehearsal that waits to be asked for begin.
func (g *Guard) RequestRehearsal() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.panel.replay.Requested = true
}

// ReplayOrders is what a guard wants of the replays at one moment.
type ReplayOrders struct {
	// Wanted is false while nothing is to be replayed.
	Wanted bool
	// Behind says that the step has fewer good responses than it should have by now.
	Behind    bool
	Rehearsed bool
}

// ReplayOrders says whether to replay now.
func (g *Guard) ReplayOrders() ReplayOrders {
	g.mu.Lock()
	defer g.mu.Unlock()
	life, c, terms := &g.life, g.panel.replay, g.life.Spec.Replay
	orders := ReplayOrders{Wanted: !terms.Off && !g.final() && !life.Lapsed && (!terms.OnRequest || c.Requested || life.Watched > 0)}
	if c.Replays == nil {
		return orders
	}
	// Live traffic has the first tenth of the time to itself, and the last fifth is to spare.
	elapsed := life.StepWatched.Seconds() / max(terms.Within.Std().Seconds(), 1e-3)
	due := float64(terms.Requests) * min(1, (elapsed-0.1)/0.7)
	orders.Behind = float64(g.served.Load()+c.Replays.Served) < due && !g.masked.Load()
	orders.Rehearsed = c.Replays.Rehearsed
	return orders
}

// NoteReplays takes the present state of the replays, whose Served is the number since the last call, and what they have newly proved.
func (g *Guard) NoteReplays(now time.Time, replays gate.Replays, found []gate.Finding) {
	g.lock(now)
	defer g.unlock()
	c := g.panel.replay
	if c.Replays != nil {
		replays.Served += c.Replays.Served
		replays.Rehearsed = replays.Rehearsed || c.Replays.Rehearsed
	}
	c.Replays = &replays
	for _, name := range gate.ReplayGates {
		own := slices.DeleteFunc(slices.Clone(found), func(f gate.Finding) bool { return f.Gate != name })
		if len(own) > 0 && (len(c.Findings) < mostQueued || name == gate.ReplayErrors) {
			c.Findings = append(c.Findings, merge(own))
		}
	}
	g.enforce()
}

func merge(found []gate.Finding) gate.Finding {
	var details []string
	for _, f := range found[:min(len(found), mostNamed)] {
		details = append(details, f.Detail)
	}
	if more := len(found) - mostNamed; more > 0 {
		details = append(details, fmt.Sprintf("and %d more", more))
	}
	merged := found[0]
	merged.Detail = strings.Join(details, "; ")
	return merged
}

// replayGate is one of the gates that report a replayCase.
type replayGate struct {
	*replayCase
	name string
}

func (r replayGate) first() int {
	return slices.IndexFunc(r.Findings, func(f gate.Finding) bool { return f.Gate == r.name })
}

func (replayGate) Advance(gate.Clock) {}

func (r replayGate) Fired() bool { return r.first() >= 0 }

func (r replayGate) Suspects(time.Duration) bool {
	return r.name == gate.ReplayErrors && r.Replays != nil && r.Replays.Grave
}

// Accept waives the finding that was shown, for the rest of the release.
func (r replayGate) Accept() {
	i := r.first()
	r.Findings = slices.Delete(r.Findings, i, i+1)
	if !slices.Contains(r.Accepted, r.name) {
		r.Accepted = append(r.Accepted, r.name)
	}
}

func (r replayGate) NextStep() {
	if r.Replays != nil {
		r.Replays.Served = 0
	}
}

func (r replayGate) Report(time.Duration) gate.Report {
	report := gate.Report{Tier: gate.Instant, Verdict: gate.Pass, Threshold: 1}
	if i := r.first(); i >= 0 {
		f := r.Findings[i]
		report.Verdict, report.Evidence, report.Route, report.Detail = gate.Fail, 1, f.Route, f.Detail
		report.Canary, report.Baseline = f.Canary, f.Baseline
		return report
	}
	report.Canary.Total, report.Baseline.Total = r.Replays.Canary.Total, r.Replays.Baseline.Total
	switch {
	case slices.Contains(r.Accepted, r.name):
		report.Detail = "failed, and an operator accepted what it found"
	case report.Canary.Total == 0:
		report.Verdict, report.Thin, report.Detail = gate.NoEvidence, true, "not checked: nothing has been replayed"
	case r.name == gate.ReplayErrors:
		report.Canary, report.Baseline = r.Replays.Canary, r.Replays.Baseline
		report.Detail = "no failure of a replayed read follows the version; writes were not tried"
	default:
		report.Detail = fmt.Sprintf("no lasting difference on the replayed routes (%d)", r.Replays.Routes)
	}
	return report
}
