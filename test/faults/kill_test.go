//go:build faults

package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

// sabotage kills sluiced at each side effect: the first time before it, and the second time after.
type sabotage struct {
	// chosen picks the points at which to kill.
	chosen func() bool
	// due asks the test to kill sluiced, and to say when it is dead.
	due chan chan struct{}

	mu   sync.Mutex
	seen map[string]int
}

func (s *sabotage) fault(t *testing.T) harness.Fault {
	return func(call harness.Call, pass func()) bool {
		s.mu.Lock()
		s.seen[call.Name]++
		// The two sides of an activity come as calls of their own.
		times, sided := s.seen[call.Name], strings.HasPrefix(call.Name, "before ") || strings.HasPrefix(call.Name, "after ")
		kill := call.Changes && (times == 1 || times == 2 && !sided) && s.chosen()
		s.mu.Unlock()
		if !kill || times == 2 {
			pass()
		}
		if kill {
			dead := make(chan struct{})
			select {
			case s.due <- dead:
				<-dead
			case <-t.Context().Done():
			}
		}
		return !kill
	}
}

func TestKillingSluicedAroundEverySideEffect(t *testing.T) {
	t.Parallel()
	for name, story := range stories {
		for around, kind := range map[string]temporalKind{"calls to Docker, the gateway and GitHub": embedded, "activities": separate} {
			t.Run(name+"/"+around, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, harness.Options{}, kind)
				req, outcome, live := story(r)
				id := r.killThroughout(req, kind, uint64(len(name)))
				r.settled(id, outcome, live)
			})
		}
	}
}

// killThroughout runs a release to its end while killing sluiced around its side effects, and returns its ID.
func (r *rig) killThroughout(req release.Request, kind temporalKind, stream uint64) string {
	t := r.t
	dice, points := random(t, stream), 0
	s := &sabotage{due: make(chan chan struct{}), seen: map[string]int{}, chosen: func() bool {
		points++
		return !testing.Short() || points == 8 || dice.IntN(12) == 0
	}}
	proxies := []*harness.Proxy{r.toDocker, r.toGateway, r.toGitHub}
	if kind == separate {
		proxies = []*harness.Proxy{r.toTemporal}
	}
	for _, proxy := range proxies {
		proxy.Inject(s.fault(t))
	}
	id, kills := r.begin(req), 0
	for ended, quiet := false, time.Now(); !ended; {
		select {
		case dead := <-s.due:
			r.Sluiced.Kill()
			close(dead)
			r.Sluiced.Start()
			kills, quiet = kills+1, time.Now()
		case <-time.After(time.Second):
			current, err := r.API().Release(t.Context(), id, 0, 0)
			require.NoError(t, err)
			require.Less(t, time.Since(quiet), harness.Patience, "the release is stuck in %s", current.State())
			ended = current.Outcome != ""
		}
	}
	for _, proxy := range proxies {
		proxy.Inject(nil)
	}
	go func() { // calls that were already waiting for a kill just lose their reply
		for {
			select {
			case dead := <-s.due:
				close(dead)
			case <-t.Context().Done():
				return
			}
		}
	}()
	t.Logf("killed sluiced %d times", kills)
	assert.Positive(t, kills)
	return id
}

func TestKillingSluicedAroundTheMigrationAndTheWorkers(t *testing.T) {
	t.Parallel()
	for name, story := range map[string]struct {
		env     []string
		outcome release.Outcome
		live    string
	}{
		"good":            {[]string{"MIGRATION_TIME=500ms"}, release.Promoted, "v2"},
		"crashing worker": {[]string{"WORKER_CRASH_AFTER=1s"}, release.RolledBack, "v1"},
	} {
		for around, kind := range map[string]temporalKind{"calls to Docker, the gateway and GitHub": embedded, "activities": separate} {
			if testing.Short() && kind == separate {
				continue
			}
			t.Run(name+"/"+around, func(t *testing.T) {
				t.Parallel()
				var options harness.Options
				journal := harness.ApplicationOptions(t, &options)
				r := prepareRig(t, options, kind)
				app := r.AddWorker(journal)
				r.up()
				id := r.killThroughout(release.Request{Image: r.Image("v2", story.env...)}, kind, uint64(len(name)))
				r.settled(id, story.outcome, story.live)
				app.Runs(story.live)
				assert.Equal(t, 1, strings.Count(strings.Join(app.Journal(), "\n"), "migrate"), "%q", app.Journal())
			})
		}
	}
}

func TestKillsAndSignalsAtRandomMoments(t *testing.T) {
	t.Parallel()
	stacks, runs := 5, 20
	if testing.Short() {
		stacks, runs = 1, 5
	}
	for stack := range stacks {
		t.Run(fmt.Sprint("stream ", stack), func(t *testing.T) {
			t.Parallel()
			r, dice := newRig(t, harness.Options{Replicas: 1 + stack%2}, embedded), random(t, uint64(100+stack))
			versions := []string{"v1"} // the live one last, and at most two before it
			for run := range runs {
				version, kind := fmt.Sprint("run", run), dice.IntN(5)
				var req release.Request
				outcome, after := release.Promoted, slices.Concat(versions[max(0, len(versions)-2):], []string{version})
				signals := []release.Signal{release.SignalPause, release.SignalResume, release.SignalWeight, release.SignalApprove, release.SignalAbort, release.SignalPromote}
				switch {
				case kind == 0 && len(versions) > 1:
					req, after = release.Request{Rollback: true}, versions[:len(versions)-1]
				case kind == 1: // no operator promotes it
					req, outcome, after, signals = r.broken(version), release.RolledBack, versions, signals[:len(signals)-1]
				default:
					req = r.good(version)
				}
				id := r.begin(req)
				for range 2 + dice.IntN(3) {
					time.Sleep(time.Duration(dice.IntN(1500)) * time.Millisecond)
					if dice.IntN(2) == 0 {
						r.restart()
						continue
					}
					signal := signals[dice.IntN(len(signals))]
					_, err := r.API().Signal(t.Context(), id, signal, release.Command{Percent: new(float64(20 + dice.IntN(40)))})
					if err == nil && signal == release.SignalAbort {
						outcome, after = release.RolledBack, versions
					}
				}
				harness.Eventually(t, func() error {
					current, err := r.API().Release(t.Context(), id, 0, 0)
					if current.Phase == release.Paused {
						_, err = r.API().Signal(t.Context(), id, release.SignalResume, release.Command{})
					}
					return harness.Unless(current.Outcome != "", "run %d is %s: %v", run, current.State(), err)
				})
				versions = after
				r.settled(id, outcome, versions[len(versions)-1])
			}
		})
	}
}
