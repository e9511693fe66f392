package main

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

const (
	// Latency gates only notify, because the benchmark itself starves the containers.
	gates = "{warmup: 0s, actions: {latency-p50: notify, latency-p95: notify, latency-p99: notify, latency-routes: notify, replay-latency: notify}}"
	plans = "{steps: [{percent: 50, bake: 1h}]}\n  brief: {steps: [{percent: 50, bake: 1s}], min_requests: 0, hold: 0s}"
	bake  = time.Second
)

func one(t harness.T, aborts int) {
	for _, replicas := range []int{20, 1} {
		s := harness.New(t, harness.Options{Replicas: replicas, Plan: plans, Gates: gates, Service: "allowed_plans: [brief]"})
		phases(t, s, replicas)
		if replicas == 1 {
			interruptions(t, s, aborts)
			reads(t, s, harness.Service, "One service")
		}
		s.Sluiced.Stop()
		s.Gateway.Stop()
	}
}

// phases times whole releases, under load, by their timelines.
func phases(t harness.T, s *harness.Stack, replicas int) {
	names := []string{"Request to the end of preflight", "Start the first canary", "Its process started to first traffic", "The step's last canary started to first traffic", "Move to 100% and commit", "Replace and clean up", "All but the bake"}
	measured := make([]timings, len(names))
	load := s.Load(100)
	for run := range max(3, 10/replicas) {
		image := s.Image(fmt.Sprint("run", run))
		began := time.Now()
		id := s.Start(image, "--plan", "brief")
		s.Await(id, func(r api.Release) bool { return r.Step > 0 })
		running := make([]time.Time, release.PoolSize(50, replicas))
		for i := range running {
			var err error
			running[i], err = time.Parse(time.RFC3339Nano, s.Inspect(fmt.Sprintf("%s-canary-%s-%d", harness.Service, id, i+1), "{{.State.StartedAt}}"))
			harness.Must(t, err)
		}
		r := s.AwaitOutcome(id, release.Promoted)
		at := func(kind release.EventKind) time.Time { return eventTime(r, kind) }
		cleared, traffic := at(release.EventNote), at(release.EventTraffic)
		for i, d := range []time.Duration{
			cleared.Sub(began), at(release.EventCanaryStarted).Sub(cleared), traffic.Sub(running[0]), traffic.Sub(slices.MaxFunc(running, time.Time.Compare)),
			at(release.EventPromoting).Sub(traffic) - bake, r.EndedAt.Sub(at(release.EventPromoting)), r.EndedAt.Sub(began) - bake,
		} {
			measured[i] = append(measured[i], d)
		}
	}
	load.StopWhole()
	heading(fmt.Sprintf("A release of %d replicas", replicas))
	for i, name := range names {
		measured[i].print(name)
	}
}

func interruptions(t harness.T, s *harness.Stack, aborts int) {
	image := s.Image("next")
	var stopped, resumed timings
	for run := range aborts {
		id := s.Start(image)
		s.AwaitPhase(id, release.Baking)
		if run%10 == 0 {
			s.Sluiced.Kill()
			began := time.Now()
			s.Sluiced.Start()
			before := s.AwaitPhase(id, release.Baking).Progress.Baked
			s.Await(id, func(r api.Release) bool { return r.Progress.Baked > before })
			resumed = append(resumed, time.Since(began))
		}
		stopped = append(stopped, timeAbort(t, s, id, "next", ""))
		s.AwaitOutcome(id, release.RolledBack)
	}
	heading("Interruptions")
	stopped.print("Abort sent to the last new canary request")
	resumed.print("sluiced started after kill -9, to a bake's progress")
}

// timeAbort sends requests back to back, and returns how long after the abort was sent the canary's last one was.
func timeAbort(t harness.T, s *harness.Stack, id, canary, host string) time.Duration {
	var last atomic.Pointer[time.Time]
	var done atomic.Bool
	var wg sync.WaitGroup
	defer done.Store(true)
	wg.Go(func() {
		for !done.Load() {
			if sent := time.Now(); s.Get("/", "Host", host).Header.Get("X-App-Version") == canary {
				last.Store(&sent)
			}
		}
	})
	harness.Eventually(t, func() error { return harness.Unless(last.Load() != nil, "the canary of %s gets no traffic", id) })
	client, began := s.API(), time.Now()
	_, err := client.Signal(t.Context(), id, release.SignalAbort, release.Command{NoBlock: true})
	harness.Must(t, err)
	time.Sleep(150 * time.Millisecond) // long enough to see a request that misses the target
	done.Store(true)
	wg.Wait()
	return max(0, last.Load().Sub(began))
}
