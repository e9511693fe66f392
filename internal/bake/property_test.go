package bake_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/bake"
	"sluice/internal/gate"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// world plays the workflow, the gateway and the operator for one release. It keeps its own account of what
// has happened, from the commands alone, and holds the machine to the promises by that.
type world struct {
	dice  *rand.Rand
	plan  release.Plan
	state bake.State
	trace []bake.Input
	fault string

	// task is the command that awaits an answer, and hooks are those that run.
	task  bake.Command
	hooks []bake.Hook
	ends  int

	// share is the gateway's, and held is how long it has been watched at 100% in the hold.
	share float64
	held  time.Duration
	// baked is the time counted in this round.
	baked time.Duration
	round int64

	// firing holds the pausing gates that have failed and are not waived. An announcement is queued, and then written.
	firing, queued, written []string
	down                    bake.Arm
	steady                  time.Duration

	// What the timeline says of the operator.
	paused, promoted, promotedInHold, approved bool
	weights                                    []float64
	passed                                     []bake.Hook
}

const second = timespan.Duration(time.Second)

func newWorld(seed uint64) *world {
	w := &world{dice: rand.New(rand.NewPCG(seed, 13))}
	w.plan = release.Plan{Hold: new(3 * second), MaxWait: 20 * second, PauseIfInconclusive: w.chance(2)}
	for _, percent := range []float64{10, 50, 100} {
		if w.chance(2) {
			w.plan.Steps = append(w.plan.Steps, release.Step{Percent: percent, Bake: 2 * second, Approval: w.chance(3)})
		}
	}
	w.plan.Hooks = release.Hooks{Smoke: w.some("s1", "s2"), Load: w.some("l1"), BeforePromotion: w.some("b1", "b2")}
	outage := w.chance(8)
	if outage {
		w.down = bake.Baseline
	}
	w.state = bake.At(release.Status{Service: "app", Phase: release.Starting})
	w.feed(bake.Cleared{Canary: "v2", Plan: w.plan, Outage: outage})
	w.feed(bake.Begin{Sequence: 1})
	return w
}

func (w *world) chance(oneIn int) bool { return w.dice.IntN(oneIn) == 0 }

func (w *world) some(names ...string) []string {
	return append([]string(nil), names[:w.dice.IntN(len(names)+1)]...)
}

func (w *world) must(ok bool, promise string) {
	if !ok && w.fault == "" {
		w.fault = promise
	}
}

func (w *world) feed(in bake.Input) {
	w.trace = append(w.trace, in)
	var commands []bake.Command
	w.state, commands = bake.Next(w.state, in)
	for _, c := range commands {
		w.carryOut(c)
	}
	w.must(w.state.Ending == nil || !w.state.Committed, "a release is either ended or committed")
	w.must(w.state.Over() == (w.ends == 1), "each release ends once")
	w.must(w.state.Over() || w.task != nil || w.state.Sequence == 0, "a release that is not over has a task")
}

func (w *world) carryOut(command bake.Command) {
	if record, ok := command.(bake.Record); ok {
		w.read(record)
		return
	}
	w.must(w.ends == 0, "nothing is done after the end")
	switch c := command.(type) {
	case bake.End:
		w.ends++
		w.task, w.hooks = nil, nil
		return
	case bake.RunHook:
		w.must(!slices.Contains(w.hooks, c.Hook), "a hook never runs twice at once")
		w.hooks = append(w.hooks, c.Hook)
		return
	case bake.Shift:
		w.must(!w.paused || c.Percent <= w.share || slices.Contains(w.weights, c.Percent), "a paused release never gains share")
	case bake.Watch:
		if len(w.state.Deferred) == 0 && w.state.Weight == nil && w.state.Doing == bake.Watching {
			w.weights = nil
		}
		for _, name := range w.state.Accepted {
			w.must(slices.Contains(w.written, name), "no firing is waived unseen")
			w.firing = slices.DeleteFunc(w.firing, func(g string) bool { return g == name })
		}
	case bake.Commit:
		w.must(!w.paused, "a paused release is not committed")
		w.must(len(w.firing) == 0, "no firing is left unanswered at the commit")
		w.must(w.share == 100, "the commit is made at 100%")
		w.must(w.promotedInHold || w.held >= w.plan.HoldTime(), "a commit follows a full hold at 100%, unless an operator promoted")
		w.must(w.promoted || w.approved || !w.plan.NeedsApproval(), "an approval is never skipped")
		w.must(w.promoted || len(w.passed) == len(w.plan.Hooks.Smoke)+len(w.plan.Hooks.BeforePromotion), "every check passes, once")
	}
	_, watching := w.task.(bake.Watch)
	w.must(w.task == nil || watching, "only a watch is replaced before it has finished")
	w.task = command
}

// read follows the timeline, as an operator would.
func (w *world) read(r bake.Record) {
	switch {
	case r.Kind == release.EventPaused && r.Phase == release.Paused:
		w.paused = true
		for _, name := range w.firing {
			if strings.Contains(r.Message, name+" fired") {
				w.queued = append(w.queued, name)
			}
		}
	case r.Kind == release.EventResumed:
		w.paused = false
	case strings.HasPrefix(r.Message, "promote by"):
		w.paused, w.promoted, w.promotedInHold = false, true, r.Step > len(w.plan.Steps)
	case strings.HasPrefix(r.Message, "approve by"):
		w.approved = true
	}
}

// turn lets one thing happen.
func (w *world) turn() {
	switch n := w.dice.IntN(10); {
	case n < 3:
		w.signal()
	case n < 4 && len(w.hooks) > 0:
		w.finishHook()
	case w.task != nil:
		w.finishTask()
	}
}

func (w *world) signal() {
	signals := release.Signals()
	s := bake.Signal{Name: signals[w.dice.IntN(len(signals))], Malformed: w.chance(30)}
	if s.Name == release.SignalAbort && !w.chance(15) || s.Name == release.SignalPromote && !w.chance(4) {
		s.Name = release.SignalResume
	}
	if s.Name == release.SignalWeight {
		s.Percent = &[]float64{0, 5, 7, 35, 70, 99, 100}[w.dice.IntN(7)]
		w.weights = append(w.weights, *s.Percent)
	}
	w.feed(s)
}

func (w *world) finishHook() {
	i := w.dice.IntN(len(w.hooks))
	hook := w.hooks[i]
	w.hooks = slices.Delete(w.hooks, i, i+1)
	if hook.Point != release.Load && w.chance(30) {
		w.feed(bake.Failed{Ending: release.Fired("hook:"+hook.Name, "no")})
		return
	}
	if hook.Point != release.Load {
		w.passed = append(w.passed, hook)
	}
	w.feed(bake.HookDone{Hook: hook})
}

func (w *world) finishTask() {
	task := w.task
	w.task = nil
	var answer bake.Input = bake.Done{}
	switch c := task.(type) {
	case bake.Shift:
		w.share, w.held = c.Percent, 0
	case bake.Announce:
		w.written, w.queued = slices.Concat(w.written, w.queued), nil
	case bake.Commit:
		if w.chance(3) {
			answer = bake.Refused{}
		}
	case bake.Watch:
		answer = w.reading()
	}
	if w.chance(400) {
		answer = bake.Failed{Ending: release.End(release.Failed, "Docker is away")}
	}
	w.feed(answer)
}

func (w *world) reading() bake.Reading {
	s := w.state
	if s.Round != w.round {
		w.round, w.baked = s.Round, 0
	}
	w.steady += 4 * time.Second
	if w.chance(20) {
		w.down, w.steady = []bake.Arm{bake.Neither, bake.Neither, bake.Baseline, bake.Canary}[w.dice.IntN(4)], 0
	}
	if !s.Idle() && (w.down == bake.Neither || w.down == bake.Baseline && w.share == 100) {
		w.baked += time.Second
		if w.share == 100 && s.Step > len(w.plan.Steps) {
			w.held += time.Second
		}
	}
	if name := []string{"client-errors", "memory"}[w.dice.IntN(2)]; w.chance(15) && !slices.Contains(w.firing, name) {
		w.firing = append(w.firing, name)
		w.written = slices.DeleteFunc(w.written, func(g string) bool { return g == name })
	}
	r := bake.Reading{
		Progress: release.Progress{Baked: timespan.Duration(w.baked), Bake: s.Stage().Bake},
		Down:     w.down, Steady: w.steady, LastVersion: w.down == bake.Baseline,
		FellBack: w.share == 100 && w.chance(20), Suspended: w.chance(30),
	}
	for _, name := range w.firing {
		r.Progress.Gates = append(r.Progress.Gates, gate.Report{Name: name, Verdict: gate.Fail, Action: gate.Pause})
	}
	switch w.dice.IntN(200) {
	case 0:
		r.Tripped = release.Fired(gate.Errors, "many")
	case 1:
		r.Progress.Gates = append(r.Progress.Gates, gate.Report{Name: gate.Container, Verdict: gate.Fail, Action: gate.Rollback})
	case 2, 3:
		r.Waited, r.Progress.Needs = time.Minute, []string{"requests"}
	case 4, 5, 6, 7, 8, 9:
		r.Lapse = "the guard's lease lapsed"
	}
	return r
}

func (w *world) story() string {
	var story strings.Builder
	for _, in := range w.trace {
		encoded, _ := json.Marshal(in)
		fmt.Fprintf(&story, "%T %s\n", in, encoded)
	}
	return story.String()
}

func TestThePromisesHoldInAnyOrderOfEvents(t *testing.T) {
	t.Parallel()
	const releases, patience = 100_000, 5000
	outcomes, inputs := map[release.Outcome]int{}, 0
	for seed := range uint64(releases) {
		w := newWorld(seed)
		for turns := 0; w.fault == "" && !w.state.Over(); turns++ {
			w.must(turns < patience, "a release whose operator answers comes to an end")
			w.turn()
		}
		for range 3 { // what comes too late changes nothing
			w.feed([]bake.Input{bake.Done{}, bake.Refused{}, bake.Reading{}, bake.Failed{Ending: &release.Ending{}}}[w.dice.IntN(4)])
			w.signal()
		}
		if w.fault != "" {
			t.Fatalf("seed %d breaks the promise that %s:\n%s", seed, w.fault, w.story())
		}
		inputs += len(w.trace)
		if w.state.Committed {
			outcomes[release.Promoted]++
		} else {
			outcomes[w.state.Ending.Outcome]++
		}
	}
	t.Logf("%d inputs; outcomes: %v", inputs, outcomes)
	for _, outcome := range []release.Outcome{release.Promoted, release.RolledBack, release.Inconclusive, release.Failed} {
		assert.Greater(t, outcomes[outcome], releases/100, "too few releases were %s for this test to mean much", outcome)
	}
}

// The watch runs the machine on a copy that came to it as JSON, while the workflow keeps the original.
func TestNextIsPureAndTheStateSurvivesJSON(t *testing.T) {
	t.Parallel()
	encode := func(s bake.State) string {
		encoded, err := json.Marshal(s)
		require.NoError(t, err)
		return string(encoded)
	}
	for seed := range uint64(200) {
		for w := newWorld(seed); !w.state.Over(); {
			before, inputs := w.state, len(w.trace)
			encoded := encode(before)
			w.turn()
			require.Equal(t, encoded, encode(before), "Next has changed its argument")
			if len(w.trace) > inputs {
				var copied bake.State
				require.NoError(t, json.Unmarshal([]byte(encoded), &copied))
				after, _ := bake.Next(copied, w.trace[inputs])
				require.Equal(t, encode(w.state), encode(after))
			}
		}
	}
}
