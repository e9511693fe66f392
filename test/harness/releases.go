package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/release"
	"sluice/internal/secret"
	"sluice/internal/server/api"
)

// Sluice runs the CLI as on the server's own host, where it finds the address and token itself.
func (s *Stack) Sluice(args ...string) Result {
	s.t.Helper()
	return Run(s.t, s.Dir, nil, append([]string{Binary(s.t, "sluice")}, args...)...)
}

// Do runs the CLI, which must succeed, and returns what it printed.
func (s *Stack) Do(args ...string) string {
	s.t.Helper()
	result := s.Sluice(args...)
	Must(s.t, Unless(result.Code == 0, "sluice %q exited %d:\n%s", args, result.Code, result.Output()))
	return result.Stdout
}

// Release runs `sluice release app ARGS` to its end.
func (s *Stack) Release(args ...string) Result {
	s.t.Helper()
	return s.Sluice(append([]string{"release", Service}, args...)...)
}

// Start runs `sluice release app ARGS --detach`, and returns the release's ID.
func (s *Stack) Start(args ...string) string {
	s.t.Helper()
	var started api.Release
	Must(s.t, json.Unmarshal([]byte(s.Do(slices.Concat([]string{"release", Service, "--detach", "--json"}, args)...)), &started))
	return started.ID
}

// Await waits until a release, with its whole timeline, meets a condition. An ending that does not fails the test.
func (s *Stack) Await(id string, met func(api.Release) bool) (r api.Release) {
	s.t.Helper()
	Eventually(s.t, func() (err error) {
		if r, err = s.API().Release(s.t.Context(), id, 0, 0); err != nil || met(r) {
			return err
		}
		if r.Outcome != "" {
			s.t.Fatalf("release %s ended too soon, as %s: %s", id, r.Outcome, r.Reason)
		}
		return fmt.Errorf("release %s is %s, and needs %q", id, r.State(), r.Progress.Needs)
	})
	return r
}

// AwaitPhase waits for a phase.
func (s *Stack) AwaitPhase(id string, phase release.Phase) api.Release {
	s.t.Helper()
	return s.Await(id, func(r api.Release) bool { return r.Phase == phase })
}

// AwaitTraffic waits until the canary has answered some requests in a bake.
func (s *Stack) AwaitTraffic(id string) api.Release {
	s.t.Helper()
	return s.Await(id, func(r api.Release) bool { return r.Phase == release.Baking && r.Progress.Served > 0 })
}

// AwaitEvent waits for an event whose message holds some text.
func (s *Stack) AwaitEvent(id, text string) api.Release {
	s.t.Helper()
	return s.Await(id, func(r api.Release) bool {
		return slices.ContainsFunc(r.Events, func(e release.Event) bool { return strings.Contains(e.Message, text) })
	})
}

// AwaitOutcome waits for the end of a release, which must have that outcome.
func (s *Stack) AwaitOutcome(id string, outcome release.Outcome) api.Release {
	s.t.Helper()
	return s.Await(id, func(r api.Release) bool { return r.Outcome == outcome })
}

// explainFailure shows the latest timelines, while sluiced is still there to ask.
func (s *Stack) explainFailure() {
	token, err := secret.Ref{File: s.DataDir + "/sluiced.token"}.Read()
	if !s.t.Failed() || err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	sluiced := &api.Client{URL: s.APIURL, Token: token}
	history, _ := sluiced.History(ctx, "", 3) // it may be down
	for _, past := range slices.Backward(history) {
		r, _ := sluiced.Release(ctx, past.ID, 0, 0)
		var timeline strings.Builder
		for _, e := range r.Events {
			fmt.Fprintf(&timeline, "\n%s %s: %s", e.At.Local().Format("15:04:05.000"), e.Kind, e.Message)
		}
		s.t.Logf("release %s of %s, needing %q:%s", r.ID, r.Title(), r.Progress.Needs, &timeline)
	}
}
