package harness

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// Main runs the body of a program that uses the harness, cleans up even after a failure or Ctrl-C, and exits.
func Main(body func(T)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	p := &program{ctx: ctx}
	var wg sync.WaitGroup
	wg.Go(func() { body(p) })
	wg.Wait()
	// A second Ctrl-C, which reaches the whole process group, must not cut the clean-up short.
	signal.Ignore(os.Interrupt, syscall.SIGPIPE)
	for _, cleanup := range slices.Backward(p.cleanups) {
		wg.Go(cleanup)
		wg.Wait()
	}
	if stop(); p.stopped {
		os.Exit(1)
	}
}

type program struct {
	ctx context.Context

	mu              sync.Mutex
	cleanups        []func()
	stopped, failed bool
}

func (p *program) Helper()                  {}
func (p *program) Context() context.Context { return p.ctx }

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func (p *program) Failed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

func (p *program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Fatalf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped = true; p.ctx.Err() == nil { // after Ctrl-C, errors are only its echo
		p.failed = true
		p.Logf(format, args...)
	}
	runtime.Goexit()
}
