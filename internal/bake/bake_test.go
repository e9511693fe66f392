package bake_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// story drives a machine whose Grow, Shift and Announce succeed at once.
type story struct {
	*testing.T
	bake.State
	said []string
}

func begin(t *testing.T, plan release.Plan, outage bool) *story {
	s := &story{T: t, State: bake.At(release.Status{Service: "app", Phase: release.Starting})}
	s.feed(bake.Cleared{Canary: "v2", Plan: plan, Outage: outage}, bake.Begin{Sequence: 1})
	return s
}

// feed returns what the inputs have led to, as one line each.
func (s *story) feed(inputs ...bake.Input) string {
	s.said = nil
	for _, in := range inputs {
		s.one(in)
		for s.Doing == bake.Growing || s.Doing == bake.Shifting || s.Doing == bake.Announcing {
			s.one(bake.Done{})
		}
	}
	return strings.Join(s.said, "\n")
}

func (s *story) one(in bake.Input) {
	var commands []bake.Command
	s.State, commands = bake.Next(s.State, in)
	for _, command := range commands {
		switch c := command.(type) {
		case bake.Record:
			s.said = append(s.said, c.Message)
		case bake.RunHook:
			s.said = append(s.said, "run "+c.Name)
		case bake.Commit:
			s.said = append(s.said, "commit")
		}
	}
}

func signal(name release.Signal) bake.Signal {
	return bake.Signal{Name: name, Command: release.Command{Actor: "ana"}}
}

func weight(percent float64) bake.Signal {
	s := signal(release.SignalWeight)
	s.Percent = &percent
	return s
}

func firing(name string, action gate.Action) bake.Reading {
	return bake.Reading{Progress: release.Progress{Gates: []gate.Report{{Name: name, Action: action, Verdict: gate.Fail, Detail: "many"}}}}
}

var (
	passed  = bake.Reading{}
	baking  = bake.Reading{Progress: release.Progress{Bake: second}}
	checked = bake.HookDone{Hook: bake.Hook{Point: release.BeforePromotion, Name: "check"}}
	oneStep = release.Plan{Steps: []release.Step{{Percent: 10, Bake: second}}, Hold: new(second)}
)

func withCheck() release.Plan {
	plan := oneStep
	plan.Hooks.BeforePromotion = []string{"check"}
	return plan
}

func TestAPauseDuringAHookKeepsTheShare(t *testing.T) {
	s := begin(t, withCheck(), false)
	assert.Equal(t, "run check", s.feed(passed))
	s.feed(signal(release.SignalPause), checked, passed, passed)
	assert.Equal(t, "paused 10", fmt.Sprint(s.Phase, " ", s.Percent))
	assert.Equal(t, "resume by ana\nv2 has 100% of traffic, for 1s", s.feed(signal(release.SignalResume), passed))
}

func TestAPauseWhileCanariesStartKeepsTheShare(t *testing.T) {
	s := begin(t, oneStep, false)
	s.one(passed)
	assert.Equal(t, "pause by ana", s.feed(signal(release.SignalPause)))
	assert.InDelta(t, 10, s.Percent, 0)
}

func TestAWeightAppliesToItsOwnStepOrIsRefused(t *testing.T) {
	s := begin(t, withCheck(), false)
	s.feed(passed)
	assert.Equal(t, "weight by ana\nv2 has 5% of traffic", s.feed(weight(5)))
	s.feed(checked)
	s.one(passed)
	assert.Equal(t, "weight was ignored: its step has ended, and traffic is moving to the next\nv2 has 100% of traffic, for 1s", s.feed(weight(5)))
	assert.Contains(t, s.feed(signal(release.SignalPause), weight(5)), "v2 is in its hold, which runs at 100%")
}

func TestAResumeAcceptsOnlyWhatWasAnnounced(t *testing.T) {
	s := begin(t, oneStep, false)
	s.feed(signal(release.SignalPause), signal(release.SignalResume))
	assert.Empty(t, s.Accepted)
	assert.Equal(t, "paused: client-errors fired: many", s.feed(firing("client-errors", gate.Pause)))
	assert.Empty(t, s.feed(firing("client-errors", gate.Pause)))
	assert.Equal(t, "paused: memory fired: many", s.feed(firing("memory", gate.Pause)), "a firing is announced in a pause too")
	assert.Equal(t, "resume by ana (accepting client-errors, memory for this step)", s.feed(signal(release.SignalResume)))
}

func TestAPausingGateThatWithholdsTrafficShowsInTheShare(t *testing.T) {
	s := begin(t, oneStep, false)
	r := firing("memory", gate.Pause)
	s.feed(r)
	r.Withheld = true
	assert.Equal(t, "v2 has 0% of traffic while it is paused", s.feed(r, r))
	s.feed(signal(release.SignalResume))
	assert.InDelta(t, 10, s.Share(), 0)
}

func TestAFallBackRepeatsTheLastSplitWithOneLoadHook(t *testing.T) {
	s := begin(t, release.Plan{Steps: []release.Step{{Percent: 10}, {Percent: 100}}, Hooks: release.Hooks{Load: []string{"load"}}}, false)
	for range 2 {
		assert.Equal(t, "v2 has 100% of traffic", s.feed(passed))
		assert.Regexp(t, "back at the last split.*\nv2 has 10% of traffic$", s.feed(bake.Reading{FellBack: true}))
	}
	assert.Len(t, s.Running, 1)
	s.feed(passed, bake.Reading{FellBack: true})
	assert.Equal(t, release.Inconclusive, s.Ending.Outcome)
}

func TestAnArmThatCannotServeIsAnnouncedWithTheRealShare(t *testing.T) {
	s := begin(t, oneStep, false)
	for _, c := range []struct {
		down  bake.Arm
		said  string
		share float64
	}{
		{bake.Canary, "no canary instance can serve, so v2 has 0% of traffic", 0},
		{bake.Baseline, "no baseline instance can serve, so v2 has 100% of traffic", 100},
		{bake.Neither, "both versions serve again, and v2 has 10% of traffic", 10},
	} {
		r := baking
		r.Down, r.Steady = c.down, time.Second
		assert.Contains(t, s.feed(r), c.said)
		assert.InDelta(t, c.share, s.Share(), 0)
		assert.False(t, s.Decisive(r), "it is said once")
	}
}

func TestTheLastVersionStaysUntilTheBaselineIsBack(t *testing.T) {
	s := begin(t, oneStep, false)
	r := firing(gate.Container, gate.Rollback)
	r.LastVersion = true
	assert.Contains(t, s.feed(signal(release.SignalPromote), r, r), "v2 should be stopped (container), but no baseline instance can serve")
	assert.Equal(t, 1, s.Step, "the promote came before the warning")
	s.feed(firing(gate.Container, gate.Rollback))
	assert.Equal(t, "container fired: many", s.Ending.Reason)
}

func TestAFixGetsAllTrafficInAnOutage(t *testing.T) {
	plan := release.Plan{Steps: []release.Step{{Percent: 10, Approval: true}, {Percent: 50}}}
	down := bake.Reading{Down: bake.Baseline, Steady: time.Minute, LastVersion: true}
	s := begin(t, plan, true)
	assert.Equal(t, "v2 has 100% of traffic. It is not compared, since no baseline instance can serve", s.feed(down))
	assert.Equal(t, "step 1 has passed, and waits for approval", s.feed(down, down))
	s.feed(signal(release.SignalApprove), down)
	assert.Equal(t, 2, s.Step)

	back := baking
	assert.Empty(t, s.feed(back), "a baseline that has only just come up may crash again")
	back.Steady = time.Minute
	assert.Equal(t, "the baseline serves again, so the plan goes on with a comparison\nv2 has 10% of traffic", s.feed(back))
	assert.Zero(t, s.Outage.Uncompared)

	assert.Equal(t, "v2 has 10% of traffic", begin(t, plan, true).feed(passed), "the baseline was only starting")
}

func TestAReleaseThatIsHandedOverKeepsItsPlace(t *testing.T) {
	for phase, next := range map[release.Phase]release.Phase{
		release.Baking: release.AwaitingApproval, release.Paused: release.Paused, release.AwaitingApproval: release.AwaitingApproval,
	} {
		plan := release.Plan{Steps: []release.Step{{Percent: 10, Approval: true}}}
		s := &story{T: t, State: bake.At(release.Status{Phase: phase, Plan: plan, Step: 1, Percent: 7})}
		s.feed(bake.Begin{Sequence: 5, Again: true})
		assert.Equal(t, fmt.Sprint(phase, 7, 6), fmt.Sprint(s.Phase, s.Percent, s.Sequence))
		s.feed(passed)
		assert.Equal(t, next, s.Phase)
	}
}

func TestOnlyTimeWithEverySourceIsBake(t *testing.T) {
	s := begin(t, release.Plan{Steps: []release.Step{{Percent: 10, Bake: 60 * second}}}, false)
	now := time.Unix(1000, 0).UTC()
	for name, c := range map[string]struct {
		change func(*bake.Observation)
		baked  int
		need   string
	}{
		"all is well":       {func(*bake.Observation) {}, 5, "300 more"},
		"no Docker":         {func(o *bake.Observation) { o.Blind = []string{"an answer from Docker"} }, 0, "from Docker"},
		"a gateway is away": {func(o *bake.Observation) { o.Unreachable = errors.New("refused") }, 0, "every gateway: refused"},
		"no baseline":       {func(o *bake.Observation) { o.Guards[0].BaselineDown = true }, 0, "a baseline instance"},
		"an earlier step":   {func(o *bake.Observation) { o.Guards[0].Sequence-- }, 0, "300 more"},
		"nothing asked":     {func(o *bake.Observation) { o.Queries = []string{"q"} }, 2, "300 more"},
	} {
		o := bake.Observation{At: now, Elapsed: time.Second, Guards: []api.GuardStatus{{Sequence: s.Sequence, Watched: 5 * second}}}
		c.change(&o)
		var tally bake.Tally
		tally.Follow(s.State)
		p := tally.Read(s.State, o, release.Progress{}).Progress
		assert.Equal(t, time.Duration(c.baked)*time.Second, p.Baked.Std(), name)
		assert.Contains(t, strings.Join(p.Needs, "; "), c.need, name)
		assert.Equal(t, now.Add(time.Minute+time.Hour-time.Duration(max(c.baked, 1))*time.Second), p.Deadline, name)
	}
}

func TestAnEndingComesBackWholeFromAGuard(t *testing.T) {
	for _, ending := range []*release.Ending{
		release.Fired("errors", "errors fired twice"),
		release.Aborted(release.Command{Actor: "ana", Reason: "aborted orders", NoBlock: true}),
		release.End(release.Cancelled, "replaced by r2"),
		release.End(release.Inconclusive, "no traffic"),
	} {
		assert.Equal(t, ending, bake.EndingOf(bake.TripFor(*ending, 1)))
	}
}

func TestARehearsalComesFirstAndMayBeAll(t *testing.T) {
	plan, rehearsed := oneStep, bake.HookDone{Hook: bake.Hook{Point: release.Rehearsing}}
	differs := firing(gate.ReplayResponses, gate.Pause)
	plan.Rehearsal = release.RehearseFirst
	s := begin(t, plan, false)
	assert.Empty(t, s.feed(passed), "no traffic moves while it runs")
	assert.Equal(t, "paused: replay-responses fired: many", s.feed(rehearsed, differs))
	assert.Contains(t, s.feed(signal(release.SignalResume), passed), "v2 has 10% of traffic")

	plan.Rehearsal = release.RehearseOnly
	for outcome, reading := range map[release.Outcome]bake.Reading{release.Rehearsed: passed, release.RolledBack: differs} {
		s = begin(t, plan, false)
		s.feed(rehearsed, reading)
		assert.Equal(t, outcome, s.Ending.Outcome)
		assert.Zero(t, s.Percent)
	}
}
