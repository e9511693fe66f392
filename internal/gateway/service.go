package gateway

import (
	"context"
	"sync"

	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/traffic"
)

// service is a record in force: the record, and what the gateway has learnt since it was stored.
type service struct {
	*traffic.Service
	gateway *Gateway

	// The gateway's write lock covers these two.
	addresses      []routing.Address
	storedRevision int64

	// mu is never held across a write to disk, so that a slow disk cannot delay a health change.
	mu        sync.Mutex
	record    record
	habits    checkHabits
	instances map[string]*instance
	guard     *guard.Guard
	unwatch   context.CancelFunc
}

func newService(g *Gateway, name string) *service {
	return &service{Service: g.Router.NewService(name), gateway: g, instances: map[string]*instance{}, unwatch: func() {}}
}

func (s *service) weigher(r *record) weigher {
	return weigher{r, s.gateway.settings.Load().overrides[s.Name]}
}

func (s *service) draft() *draft {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &draft{record: s.record.clone(), service: s, guard: s.guard}
	d.Checks = s.habits
	for id, in := range s.instances {
		stored := d.Instances[id]
		stored.Health, stored.Unconfirmed, stored.fresh = in.health, in.unconfirmed, false
		d.Instances[id] = stored
	}
	return d
}

func (s *service) install(d *draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.View() == nil {
		s.Routes.Restore(d.Routes)
	}
	s.record, s.storedRevision = d.record, d.revision
	if s.View() == nil {
		s.habits = d.Checks
	}
	for id, in := range s.instances {
		if stored, kept := d.Instances[id]; !kept || stored.fresh {
			in.stop()
			delete(s.instances, id)
		}
	}
	for id, stored := range d.Instances {
		if s.instances[id] == nil {
			s.instances[id] = s.startInstance(id, stored)
		}
		s.instances[id].follow(stored, &s.gateway.host)
	}
	if d.guard != s.guard {
		s.unwatch()
		if s.guard = d.guard; d.guard != nil {
			s.startWatch(d.guard)
		}
	}
	s.rebuild()
	s.noteRestarts()
}

func (s *service) refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rebuild()
}
