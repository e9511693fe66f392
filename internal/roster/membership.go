package roster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
)

// Reload puts a configuration in force. A service that it leaves out keeps serving, by its last settings,
// since the file may only have been cut short.
func (r *Roster) Reload(ctx context.Context, cfg *config.Config) error {
	unlisted, err := r.ledger.Remember(ctx, cfg.Services)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config.Store(cfg)
	r.unlisted = unlisted
	names := slices.Collect(maps.Keys(cfg.Services))
	for name, settings := range unlisted {
		if settings != nil {
			names = append(names, name)
		}
	}
	maps.DeleteFunc(r.services, func(name string, _ *entry) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		if r.services[name] == nil {
			r.services[name] = &entry{wake: make(chan struct{}, 1)}
		}
		nudge(r.services[name].wake)
	}
	nudge(r.reloaded)
	return nil
}

// Unlisted names the services that the ledger knows and sluice.yaml leaves out.
func (r *Roster) Unlisted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.unlisted))
}

func (r *Roster) entry(name string) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.services[name]
}

func (r *Roster) entries() map[string]*entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.services)
}

// known returns a service's settings in sluice.yaml or, if it is missing from that, its last ones.
func (r *Roster) known(name string) (config.Service, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.unlisted[name]; last != nil {
		return *last, nil
	}
	return r.Config().Service(name)
}

// settings returns those in force for a service. While a release runs they are the frozen ones, but for the routing.
func (r *Roster) settings(ctx context.Context, state ledger.Service) (config.Service, error) {
	s, err := r.known(state.Name)
	if err != nil && slices.Contains(r.Unlisted(), state.Name) {
		return s, nil // they were never stored, so the service has no containers of its own
	}
	if err != nil || state.Holder == "" {
		return s, err
	}
	frozen, err := r.ledger.Frozen(ctx, state.Holder)
	if frozen == nil {
		return s, err
	}
	frozen.Routing = s.Routing
	return *frozen, nil
}

func (r *Roster) drop(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.services, name)
	delete(r.unlisted, name)
}

// Remove stops keeping an unlisted service, if erase succeeds. No sync of the service runs meanwhile.
func (r *Roster) Remove(name string, erase func() error) error {
	if e := r.entry(name); e != nil {
		e.syncing.Lock()
		defer e.syncing.Unlock()
	}
	err := erase()
	if err == nil {
		r.drop(name)
	}
	return err
}

// settle lets a listed service take over from an unlisted one that names the same containers, which is a rename.
func (r *Roster) settle(ctx context.Context, name string, e *entry) error {
	cfg := r.Config()
	s, listed := cfg.Services[name]
	if !listed || e.settled.Load() == cfg {
		return nil
	}
	for _, old := range r.Unlisted() {
		same, err := r.sameContainers(ctx, old, s)
		if err == nil && same {
			err = r.Remove(old, func() error { return r.ledger.Rename(ctx, old, name) })
		}
		switch {
		case errors.Is(err, ledger.ErrBusy):
			return fmt.Errorf("%s takes over from %s once the release under that name has ended", name, old)
		case err != nil:
			return err
		case same:
			slog.Info("a service has been renamed", "from", old, "to", name)
		}
	}
	state, err := r.ledger.Service(ctx, name)
	for _, old := range state.Former {
		if _, reused := cfg.Services[old]; !reused && r.entry(old) == nil {
			err = errors.Join(err, r.fleet.Rename(ctx, old, name))
		}
	}
	if err == nil {
		e.settled.Store(cfg)
	}
	return err
}

func (r *Roster) sameContainers(ctx context.Context, old string, s config.Service) (bool, error) {
	if last, err := r.known(old); err == nil {
		return r.Config().SameBaseline(last, s), nil
	}
	// With no settings on record, the gateways tell which containers the old name had.
	statuses, err := r.fleet.Services(ctx, old)
	if len(statuses) == 0 {
		if api.Is(err, api.CodeNotFound) {
			err = nil
		}
		return false, err
	}
	p := Pool{Service: s, Unseen: map[string]error{}}
	r.look(ctx, &p, nil)
	return slices.ContainsFunc(p.Own, func(c docker.Container) bool {
		return slices.ContainsFunc(statuses[0].Instances, func(in api.InstanceStatus) bool { return in.ID == c.InstanceID() })
	}), p.Err()
}

// nudge wakes whoever waits on a channel, now or next.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
