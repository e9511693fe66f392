package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/traffic"
)

// change is a set of edited copies that are stored together, and only then put in force.
type change struct {
	gateway *Gateway
	drafts  map[string]*draft
}

// draft is one service's part of a change.
type draft struct {
	record
	service *service
	guard   *guard.Guard
	deleted bool
	// revision is that of the guard's snapshot.
	revision int64
}

// update runs one change. If edit or the write fails, nothing has changed.
func (g *Gateway) update(edit func(*change) error) error {
	g.writes.Lock()
	defer g.writes.Unlock()
	return g.apply(edit)
}

// updateService is update for one service that must exist.
func (g *Gateway) updateService(name string, edit func(*draft) error) error {
	return g.update(func(c *change) error {
		d, err := c.existing(name)
		if err != nil {
			return err
		}
		return edit(d)
	})
}

// apply is update for a caller that holds g.writes.
func (g *Gateway) apply(edit func(*change) error) error {
	c := &change{g, map[string]*draft{}}
	if err := edit(c); err != nil {
		return err
	}
	if err := c.checkAddresses(); err != nil {
		return err
	}
	records := map[string][]byte{}
	for name, d := range c.drafts {
		var err error
		if records[name], err = d.encode(); err != nil {
			return err
		}
	}
	if err := g.store.Write(records); err != nil {
		return &api.Error{Status: http.StatusServiceUnavailable, Message: fmt.Sprintf("cannot write %s: %v", g.store.Path, err)}
	}
	// Deletions go last, so that an address which passes to another service is never without one.
	for _, deleted := range []bool{false, true} {
		for _, d := range c.drafts {
			if d.deleted == deleted {
				g.install(d)
			}
		}
	}
	return nil
}

func (c *change) existing(name string) (*draft, error) {
	if _, err := c.gateway.find(name); err != nil {
		return nil, err
	}
	return c.draft(name), nil
}

// draft returns the copy of a service, which need not exist yet.
func (c *change) draft(name string) *draft {
	if c.drafts[name] == nil {
		s, err := c.gateway.find(name)
		if err != nil {
			s = newService(c.gateway, name)
		}
		c.drafts[name] = s.draft()
	}
	return c.drafts[name]
}

func (c *change) checkAddresses() error {
	var claimed routing.Directory[*traffic.Service]
	for name, d := range c.drafts {
		if d.deleted {
			continue
		}
		addresses := c.gateway.settings.Load().addresses(d.Spec)
		for _, a := range addresses {
			owner, taken := claimed.Owner(a)
			if !taken {
				owner, taken = c.gateway.Router.Directory.Owner(a)
				taken = taken && c.drafts[owner.Name] == nil
			}
			if taken {
				return api.Conflict(api.CodeTaken, "services %s and %s both claim host %s and path %s on listener %s: change the hosts or paths of one",
					name, owner.Name, a.Host, a.Prefix, a.Listener)
			}
		}
		claimed.Move(d.service.Service, nil, addresses)
	}
	return nil
}

func (d *draft) weigher() weigher { return d.service.weigher(&d.record) }

// encode adds the routes and the guard's present state to the record, and returns its JSON, or nil if it is deleted.
func (d *draft) encode() ([]byte, error) {
	if d.deleted {
		return nil, nil
	}
	d.Routes = d.service.Routes.List()
	if d.guard != nil {
		// The snapshot comes last, so that the weights never show a trip that it lacks.
		status := d.catchUp()
		d.Guard, d.revision = new(d.guard.Snapshot(time.Now())), status.Revision
	}
	return json.Marshal(d.record)
}

func (g *Gateway) install(d *draft) {
	s := d.service
	var addresses []routing.Address
	if d.deleted {
		d.record, d.guard = record{}, nil
	} else {
		addresses = g.settings.Load().addresses(d.Spec)
	}
	s.install(d)
	g.Router.Directory.Move(s.Service, s.addresses, addresses)
	s.addresses = addresses

	g.mu.Lock()
	defer g.mu.Unlock()
	g.services[s.Name] = s
	if d.deleted {
		delete(g.services, s.Name)
	}
	g.Router.Services.Store(int64(len(g.services)))
}

// restore puts the stored services in force.
func (g *Gateway) restore() error {
	g.writes.Lock()
	defer g.writes.Unlock()
	for name, stored := range g.store.Records() {
		var r record
		err := json.Unmarshal(stored, &r)
		d := &draft{record: r.clone(), service: newService(g, name)}
		if err == nil {
			d.guard, err = r.check()
		}
		if err != nil {
			return fmt.Errorf("service %s: %w", name, err)
		}
		g.install(d)
	}
	return nil
}
