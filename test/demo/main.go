// Command demo promotes a good version, rolls back a bad one and refuses it again, under steady traffic. It then
// releases a whole application.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/term"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

const perSecond = 200

func main() { harness.Main(demo) }

func demo(t harness.T) {
	fmt.Println("Starting three containers of v1, the gateway and sluiced...")
	s := harness.New(t, harness.Options{
		Replicas: 3, Gates: "{warmup: 1s}",
		Plan: "{steps: [{percent: 10, bake: 8s}, {percent: 50, bake: 4s}], min_requests: 100, hold: 2s}",
	})
	good, broken := s.Image("v2"), s.Image("v3", "ERROR_RATE=1")
	load := s.Load(perSecond)
	fmt.Printf("Sending %d requests a second, GET and POST, to %s\n", perSecond, s.URL)
	harness.Eventually(t, func() error {
		service, err := s.API().Service(t.Context(), harness.Service)
		return harness.Unless(err == nil && service.Rate > perSecond*0.7, "the gateway measures %v requests a second: %v", service.Rate, err)
	})

	var summary []string
	for i, story := range []struct {
		title, image string
		outcome      release.Outcome
	}{
		{"a good version", good, release.Promoted},
		{"a version that fails every request", broken, release.RolledBack},
		{"the same version again", broken, release.Refused},
	} {
		fmt.Printf("\n%d. Releasing %s\n$ sluice release %s %s\n", i+1, story.title, harness.Service, story.image)
		before := load.Tally()
		code := sluice(t.Context(), t, s, "release", harness.Service, story.image)
		after := load.Tally()
		harness.Must(t, harness.Unless(code == story.outcome.ExitCode() && t.Context().Err() == nil, "expected %s, but sluice exited %d", story.outcome, code))
		summary = append(summary, fmt.Sprintf("  %-36s %-12s exit %d   failed requests: %d of %d",
			story.title, story.outcome, code, after.Failed-before.Failed, after.Sent-before.Sent))
	}
	tally := load.Tally()
	fmt.Printf("\n%s\n\nTemporal UI:    %s\nRelease pages:  %s\n", strings.Join(summary, "\n"), s.APIURL+api.TemporalUIPath+"/", s.APIURL+api.PagesPath)
	harness.Must(t, harness.Unless(tally.Failed == tally.Failures["v3"], "a request failed that the broken canary did not answer: %+v", tally))

	load.Stop()
	wholeApplication(t)
	s.Load(perSecond)

	if term.IsTerminal(int(os.Stdout.Fd())) && term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Printf("\nTo sign in to both: %s", s.Do("login"))
		fmt.Printf("\nTo try more, in another terminal:\n  export SLUICE_CONFIG=%s\n  bin/sluice history\n  bin/sluice rollback %s\n\nCtrl-C removes everything.\n", s.ConfigFile, harness.Service)
		<-t.Context().Done()
	}
	fmt.Println("\nRemoving what the demo made...")
}

// sluice runs the CLI on the demo's own terminal, and returns its exit status.
func sluice(ctx context.Context, t harness.T, s *harness.Stack, args ...string) int {
	cmd := exec.CommandContext(ctx, harness.Binary(t, "sluice"), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.Dir, harness.Environment(), os.Stdout, os.Stderr
	_ = cmd.Run() // the status is the result
	return cmd.ProcessState.ExitCode()
}
