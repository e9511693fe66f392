package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// The limits on what the admin API can make the gateway hold.
const (
	maxInstances = 1000
	maxOverrides = 4000
)

const drainPoll = 5 * time.Millisecond

func ownedByFile(what string) error {
	return api.Conflict(api.CodeStatic, "%s is defined under gateway.services in the configuration file: change it there and send SIGHUP", what)
}

// PutService creates a service, or replaces its settings.
func (g *Gateway) PutService(name string, spec api.Service) error {
	if err := errors.Join(release.CheckName("service", name), g.settings.Load().CheckService(spec)); err != nil {
		return api.Invalid(err)
	}
	return g.update(func(c *change) error {
		d := c.draft(name)
		if d.Static && !reflect.DeepEqual(d.Spec, spec) {
			return ownedByFile("service " + name)
		}
		d.Spec = spec
		return nil
	})
}

// DeleteService removes a service, if there is one.
func (g *Gateway) DeleteService(name string) error {
	return unlessAbsent(g.updateService(name, func(d *draft) error {
		if d.Static {
			return ownedByFile("service " + name)
		}
		d.deleted = true
		return nil
	}))
}

// Rename moves a service's hosts, instances, weights and guard to another name in one change. If that name
// exists already, it stands, and the old one is only deleted.
func (g *Gateway) Rename(from, to string) error {
	if err := release.CheckName("service", to); err != nil {
		return api.Invalid(err)
	}
	return g.update(func(c *change) error {
		old, err := c.existing(from)
		if err != nil || to == from {
			return err
		}
		if old.Static {
			return ownedByFile("service " + from)
		}
		if _, absent := g.find(to); absent != nil {
			renamed := c.draft(to)
			renamed.record, renamed.guard = old.clone(), old.guard
		}
		old.deleted = true
		return nil
	})
}

// unlessAbsent makes deleting what is not there a success.
func unlessAbsent(err error) error {
	if api.Is(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// PutInstance registers an instance, or renews its registration.
func (g *Gateway) PutInstance(name, id string, in api.Instance) error {
	if err := errors.Join(api.CheckInstanceID(id), in.Validate(g.settings.Load().MaxWeight)); err != nil {
		return api.Invalid(err)
	}
	visible, err := g.sees(in.Container)
	if err != nil {
		return &api.Error{Status: http.StatusServiceUnavailable, Message: "cannot look for the container: " + err.Error()}
	}
	g.writes.Lock()
	defer g.writes.Unlock()
	s, err := g.find(name)
	if err != nil {
		return err
	}
	if s.renew(id, in) {
		return nil
	}
	err = g.apply(func(c *change) error {
		d := c.draft(name)
		old, known := d.Instances[id]
		if old.Static {
			return ownedByFile("instance " + id)
		} else if !known && len(d.Instances) >= maxInstances {
			return api.Invalid(fmt.Errorf("service %s has %d instances, which is the limit", name, maxInstances))
		}
		// A container that was seen before and is not now has only just stopped.
		followed := visible || old.Container == in.Container && s.hasSeen(id)
		d.register(id, instanceRecord{Instance: in, Followed: followed})
		return nil
	})
	s.renew(id, in)
	return err
}

func (g *Gateway) sees(c api.Container) (bool, error) {
	if c.ID == "" {
		return false, nil
	}
	return g.host.Sees(c.ID, c.Subnet)
}

func (s *service) hasSeen(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.instances[id]
	return in != nil && in.container != nil && in.container.Seen()
}

// register keeps an instance's health and drain if the registration is of the same process as before.
func (d *draft) register(id string, next instanceRecord) {
	old, known := d.Instances[id]
	sameRun := known && old.URL == next.URL && old.Version == next.Version && old.Incarnation == next.Incarnation
	// The gateway has watched a followed container restart, and may be serving from it again already.
	restarted := old.Followed && next.Followed && old.Container == next.Container && old.Version == next.Version &&
		!old.Draining && portOf(old.Instance) == portOf(next.Instance)
	if next.Late = d.guard != nil && d.guard.Begun(); sameRun {
		next.Draining, next.Late = old.Draining, old.Late
	}
	if sameRun && !old.Unconfirmed && (!old.Followed || old.Container == next.Container) || restarted {
		next.Health, next.fresh = old.Health, old.fresh
	} else {
		next.Health, next.fresh = api.Starting, true
	}
	if next.Borrowed {
		next.Boot = d.service.gateway.boot
	}
	d.Instances[id] = next
}

func portOf(in api.Instance) string {
	target, _ := in.Target() // validated before it was stored
	return target.Port()
}

// renew restarts the TTL of a registration that is unchanged, which needs no write.
func (s *service) renew(id string, registration api.Instance) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.instances[id]
	if in == nil || in.unconfirmed || in.unseen || !reflect.DeepEqual(s.record.Instances[id].Instance, registration) {
		return false
	}
	in.renewed = time.Now()
	if in.expired {
		in.expired = false
		s.rebuild()
	}
	in.armExpiry(registration.TTL.Std())
	return true
}

// expire removes an instance whose TTL has run out. It loses its traffic even if the disk fails.
func (s *service) expire(in *instance) {
	s.gateway.writes.Lock()
	defer s.gateway.writes.Unlock()
	s.mu.Lock()
	ttl := s.record.Instances[in.id].TTL.Std()
	due := s.instances[in.id] == in && ttl > 0 && time.Since(in.renewed) >= ttl && s.gateway.store.Locked()
	if due {
		in.expired = true
		s.rebuild()
	}
	if s.instances[in.id] == in && s.gateway.background.Err() == nil {
		in.armExpiry(ttl)
	}
	s.mu.Unlock()
	if due {
		_ = s.gateway.apply(func(c *change) error { // the timer tries again
			delete(c.draft(s.Name).Instances, in.id)
			return nil
		})
	}
}

// DeleteInstance removes an instance, if there is one.
func (g *Gateway) DeleteInstance(name, id string) error {
	return unlessAbsent(g.updateService(name, func(d *draft) error {
		if d.Instances[id].Static {
			return ownedByFile("instance " + id)
		}
		delete(d.Instances, id)
		return nil
	}))
}

// Undrain gives an instance requests again.
func (g *Gateway) Undrain(name, id string) error { return unlessAbsent(g.setDraining(name, id, false)) }

func (g *Gateway) setDraining(name, id string, draining bool) error {
	return g.updateService(name, func(d *draft) error {
		stored, known := d.Instances[id]
		if !known {
			return api.NotFound("service %s has no instance %.60q", name, id)
		}
		stored.Draining = draining
		d.Instances[id] = stored
		return nil
	})
}

// Drain stops new requests to an instance, and waits until the open ones have ended or ctx has.
func (g *Gateway) Drain(ctx context.Context, name, id string) (api.Drained, error) {
	if err := g.setDraining(name, id, true); err != nil {
		return api.Drained{}, err
	}
	s, err := g.find(name)
	if err != nil {
		return api.Drained{}, err
	}
	var drained api.Drained
	for _, t := range s.View().Targets {
		if t.Status.ID != id {
			continue
		}
		for (t.Instance.InFlight.Load() > 0 || g.overlapping.Load()) && ctx.Err() == nil {
			time.Sleep(drainPoll)
		}
		// Some servers will not finish shutting down while a connection is open, however idle.
		t.Upstream.Disconnect()
		if drained.InFlight = t.Instance.InFlight.Load(); g.overlapping.Load() {
			drained.InFlight++ // for whatever the old process has open
		}
	}
	return drained, nil
}
