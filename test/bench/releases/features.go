package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// An app is a service with replay on, whose users spread over its routes.
type app struct {
	routes, workers int
	// rate is in requests a second, each of which logs so many lines.
	rate, lines int
}

func (a app) String() string {
	return fmt.Sprintf("%d routes, %d log lines a second, %d workers", a.routes, a.rate*a.lines, a.workers)
}

// start returns once the gateway has learnt and sampled every route. Users keep coming until leave is called.
func (a app) start(t harness.T, plan string) (s *harness.Stack, leave func()) {
	logged := strings.TrimSpace(strings.Repeat("level=error msg=\"no price for item 42\"\n", a.lines))
	options := harness.Options{Plan: plan, Gates: gates, Service: "replay: true"}
	options.Run = []string{"--log-opt", "max-size=20m", "--env", "LOG_LINE=" + logged}
	data := harness.ApplicationOptions(t, &options)
	s = harness.Prepare(t, options)
	for i := range a.workers {
		worker := fmt.Sprint(s.Name, "-worker", i)
		s.Docker("run", "--detach", "--name", worker, "--network", s.Name, "--volume", data+":/data", s.Name+":v1", "work", fmt.Sprint(i))
		s.Workers = append(s.Workers, worker)
	}
	s.Options.Service += "\nworkers: [" + strings.Join(s.Workers, ", ") + "]"
	s.Up()

	visit := func(route, user int) {
		cookie := fmt.Sprintf("session=%01000d", user)
		reply := s.Get(fmt.Sprintf("/part%d/verb%d/%d", route/45, route%45, user), "Cookie", cookie)
		harness.Must(t, harness.Unless(reply.Status == http.StatusOK, "route %d: %v", route, reply))
	}
	for i := range 3 * a.routes {
		visit(i%a.routes, i)
	}
	ctx, stop := context.WithCancel(t.Context())
	var users sync.WaitGroup
	users.Go(func() {
		for tick := time.Tick(time.Second / time.Duration(a.rate)); ctx.Err() == nil; <-tick {
			visit(rand.N(a.routes), rand.N(1000))
		}
	})
	return s, func() { stop(); users.Wait() }
}

// features times routes, replay, the gate on logs and workers, on a small app and a large one.
func features(t harness.T) {
	for _, a := range []app{{routes: 5, workers: 1, rate: 100, lines: 0}, {routes: 2000, workers: 20, rate: 100, lines: 100}} {
		s, leave := a.start(t, "{steps: [{percent: 50, bake: 15m}], hold: 0s}")
		id := s.Start(s.Image("v2"))
		s.AwaitTraffic(id)
		heading(a.String())
		timeVerbs(t, s, harness.Service, id, "status SERVICE", "routes SERVICE", "plan SERVICE")
		timePaths(t, s, id, api.ReleasePage("ID"), api.Prefix+"/releases/ID", api.Prefix+"/services/"+harness.Service+"/routes")

		const span = 30 * time.Second
		sluiced, gateway := usage(t, s.Sluiced), usage(t, s.Gateway)
		time.Sleep(span)
		cores := func(p *harness.Process, before procfs.ProcStat) string {
			now := usage(t, p)
			return fmt.Sprintf("%.2f cores and %d MB", (now.CPUTime()-before.CPUTime())/span.Seconds(), now.ResidentMemory()/1e6)
		}
		baking := fmt.Sprintf("In the bake, sluiced took %s, and the gateway %s.", cores(s.Sluiced, sluiced), cores(s.Gateway, gateway))

		s.Do("promote", id)
		r := s.AwaitOutcome(id, release.Promoted)
		leave()
		timings{eventTime(r, release.EventTraffic).Sub(eventTime(r, release.EventCanaryStarted))}.print("The rehearsal")
		timings{r.EndedAt.Sub(eventTime(r, release.EventPromoting))}.print("The promotion, with 10 s for the workers to stay up")
		fmt.Printf("\n%s\n", baking)
		s.Sluiced.Stop()
		s.Gateway.Stop()
	}
}

// soak follows the memory of both programs through one long bake.
func soak(t harness.T, length time.Duration) {
	a := app{routes: 2000, workers: 1, rate: 20, lines: 2}
	s, leave := a.start(t, fmt.Sprintf("{steps: [{percent: 10, bake: %s}]}", 2*length))
	id := s.Start(s.Image("v2"))
	s.AwaitTraffic(id)
	fmt.Printf("\n| Bake with %s | sluiced | Gateway |\n|---|---:|---:|\n", a)
	const looks = 12
	for look := 1; look <= looks; look++ {
		time.Sleep(length / looks)
		s.AwaitPhase(id, release.Baking)
		fmt.Printf("| %s | %d MB | %d MB |\n", length/looks*time.Duration(look),
			usage(t, s.Sluiced).ResidentMemory()/1e6, usage(t, s.Gateway).ResidentMemory()/1e6)
	}
	s.Do("abort", id)
	s.AwaitOutcome(id, release.RolledBack)
	leave()
}

func usage(t harness.T, p *harness.Process) procfs.ProcStat {
	process, err := procfs.NewProc(p.PID())
	harness.Must(t, err)
	stat, err := process.Stat()
	harness.Must(t, err)
	return stat
}

func eventTime(r api.Release, kind release.EventKind) time.Time {
	return r.Events[slices.IndexFunc(r.Events, func(e release.Event) bool { return e.Kind == kind })].At
}
