// Package roster keeps the gateways' instances in step with the containers that Docker runs.
package roster

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/config"
	"sluice/internal/fleet"
	"sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
)

// lookTimeout is how long an engine may take to list a service before it counts as unseen.
const lookTimeout = 15 * time.Second

// Roster knows the containers of every service in sluice.yaml, and of those that have gone missing from it.
type Roster struct {
	config  atomic.Pointer[config.Config]
	engines map[string]*docker.Engine
	ledger  *ledger.Ledger
	fleet   *fleet.Fleet

	mu       sync.Mutex
	services map[string]*entry
	// unlisted holds the last settings of the missing services. They are nil if they were never stored.
	unlisted map[string]*config.Service
	// reloaded tells Keep that there may be new services.
	reloaded chan struct{}
}

type entry struct {
	// syncing keeps an older look from being registered after a newer one.
	syncing sync.Mutex
	latest  atomic.Pointer[Pool]
	// sound is the last sync's pool, unless that sync failed or another has begun.
	sound atomic.Pointer[Pool]
	wake  chan struct{}
	// settled is the configuration under which the service has taken over from any former name.
	settled atomic.Pointer[config.Config]
}

// New makes a roster, and a client for each Docker host.
func New(ctx context.Context, cfg *config.Config, l *ledger.Ledger, f *fleet.Fleet) (*Roster, error) {
	r := &Roster{ledger: l, fleet: f, engines: map[string]*docker.Engine{}, services: map[string]*entry{}, reloaded: make(chan struct{}, 1)}
	for name, host := range cfg.Engines() {
		engine, err := docker.Connect(name, host)
		if err != nil {
			return nil, err
		}
		r.engines[name] = engine
	}
	return r, r.Reload(ctx, cfg)
}

// Config returns the settings in force.
func (r *Roster) Config() *config.Config { return r.config.Load() }

// Engines lists a service's Docker hosts, in the order of promotion.
func (r *Roster) Engines(s config.Service) (engines []*docker.Engine) {
	for _, name := range r.Config().HostsOf(s) {
		if engine, known := r.engines[name]; known { // stored settings may name a host that has been removed
			engines = append(engines, engine)
		}
	}
	return engines
}

// Survey looks at a service's containers, and changes nothing.
func (r *Roster) Survey(ctx context.Context, name string) (p Pool, err error) {
	p = Pool{Name: name, Unseen: map[string]error{}}
	before, err := r.ledger.Service(ctx, name)
	if err != nil {
		return p, err
	}
	if p.Service, err = r.settings(ctx, before); err != nil {
		return p, err
	}
	canaries := r.look(ctx, &p, append(before.Former, name))
	if p.State, err = r.ledger.Service(ctx, name); err != nil {
		return p, err
	}
	// Containers seen during one release would be misread in the light of the next.
	if before.Epoch != p.State.Epoch || before.Holder != p.State.Holder {
		return r.Survey(ctx, name)
	}
	if p.State.Holder != "" {
		holder, err := r.ledger.Release(ctx, p.State.Holder)
		if err != nil {
			return p, err
		}
		if holder.Canary.Name != holder.Baseline.Name {
			p.Release = &holder
		}
	}
	for _, c := range canaries {
		// Labels prove nothing, since another Sluice may share the engine. A record in this ledger does.
		if made, err := r.ledger.Release(ctx, c.Label(docker.LabelRelease)); err == nil {
			p.place(c, made)
		} else if !errors.Is(err, ledger.ErrNotFound) {
			return p, err
		}
	}
	return p, nil
}

// look fills in the pool's own containers, and returns those labelled as canaries of any of the service's names.
func (r *Roster) look(ctx context.Context, p *Pool, names []string) (canaries []docker.Container) {
	for _, engine := range r.Engines(p.Service) {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		own, err := engine.Baseline(ctx, p.Service)
		made, madeErr := gather(names, func(name string) ([]docker.Container, error) { return engine.Canaries(ctx, name) }, err)
		workers, err := gather(p.Service.Workers, func(name string) ([]docker.Container, error) {
			return engine.Baseline(ctx, p.Service.Worker(name))
		}, madeErr)
		cancel()
		if err != nil {
			p.Unseen[engine.Name] = err
			continue
		}
		p.Own, canaries = append(p.Own, own...), append(canaries, made...)
		p.Workers = append(p.Workers, workers...)
	}
	return canaries
}

// gather joins the containers that are found for each name. It asks nothing after an error, which may be an earlier one.
func gather(names []string, find func(string) ([]docker.Container, error), err error) (all []docker.Container, _ error) {
	for i := 0; i < len(names) && err == nil; i++ {
		var found []docker.Container
		found, err = find(names[i])
		all = append(all, found...)
	}
	return all, err
}

// Sync surveys a service, adopts what it finds running, and registers it with every gateway.
// The pool is good even if the error is a gateway's.
func (r *Roster) Sync(ctx context.Context, name string) (p Pool, err error) {
	e := r.entry(name)
	if e != nil {
		e.syncing.Lock()
		defer e.syncing.Unlock()
	}
	if e == nil || r.entry(name) != e { // it was renamed or forgotten meanwhile
		return r.Survey(ctx, name)
	}
	e.sound.Store(nil)
	defer func() {
		if err == nil {
			e.sound.Store(new(p))
		}
	}()
	if err := r.settle(ctx, name, e); err != nil {
		return Pool{Name: name}, err
	}
	if p, err = r.Survey(ctx, name); err != nil {
		return p, err
	}
	if _, listed := r.Config().Services[name]; !listed && p.State.Live.Name == "" {
		r.drop(name) // another replica has renamed or forgotten it
		return p, nil
	}
	e.latest.Store(new(p))
	if p.Service.Singleton && len(p.Service.Routing.Hosts) == 0 {
		return p, p.Err()
	}
	if err := r.adopt(ctx, &p); err != nil {
		return p, err
	}
	instances, unsure, unaddressed := r.instances(ctx, p)
	routing, err := r.routing(ctx, p)
	if err != nil {
		return p, err
	}
	unseen := func(id string) bool {
		_, host, _ := strings.Cut(id, "@")
		return p.Unseen[cmp.Or(host, config.LocalHost)] != nil || slices.Contains(unsure, id)
	}
	err = r.fleet.Register(ctx, fleet.Registration{Name: name, Service: routing, Instances: instances, Unseen: unseen, Stopped: stopped(p)})
	return p, errors.Join(p.Err(), unaddressed, err)
}

// routing adds the newest blocks to a service's settings for the gateways, so that those versions' files are never served.
func (r *Roster) routing(ctx context.Context, p Pool) (api.Service, error) {
	routing := p.Service.Routing
	blocks, err := r.ledger.ListBlocks(ctx, ledger.Filter{Services: []string{p.Name}, Limit: api.MaxListLength})
	for _, block := range blocks {
		routing.Blocked = append(routing.Blocked, block.Version.Name)
	}
	return routing, err
}

// Latest returns the last look at a service, which Docker's events keep fresh.
func (r *Roster) Latest(name string) Pool {
	if e := r.entry(name); e != nil {
		if p := e.latest.Load(); p != nil {
			return *p
		}
	}
	return Pool{}
}

// Recall returns the last sync's pool, if it succeeded and nothing suggests a change since. Docker's time
// to list one service grows with all of its containers, so this is for callers that read every service.
func (r *Roster) Recall(ctx context.Context, name string) (p Pool, ok bool) {
	e := r.entry(name)
	if e == nil {
		return p, false
	}
	last := e.sound.Load()
	if last == nil || len(e.wake) > 0 {
		return p, false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	state, err := r.ledger.Service(ctx, name)
	silent := func(engine *docker.Engine) bool { return engine.Ping(ctx) != nil }
	return *last, err == nil && reflect.DeepEqual(state, last.State) && !slices.ContainsFunc(r.Engines(last.Service), silent)
}
