// Package gateway is the data plane: it keeps the services with their instances, weights and
// guards, serves the admin API that changes them, and sends each request to an instance.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/assets"
	"sluice/internal/gateway/locate"
	"sluice/internal/proxy"
	"sluice/internal/routing"
)

// firstCheckWait bounds how long Open waits to learn which instances are healthy.
const firstCheckWait = 250 * time.Millisecond

// Gateway is one gateway's state. Its handlers are Traffic and Admin.
type Gateway struct {
	settings  atomic.Pointer[settings]
	tokens    auth.Store
	directory routing.Directory[*service]
	accessLog accessLog
	assets    assets.Store
	unrouted  atomic.Int64
	instances atomic.Int64
	// replaying counts the services that have replay on.
	replaying atomic.Int64
	// overloaded counts the requests that were shed.
	overloaded atomic.Int64
	untrusted  untrustedPeers
	// overlapping is set while the process that this one replaced still finishes its requests.
	overlapping atomic.Bool
	// boot differs after the host has rebooted.
	boot string
	host locate.Host
	// run names this process, and doubts counts the times that an instance has become unconfirmed.
	run    string
	doubts atomic.Int64

	capacity  atomic.Pointer[Capacity]
	admission admission
	budget    proxy.Budget

	// writes is held from reading the state for a change until the change is in force.
	writes sync.Mutex
	store  *store

	mu       sync.RWMutex
	services map[string]*service
	// dirty names the services that have changed by themselves since they were stored.
	dirty     map[string]bool
	flushSoon chan struct{}

	background context.Context
	stop       context.CancelFunc
	workers    sync.WaitGroup
}

// Open locks the data directory and takes up the state stored there.
func Open(cfg *config.Config) (*Gateway, error) {
	st, err := openStore(cfg.DataDir)
	if err != nil {
		return nil, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // elsewhere, containers are not reached by address
	g := &Gateway{
		store: st, boot: strings.TrimSpace(string(boot)),
		services: map[string]*service{}, dirty: map[string]bool{}, flushSoon: make(chan struct{}, 1),
	}
	g.host.Proc, g.run = "/proc", rand.Text()
	g.admission.turns, g.admission.hogTurns = make(chan struct{}), make(chan struct{})
	g.measureCapacity()
	g.background, g.stop = context.WithCancel(context.Background())
	if err := g.start(cfg); err != nil {
		g.stop()
		g.workers.Wait()
		return nil, errors.Join(err, st.close())
	}
	return g, nil
}

func (g *Gateway) start(cfg *config.Config) error {
	initial, err := g.newSettings(cfg.Gateway)
	if err != nil {
		return err
	}
	g.settings.Store(initial)
	if err := g.restore(); err != nil {
		return fmt.Errorf("%s: %w", g.store.path, err)
	}
	if err := g.Reload(cfg); err != nil {
		return err
	}
	g.workers.Go(g.flushLoop)
	g.workers.Go(g.sampleLoop)

	ctx, cancel := context.WithTimeout(g.background, firstCheckWait)
	defer cancel()
	for _, s := range g.all() {
		for _, t := range s.view.Load().targets {
			select {
			case <-t.instance.checked:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// Close stores the guards' evidence, stops the health checks and unlocks the data directory.
func (g *Gateway) Close() error {
	g.stop()
	g.workers.Wait()
	g.accessLog.use(nil)
	return g.Unlock()
}

// Unlock leaves the data directory to another gateway. This one serves on, and refuses changes.
func (g *Gateway) Unlock() error {
	g.writes.Lock()
	defer g.writes.Unlock()
	if !g.store.isOpen() {
		return nil
	}
	return errors.Join(g.flush(true), g.store.close())
}

// Relock takes the data directory back after Unlock, if no other gateway came to use it.
func (g *Gateway) Relock() error {
	g.writes.Lock()
	defer g.writes.Unlock()
	return g.store.open()
}

// Overlap makes drains wait until ended returns, since the process that this one replaces may
// have requests open on any instance.
func (g *Gateway) Overlap(ended func()) {
	g.overlapping.Store(true)
	go func() {
		ended()
		g.overlapping.Store(false)
	}()
}

// Names reports whether a service lists the host, by its own name, on a public listener that has TLS.
func (g *Gateway) Names(host string) bool {
	for name, listener := range g.settings.Load().listeners {
		if listener.TLS && !listener.Internal && g.directory.Names(name, host) {
			return true
		}
	}
	return false
}

func (g *Gateway) find(name string) (*service, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if s := g.services[name]; s != nil {
		return s, nil
	}
	return nil, notFound("there is no service %.60q: create it with PUT %s/services/NAME", name, api.Prefix)
}

// all lists the services by name.
func (g *Gateway) all() []*service {
	g.mu.RLock()
	all := slices.Collect(maps.Values(g.services))
	g.mu.RUnlock()
	slices.SortFunc(all, func(a, b *service) int { return strings.Compare(a.name, b.name) })
	return all
}
