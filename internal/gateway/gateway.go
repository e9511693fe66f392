// Package gateway keeps the services with their instances, weights and guards. It checks the instances' health,
// stores each change, and publishes the result for package traffic to serve from. Package admin makes its methods an API.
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
	"sluice/internal/gateway/admission"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/locate"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/store"
	"sluice/internal/gateway/traffic"
	"sluice/internal/timespan"
)

// firstCheckWait bounds how long Open waits to learn which instances are healthy.
const firstCheckWait = 250 * time.Millisecond

// Gateway is one gateway's state.
type Gateway struct {
	// Router serves the traffic, and Tokens holds those that may use the admin API.
	Router traffic.Router
	Tokens auth.Store

	settings  atomic.Pointer[settings]
	instances atomic.Int64
	budget    proxy.Budget
	// overlapping is set while the process that this one replaced still finishes its requests.
	overlapping atomic.Bool
	// boot differs after the host has rebooted.
	boot string
	host locate.Host
	// run names this process, and doubts counts the times that an instance has become unconfirmed.
	run    string
	doubts atomic.Int64

	// writes is held from reading the state for a change until the change is in force.
	writes sync.Mutex
	store  *store.Store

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
	st, err := store.Open(cfg.DataDir, vet)
	if err != nil {
		return nil, err
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // elsewhere, containers are not reached by address
	g := &Gateway{
		store: st, boot: strings.TrimSpace(string(boot)),
		services: map[string]*service{}, dirty: map[string]bool{}, flushSoon: make(chan struct{}, 1),
	}
	g.host.Proc, g.run = "/proc", rand.Text()
	g.Router.Admission = admission.NewQueue(admission.Capacity{})
	g.measureCapacity()
	g.background, g.stop = context.WithCancel(context.Background())
	if err := g.start(cfg); err != nil {
		g.stop()
		g.workers.Wait()
		return nil, errors.Join(err, st.Unlock())
	}
	return g, nil
}

func (g *Gateway) start(cfg *config.Config) error {
	initial, err := g.newSettings(cfg.Gateway)
	if err != nil {
		return err
	}
	g.use(initial)
	if err := g.restore(); err != nil {
		return fmt.Errorf("%s: %w", g.store.Path, err)
	}
	if err := g.Reload(cfg); err != nil {
		return err
	}
	g.workers.Go(g.flushLoop)
	g.workers.Go(g.choreLoop)

	ctx, cancel := context.WithTimeout(g.background, firstCheckWait)
	defer cancel()
	for _, s := range g.all() {
		s.mu.Lock()
		instances := maps.Clone(s.instances)
		s.mu.Unlock()
		for _, in := range instances {
			select {
			case <-in.checked:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// choreLoop does what is due once a second.
func (g *Gateway) choreLoop() {
	for second := 1; timespan.Sleep(g.background, time.Second) == nil; second++ {
		g.Router.AccessLog.Flush()
		g.measureCapacity()
		now, all := time.Now(), g.Live()
		g.Router.TidySamples(now, all, second%60 == 0)
		for _, s := range all {
			s.Traffic.Sample(now)
		}
	}
}

func (g *Gateway) measureCapacity() {
	c := admission.Measure(g.instances.Load())
	g.Router.Admission.Resize(c)
	g.budget.Limit.Store(c.Requests)
}

// Close stores the guards' evidence, stops the health checks and unlocks the data directory.
func (g *Gateway) Close() error {
	g.stop()
	g.workers.Wait()
	g.Router.AccessLog.Use(nil)
	return g.Unlock()
}

// Unlock leaves the data directory to another gateway. This one serves on, and refuses changes.
func (g *Gateway) Unlock() error {
	g.writes.Lock()
	defer g.writes.Unlock()
	if !g.store.Locked() {
		return nil
	}
	return errors.Join(g.flush(true), g.store.Unlock())
}

// Relock takes the data directory back after Unlock, if no other gateway came to use it.
func (g *Gateway) Relock() error {
	g.writes.Lock()
	defer g.writes.Unlock()
	return g.store.Lock()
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
		if listener.TLS && !listener.Internal && g.Router.Directory.Names(name, host) {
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
	return nil, api.NotFound("there is no service %.60q: create it with PUT %s/services/NAME", name, api.Prefix)
}

// all lists the services by name.
func (g *Gateway) all() []*service {
	g.mu.RLock()
	all := slices.Collect(maps.Values(g.services))
	g.mu.RUnlock()
	slices.SortFunc(all, func(a, b *service) int { return strings.Compare(a.Name, b.Name) })
	return all
}
