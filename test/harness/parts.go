package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Application is a stack whose service has a migration and a worker, which share a journal.
type Application struct {
	*Stack
	Worker  string
	journal string
}

// ApplicationOptions prepares the options of such a stack, and returns the directory of its journal.
func ApplicationOptions(t T, o *Options) (dir string) {
	dir = TempDir(t)
	o.Run = append(o.Run, "--volume", dir+":/data", "--restart", "always")
	o.Service += "\nshare_mounts: true\nmigrate: [migrate]"
	return dir
}

// AddWorker starts the worker of a stack that has been prepared with ApplicationOptions, and is not up yet.
func (s *Stack) AddWorker(dir string) Application {
	s.t.Helper()
	a := Application{s, s.Name + "-worker", filepath.Join(dir, "journal")}
	s.Docker(slices.Concat([]string{"run", "--detach", "--name", a.Worker, "--network", s.Name}, s.Options.Run,
		[]string{s.Name + ":v1", "work", "mail"})...)
	s.Options.Service += "\nworkers: [" + a.Worker + "]"
	s.Workers = append(s.Workers, a.Worker)
	return a
}

// NewApplication is New for a service with a migration and a worker.
func NewApplication(t T, options Options) Application {
	t.Helper()
	dir := ApplicationOptions(t, &options)
	a := Prepare(t, options).AddWorker(dir)
	a.Up()
	return a
}

// Journal lists what the migrations and workers have done, such as "migrate v2" or "stop mail v1".
func (a Application) Journal() []string {
	a.t.Helper()
	content, err := os.ReadFile(a.journal)
	Must(a.t, err)
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

// Runs checks that every part is on one version, and that no worker has ever started while another ran.
func (a Application) Runs(version string) {
	a.t.Helper()
	a.Serves(version)
	running := ""
	for _, line := range a.Journal() {
		switch words := strings.Fields(line); words[0] {
		case "start":
			Must(a.t, Unless(running == "", "two workers ran at once: %q", a.Journal()))
			running = words[2]
		case "stop", "crash":
			Must(a.t, Unless(running == words[2], "a worker ran beside its successor: %q", a.Journal()))
			running = ""
		}
	}
	Must(a.t, Unless(running == version && a.Inspect(a.Worker, "{{.State.Running}}") == "true", "the worker is not on %s: %q",
		version, a.Journal()))
}
