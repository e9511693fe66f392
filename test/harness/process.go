package harness

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Output is both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Environment is the caller's, without what would point the programs at another Sluice, Temporal or GitHub.
func Environment(extra ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "SLUICE_") || strings.HasPrefix(pair, "TEMPORAL_") || strings.HasPrefix(pair, "GITHUB_")
	}), extra...)
}

// Run runs a command in a directory, with extra variables, and waits for it.
func Run(t T, dir string, env []string, argv ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, Environment(env...), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, &stdout, &stderr)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Process is a daemon that a test can kill and start again.
type Process struct {
	Argv []string
	Env  []string
	// Health, if set, is a URL that answers 200 once the daemon is up.
	Health string

	t       T
	logFile string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// NewProcess describes a daemon. It is killed when the test ends, and its log is shown if the test failed.
func NewProcess(t T, health string, argv ...string) *Process {
	p := &Process{Argv: argv, Health: health, t: t, logFile: filepath.Join(TempDir(t), "log")}
	t.Cleanup(func() {
		p.Kill()
		log, _ := os.ReadFile(p.logFile) // there is none if it was never started
		// A daemon that was built with the race detector reports there, and runs on.
		if _, race, found := strings.Cut(string(log), "WARNING: DATA RACE"); found {
			t.Fatalf("%s has a data race:%.6000s", filepath.Base(argv[0]), race)
		}
		if t.Failed() {
			t.Logf("end of the log of %s:\n%s", filepath.Base(argv[0]), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// Start runs the daemon, and waits until it is up.
func (p *Process) Start() {
	p.t.Helper()
	log, err := os.OpenFile(p.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Must(p.t, err)
	defer log.Close()
	cmd, exited := exec.CommandContext(context.Background(), p.Argv[0], p.Argv[1:]...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Dir(p.logFile), Environment(p.Env...), log, log
	Must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // tests kill it
		close(exited)
	}()
	Eventually(p.t, func() error {
		select {
		case <-exited:
			p.t.Fatalf("%s has exited: %s", p.Argv[0], p.Log())
		default:
		}
		if p.Health == "" {
			return nil
		}
		reply := Fetch(p.t.Context(), http.MethodGet, p.Health, "")
		return Unless(reply.Status == http.StatusOK, "%s answers %v", p.Health, reply)
	})
}

// PID is the running daemon's process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, if the daemon is running.
func (p *Process) Signal(signal syscall.Signal) {
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(signal) // it may have exited
	}
}

// Kill is kill -9.
func (p *Process) Kill() { p.end(syscall.SIGKILL) }

// Stop asks the daemon to shut down, and waits for that.
func (p *Process) Stop() { p.end(syscall.SIGTERM) }

func (p *Process) end(signal syscall.Signal) {
	if p.Signal(signal); p.cmd != nil {
		<-p.exited
	}
}

// Log is all that the daemon has written, over all of its runs.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logFile) // there is none before the first start
	return string(log)
}
