package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/procfs"

	"sluice/internal/release"
	"sluice/test/harness"
)

func name(i int) string { return fmt.Sprint("s", i) }

// withServices adds services to the harness's own, each with one container, and waits until all are served.
func withServices(t harness.T, n int) *harness.Stack {
	s := harness.Prepare(t, harness.Options{Plan: plans, Gates: gates})
	for i := range n {
		s.Run(name(i), s.Name+":v1")
		s.Options.Top += fmt.Sprintf("  %s: {hosts: %[1]s, container: %[2]s-%[1]s, port: 8080, health_path: /healthz, plan: test, allowed_plans: brief, gates: %[3]s}\n", name(i), s.Name, gates)
	}
	s.Up()
	for i := range n {
		harness.Eventually(t, func() error {
			// Until the service is registered, the harness's own answers for every host.
			reply := s.Get("/", "Host", name(i))
			return harness.Unless(reply.Status == 200 && reply.Header.Get("Server") == "stellaops/"+name(i)+"/v1", "%s is not served", name(i))
		})
	}
	return s
}

func many(t harness.T, n int) {
	s := withServices(t, n)
	stopUsers := visitInTurn(t, s, n)
	startAll := func(image, plan string) (ids []string) {
		for i := range n {
			started, err := s.API().Start(t.Context(), release.Request{Service: name(i), Image: image, Plan: plan})
			harness.Must(t, err)
			ids = append(ids, started.ID)
		}
		return ids
	}
	// Each wait has its own patience, and they come in the order in which the releases began.
	awaitAll := func(ids []string, phase release.Phase, outcome release.Outcome) {
		for _, id := range ids {
			for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(250 * time.Millisecond) {
				r, err := s.API().Release(t.Context(), id, 0, 0)
				harness.Must(t, err)
				if r.Phase == phase && r.Outcome == outcome {
					break
				}
				harness.Must(t, harness.Unless(r.Outcome == "" && time.Now().Before(deadline), "%s is %s: %s", r.Title(), r.State(), r.Reason))
			}
		}
	}

	v2, v3 := s.Image("v2"), s.Image("v3")
	took := repeat(1, func() { awaitAll(startAll(v2, "brief"), release.Ended, release.Promoted) })[0]
	t.Logf("all were promoted in %s", took)
	stat := usage(t, s.Sluiced)
	ids := startAll(v3, "")
	awaitAll(ids, release.Baking, "")
	var stopped timings
	for i, id := range ids {
		stopped = append(stopped, timeAbort(t, s, id, "v3", name(i)))
	}
	awaitAll(ids, release.Ended, release.RolledBack)
	total := stopUsers()
	process, err := procfs.NewProc(s.Sluiced.PID())
	harness.Must(t, err)
	status, err := process.NewStatus()
	harness.Must(t, err)
	fmt.Print("\n| Services at once | All promoted in | CPU of sluiced for each | Peak memory of sluiced | Abort, median | Abort, p99 | Failed requests |\n|---:|---:|---:|---:|---:|---:|---:|\n")
	fmt.Printf("| %d | %s | %.2fs | %d MB | %s | %s | %d of %d |\n", n, took.Round(time.Second/10), stat.CPUTime()/float64(n),
		status.VmHWM/1e6, stopped.quantile(0.5), stopped.quantile(0.99), total.Failed, total.Sent)
	harness.Must(t, harness.Unless(total.Failed == 0, "the first to fail was %s", total.FirstFailure))
}

// visitInTurn sends the same 20 requests a second however many services there are, to each in turn.
func visitInTurn(t harness.T, s *harness.Stack, services int) (stop func() harness.Tally) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan harness.Tally, 1)
	go func() {
		var tally harness.Tally
		for tick := time.Tick(time.Second / 20); ctx.Err() == nil; <-tick {
			if reply := s.Get("/", "Host", name(tally.Sent%services)); reply.Status != http.StatusOK {
				tally.Failed, tally.FirstFailure = tally.Failed+1, cmp.Or(tally.FirstFailure, reply.String())
			}
			tally.Sent++
		}
		done <- tally
	}()
	return func() harness.Tally {
		cancel()
		return <-done
	}
}
