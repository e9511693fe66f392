package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/replay"
	"sluice/internal/gateway/route"
	"sluice/internal/routing"
)

// service is a record in force: the record, and what the gateway has learnt since it was stored.
type service struct {
	name    string
	gateway *Gateway
	// view is all that a request reads.
	view    atomic.Pointer[view]
	traffic serviceTraffic
	// sample outlasts releases, and suspects passes on the reads that a canary has failed.
	sample   replay.Sample
	sent     replay.Sent
	suspects chan *replay.Request
	// lastDown is nil unless a container is expected back.
	lastDown atomic.Pointer[time.Time]
	routes   route.Table
	// searchedAt is when one of the canary's pages was last searched for missing files, in Unix nanoseconds.
	searchedAt atomic.Int64
	// askedHost is a recent request's Host. It is kept only while wantsHost says that the app refuses the checks' own.
	wantsHost atomic.Bool
	askedHost atomic.Pointer[string]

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
	arms      map[armKey]*armSeries
}

func newService(g *Gateway, name string) *service {
	s := &service{name: name, gateway: g, instances: map[string]*instance{}, arms: map[armKey]*armSeries{}, unwatch: func() {}}
	s.suspects = make(chan *replay.Request, 8)
	s.traffic.sample(time.Now())
	return s
}

func (s *service) weigher(r *record) weigher {
	return weigher{r, s.gateway.settings.Load().overrides[s.name]}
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
	if s.view.Load() == nil {
		s.routes.Restore(d.Routes)
	}
	s.record, s.storedRevision = d.record, d.revision
	if s.view.Load() == nil {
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

func (s *service) status() api.ServiceStatus {
	v, settings := s.view.Load(), s.gateway.settings.Load()
	status := api.ServiceStatus{
		Service: v.spec, Name: s.name, Epoch: v.epoch, Instances: []api.InstanceStatus{},
		Region: settings.Region, Neighbours: settings.Neighbours,
	}
	status.Answered = s.answered()
	status.Rate, status.ErrorRate = s.traffic.recent(time.Now())
	status.Sampled, _ = s.sample.Size()
	for _, t := range v.targets {
		in := t.status
		in.InFlight, in.Requests = t.instance.inFlight.Load(), t.instance.series.requests.Load()+t.instance.replays.Load()
		status.Instances = append(status.Instances, in)
	}
	return status
}
