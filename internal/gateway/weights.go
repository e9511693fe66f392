package gateway

import (
	"errors"
	"fmt"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/routing"
	"sluice/internal/release"
)

func keyOf(w api.Weight) routing.Key { return routing.Key{Version: w.Version, Instance: w.InstanceID} }

func (g *Gateway) checkWeights(weights []api.Weight) error {
	if len(weights) > maxOverrides {
		return api.Invalid(fmt.Errorf("one call may hold %d weights, not %d", maxOverrides, len(weights)))
	}
	for _, w := range weights {
		err := errors.Join(release.CheckName("service", w.Service), release.CheckName("version", w.Version),
			api.CheckWeight(w.Weight, g.settings.Load().MaxWeight))
		if w.InstanceID != "" {
			err = errors.Join(err, api.CheckInstanceID(w.InstanceID))
		}
		if w.Epoch < 0 || w.Sequence < 0 {
			err = errors.Join(err, errors.New("epoch and sequence cannot be negative"))
		}
		if err != nil {
			return api.Invalid(err)
		}
	}
	return nil
}

// SetWeights overrides some weights, all or none.
func (g *Gateway) SetWeights(weights []api.Weight) error {
	if err := g.checkWeights(weights); err != nil {
		return err
	}
	return g.update(func(c *change) error {
		written := map[*draft][]api.Weight{}
		for _, w := range weights {
			d, err := c.existing(w.Service)
			if err != nil {
				return err
			}
			written[d] = append(written[d], w)
		}
		for d, weights := range written {
			if err := d.setWeights(weights); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *draft) setWeights(weights []api.Weight) error {
	status := d.catchUp()
	tripped, name := status.State == api.Tripped, d.service.Name
	for _, w := range weights {
		stopsCanary := tripped && w.Version == status.Canary && w.Weight == 0
		if err := d.order(w, !stopsCanary); err != nil {
			return err
		}
		if tripped && w.Version == status.Canary && w.Weight > 0 {
			return api.Conflict(api.CodeTripped, "%s %s was stopped in epoch %d and can have no weight until a guard is armed with a higher one", name, w.Version, status.Epoch)
		}
		d.Overrides[keyOf(w)] = w.Weight
	}
	if len(d.Overrides) > maxOverrides {
		return api.Invalid(fmt.Errorf("service %s would have more than %d overrides: delete those it no longer needs", name, maxOverrides))
	}

	// Neither a trip nor a fall-back may be undone by a late call that takes the baseline's traffic away.
	for _, w := range weights {
		if w.Version != status.Baseline || w.Weight > 0 || d.weigher().total(status.Baseline) > 0 {
			continue
		}
		if tripped && (w.Epoch != 0 || !d.servesBesides(status.Canary)) {
			return api.Conflict(api.CodeTripped, "%s %s was stopped, so its baseline %s must keep its weight", name, status.Canary, w.Version)
		} else if status.FellBack && !tripped && status.State != api.Committed {
			return api.Conflict(api.CodeSuspended, "%s %s failed most requests at 100%%: arm the guard with a higher sequence to try again", name, status.Canary)
		}
	}
	return nil
}

// catchUp applies what the guard has decided since the last write, and returns its status, if any.
func (d *draft) catchUp() (status api.GuardStatus) {
	if d.guard != nil {
		status = d.guard.Status(time.Now())
		d.weigher().follow(status)
	}
	return status
}

func (d *draft) servesBesides(version string) bool {
	for id, in := range d.Instances {
		if weight, _ := d.weigher().weigh(id); in.Version != version && !in.Draining && weight > 0 {
			return true
		}
	}
	return false
}

// order refuses a release's write that a later one has overtaken. An operator's has no epoch, and always passes.
func (d *draft) order(w api.Weight, sequenced bool) error {
	if w.Epoch == 0 {
		return nil
	}
	if err := d.enterEpoch(w.Epoch); err != nil {
		return err
	}
	if sequenced && w.Sequence < d.Sequence {
		return api.Conflict(api.CodeStale, "the weights of %s are at sequence %d, past %d", d.service.Name, d.Sequence, w.Sequence)
	}
	d.Sequence = max(d.Sequence, w.Sequence)
	return nil
}

func (d *draft) enterEpoch(epoch int64) error {
	if epoch < d.Epoch {
		return api.Conflict(api.CodeStale, "service %s is in epoch %d, past %d: a newer release has taken over", d.service.Name, d.Epoch, epoch)
	}
	if epoch > d.Epoch {
		d.Epoch, d.Sequence = epoch, 0
	}
	return nil
}

// DeleteWeights removes some overrides.
func (g *Gateway) DeleteWeights(weights []api.Weight) error {
	if err := g.checkWeights(weights); err != nil {
		return err
	}
	return g.update(func(c *change) error {
		for _, w := range weights {
			d, err := c.existing(w.Service)
			if err != nil {
				continue // nothing to delete
			}
			d.catchUp()
			if err := d.order(w, w.Sequence != 0); err != nil {
				return err
			}
			delete(d.Overrides, keyOf(w))
		}
		return nil
	})
}
