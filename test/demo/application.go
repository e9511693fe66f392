package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sluice/internal/release"
	"sluice/test/harness"
)

const project = `version: "3.8"
x-app: &app
  image: %s
  restart: unless-stopped
  environment: {SECRET_KEY: "${SECRET_KEY}"}
  volumes: ["%s:/data"]
services:
  web: {<<: *app}
  worker: {<<: *app, command: [work, mail]}
  scheduler: {<<: *app, command: [work, clock]}
`

// wholeApplication releases a Compose project with a migration, a worker and a scheduler.
func wholeApplication(t harness.T) {
	compose := composeCommand(t)
	if compose == nil {
		fmt.Println("\nThe rest of the demo releases a Compose project, and Compose is not installed.")
		return
	}
	fmt.Println("\nNow a whole application: a Compose project with a migration, a worker and a scheduler...")
	s := harness.Prepare(t, harness.Options{
		Baseline: "-", Gates: "{warmup: 1s}", Plan: "{steps: [{percent: 25, bake: 3s}], min_requests: 50, hold: 1s}",
		Service: "share_mounts: true\nmigrate: [migrate]\nworkers: [worker, scheduler]",
	})
	s.Options.Baseline = "compose: {project: " + s.Name + ", service: web}"
	s.Adopt("com.docker.compose.project=" + s.Name)
	folder, data := harness.TempDir(t), harness.TempDir(t)
	write := func(name, content string) {
		harness.Must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	write("docker-compose.yml", fmt.Sprintf(project, s.Image("v1"), data))
	write(".env", "SECRET_KEY=first-secret\n")
	up := harness.Run(t, folder, nil, append(compose, "--project-name", s.Name, "up", "--detach")...)
	harness.Must(t, harness.Unless(up.Code == 0, "%s", up.Output()))
	s.Up()
	load := s.Load(perSecond)

	act := func(title string, outcome release.Outcome, args ...string) {
		fmt.Printf("\n%s\n$ sluice %s\n", title, strings.Join(args, " "))
		code := sluice(t.Context(), t, s, args...)
		harness.Must(t,
			harness.Unless(code == outcome.ExitCode() && t.Context().Err() == nil, "expected %s, but sluice exited %d", outcome, code))
	}
	act("4. Releasing a version that adds a column", release.Promoted, "release", harness.Service, s.Image("v2"))
	write(".env", "SECRET_KEY=second-secret\n")
	act("5. Rotating a secret in .env", release.Promoted, "up", harness.Service)
	act("6. Releasing a version whose workers crash", release.RolledBack, "release", harness.Service, s.Image("v3", "WORKER_CRASH_AFTER=1s"))
	act("7. Rolling back, which brings the earlier secret back", release.Promoted, "rollback", harness.Service)

	journal, err := os.ReadFile(filepath.Join(data, "journal"))
	harness.Must(t, err)
	fmt.Printf("\nNone of %d requests failed. The migrations and the scheduler did this, in order:\n", load.StopWhole().Sent)
	for line := range strings.Lines(string(journal)) {
		if !strings.Contains(line, " mail ") {
			fmt.Print("  ", line)
		}
	}
}

// composeCommand finds Compose, as a plugin or as a program, or returns nil.
func composeCommand(t harness.T) []string {
	if harness.Run(t, "", nil, "docker", "compose", "version").Code == 0 {
		return []string{"docker", "compose"}
	}
	if _, err := exec.LookPath("docker-compose"); err == nil {
		return []string{"docker-compose"}
	}
	return nil
}
