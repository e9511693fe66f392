package gateway

import (
	"sluice/internal/auth"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// postRename moves a service's hosts, instances, weights and guard to another name in one change. If that name
// exists already, it stands, and the old one is only deleted.
func (g *Gateway) postRename(r request, body api.Rename) (done, error) {
	if err := release.CheckName("service", body.To); err != nil {
		return done{}, invalid(err)
	}
	if err := r.who.Allow(auth.RouterWrite, body.To); err != nil {
		return done{}, err
	}
	return done{}, g.update(func(c *change) error {
		old, err := c.existing(r.service)
		if err != nil || body.To == r.service {
			return err
		}
		if old.Static {
			return ownedByFile("service " + r.service)
		}
		if _, absent := g.find(body.To); absent != nil {
			renamed := c.draft(body.To)
			renamed.record, renamed.guard = old.clone(), old.guard
		}
		old.deleted = true
		return nil
	})
}
