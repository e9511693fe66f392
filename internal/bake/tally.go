package bake

import (
	"slices"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// Observation is what the sources have said at one moment.
type Observation struct {
	At time.Time
	// Elapsed is the time since the last observation of this watch.
	Elapsed time.Duration
	// Guards holds the answer of each gateway that gave one, and Unreachable the error of the rest.
	Guards      []api.GuardStatus
	Unreachable error

	// Gates holds the reports of the gates that sluiced runs itself.
	Gates []gate.Report
	// Usage is what the containers take from their hosts.
	Usage gate.Usages
	// Queries names those among them that are asked at intervals. They know nothing of the time between two
	// observations, and a step needs their evidence even if the plan asks for no requests.
	Queries []string
	// Blind names the sources that did not answer.
	Blind []string
	// Withheld says that one of those gates has taken the canary's traffic away.
	Withheld bool
	// Lost is an ending for which the version is not to blame.
	Lost *release.Ending
	// TakenDown says that the owner has removed the service, so that the canary need not stay for want of a baseline.
	TakenDown bool
}

// Tally adds observations up. It is stored between watches, so that a crash loses no bake time.
type Tally struct {
	Round, Sequence int64
	Resumes         int
	Baked, Waited   time.Duration
	Served          int64
	// Replayed counts the canary's good responses to replays, as Served does those to users.
	Replayed int64
	// The guards' counts in this sequence, when they were last added to those above.
	SeenWatched  time.Duration
	SeenServed   int64
	SeenReplayed int64

	Down   Arm
	Steady time.Duration
}

// Follow brings the tally up to a state, and reports whether a round has begun or an operator has resumed.
func (t *Tally) Follow(s State) (afresh, resumed bool) {
	afresh, resumed = t.Round != s.Round, t.Resumes != s.Resumes
	if afresh {
		t.Baked, t.Served, t.Replayed = 0, 0, 0
	}
	if afresh || resumed {
		t.Waited = 0
	}
	if t.Sequence != s.Sequence {
		t.SeenWatched, t.SeenServed, t.SeenReplayed = 0, 0, 0
	}
	t.Round, t.Sequence, t.Resumes = s.Round, s.Sequence, s.Resumes
	return afresh, resumed
}

// Read adds an observation. The last progress supplies the figures if no gateway has answered.
func (t *Tally) Read(s State, o Observation, last release.Progress) Reading {
	guard := Combine(o.Guards)
	t.noteAvailability(guard, o)
	blind := slices.Clone(o.Blind)
	if o.Unreachable != nil {
		blind = append(blind, "an answer from every gateway: "+o.Unreachable.Error())
	}
	if guard.BaselineDown && s.Percent < 100 {
		blind = append(blind, "a baseline instance that can serve")
	}
	t.count(s, guard, o, len(blind) == 0)

	p := last
	if len(o.Guards) > 0 {
		p = release.Progress{Baseline: guard.BaselineTraffic, Canary: guard.CanaryTraffic, Gates: slices.Concat(guard.Gates, o.Gates)}
		p.Control, p.Usage = guard.ControlTraffic, o.Usage
	}
	stage := s.Stage()
	p.Baked, p.Bake, p.Served, p.MinRequests = timespan.Duration(t.Baked), stage.Bake, t.Served, stage.MinRequests
	if guard.Replays != nil {
		p.Replays = *guard.Replays
	}
	p.Replays.Served = t.Replayed
	p.Needs = slices.Concat(blind, p.Missing(func(name string) bool { return slices.Contains(o.Queries, name) && s.Percent < 100 }))
	if guard.State == api.Suspended {
		p.Needs = append(p.Needs, "the end of the canary's suspension")
	}
	if t.Down == Canary && t.Steady >= noticeAfter {
		p.Needs = append(p.Needs, "a canary instance that can serve")
	}
	if s.Step == 0 {
		p.Needs = nil
	}
	p.Deadline = time.Time{}
	if len(p.Needs) > 0 && !s.Idle() && s.Percent > 0 {
		left := stage.Bake.Std() - t.Baked + max(0, s.Plan.MaxWait.Or(release.DefaultMaxWait)-t.Waited)
		p.Deadline = o.At.Add(left).UTC().Round(time.Second)
	}
	r := Reading{
		Progress: p, Waited: t.Waited, Lost: o.Lost, Lapse: lapse(s, guard, o.Unreachable), Down: t.Down, Steady: t.Steady,
		FellBack: guard.FellBack, Trouble: guard.FellBackFor, Suspended: guard.State == api.Suspended,
		Withheld:    (o.Withheld || guard.State == api.Suspended) && !guard.BaselineDown,
		LastVersion: guard.BaselineDown && !guard.CanaryDown && s.Step > 0 && !o.TakenDown,
	}
	if guard.Trip != nil {
		r.Tripped = EndingOf(*guard.Trip)
	}
	return r
}

func lapse(s State, guard api.GuardStatus, unreachable error) string {
	switch {
	case guard.State == api.Lapsed:
		return "the guard's lease lapsed"
	case api.Is(unreachable, api.CodeNotFound), api.Is(unreachable, api.CodeStale), unreachable == nil && guard.Sequence < s.Sequence:
		return "a gateway lost its guard"
	}
	return ""
}

func (t *Tally) noteAvailability(guard api.GuardStatus, o Observation) {
	if len(o.Guards) == 0 {
		return
	}
	down := Neither
	if guard.CanaryDown {
		down = Canary
	} else if guard.BaselineDown {
		down = Baseline
	}
	t.Steady += o.Elapsed
	if down != t.Down {
		t.Down, t.Steady = down, 0
	}
}

// count adds what the guards have seen since the last observation. Time without evidence is waiting, not bake.
func (t *Tally) count(s State, guard api.GuardStatus, o Observation, sighted bool) {
	var watched time.Duration
	var served, replayed int64
	if o.Unreachable == nil && guard.Sequence == s.Sequence {
		watched, served = max(0, guard.Watched.Std()-t.SeenWatched), max(0, guard.Served-t.SeenServed)
		t.SeenWatched, t.SeenServed = guard.Watched.Std(), guard.Served
		if guard.Replays != nil {
			replayed, t.SeenReplayed = max(0, guard.Replays.Served-t.SeenReplayed), guard.Replays.Served
		}
	}
	if s.Idle() {
		return
	}
	if len(o.Queries) > 0 {
		watched = min(watched, o.Elapsed+time.Second)
	}
	if !sighted {
		watched = 0
	}
	baked := min(watched, s.Stage().Bake.Std()-t.Baked)
	t.Baked += baked
	t.Served += served
	t.Replayed += replayed
	if baked == 0 && s.Percent > 0 {
		t.Waited += o.Elapsed
	}
}
