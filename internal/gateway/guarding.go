package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/series"
	"sluice/internal/gateway/traffic"
	"sluice/internal/release"
)

// maxReason bounds the free text in a trip.
const maxReason = 4096

// startWatch drives a guard's clock and acts on its decisions. The caller holds s.mu.
func (s *service) startWatch(gd *guard.Guard) {
	ctx, stop := context.WithCancel(s.gateway.background)
	s.unwatch = stop
	gd.Cover(&s.Routes)
	changed := gd.Changed()
	s.gateway.workers.Go(func() { s.Replay(ctx, gd) })
	s.gateway.workers.Go(func() {
		ticker := time.NewTicker(guard.TickEvery)
		defer ticker.Stop()
		logged := api.Watching
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				if !s.tick(gd) {
					ticker.Stop()
				}
			case <-changed:
				changed = gd.Changed()
				s.refresh()
				s.gateway.storeSoon(s.Name)
				if status := gd.Status(time.Now()); status.State != logged {
					logged = status.State
					logGuard(s.Name, status)
				}
			}
		}
	})
}

// tick reports whether the guard needs any more of them.
func (s *service) tick(gd *guard.Guard) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.View()
	if v.Guard != gd || !v.Watching() {
		return false
	}
	gd.Tick(time.Now(), v.Conditions)
	return true
}

func logGuard(service string, status api.GuardStatus) {
	log := slog.With("service", service, "release", status.Release, "canary", status.Canary)
	if status.Trip != nil {
		log = log.With("gate", status.Trip.Gate, "reason", status.Trip.Reason)
	}
	log.Info("guard is " + string(status.State))
}

// guardOf finds a service's guard. An epoch other than 0 must be the guard's.
func (g *Gateway) guardOf(name string, epoch int64) (*service, *guard.Guard, error) {
	s, err := g.find(name)
	if err != nil {
		return nil, nil, err
	}
	gd := s.View().Guard
	if gd == nil {
		return nil, nil, api.NotFound("service %s has no guard: arm one with PUT %s/services/%[1]s/guard", name, api.Prefix)
	}
	if current := gd.Spec().Epoch; epoch != 0 && epoch != current {
		return nil, nil, api.Conflict(api.CodeStale, "the guard of %s is in epoch %d, not %d", name, current, epoch)
	}
	return s, gd, nil
}

func checkGuard(spec api.Guard) error {
	err := errors.Join(release.CheckName("the baseline's", spec.Baseline), release.CheckName("the canary's", spec.Canary))
	if max(len(spec.Release), len(spec.PreviewSecret)) > api.MaxTextLength {
		err = errors.Join(err, fmt.Errorf("release and previewSecret are each limited to %d bytes", api.MaxTextLength))
	}
	return api.Invalid(err)
}

// Arm starts or updates a service's guard. A release whose guard was lost to damage may not go on, since that
// guard may have been tripped.
func (g *Gateway) Arm(name string, spec api.Guard) (api.GuardStatus, error) {
	_, _, missing := g.guardOf(name, 0)
	status, err := g.arm(name, spec)
	if err != nil || !g.store.Lost || missing == nil || spec.Sequence <= 1 {
		return status, err
	}
	const reason = "damage to a gateway's state may have hidden that this canary was stopped. Start the release again"
	return g.Trip(name, api.Trip{Epoch: spec.Epoch, Outcome: release.Failed, Reason: reason, NoBlock: true})
}

func (g *Gateway) arm(name string, spec api.Guard) (api.GuardStatus, error) {
	if err := checkGuard(spec); err != nil {
		return api.GuardStatus{}, err
	}
	g.writes.Lock()
	defer g.writes.Unlock()
	if s, gd, err := g.guardOf(name, 0); err == nil && gd.Spec().Epoch == spec.Epoch && s.View().Epoch == spec.Epoch {
		return s.command(gd, func() (api.GuardStatus, error) { return gd.Arm(time.Now(), spec) })
	}
	gd, err := guard.New(time.Now(), spec)
	if err != nil {
		return api.GuardStatus{}, err
	}
	err = g.apply(func(c *change) error {
		d, err := c.existing(name)
		if err != nil {
			return err
		}
		return d.replaceGuard(gd, spec)
	})
	return gd.Status(time.Now()), err
}

func (d *draft) replaceGuard(gd *guard.Guard, spec api.Guard) error {
	if err := d.enterEpoch(spec.Epoch); err != nil {
		return err
	}
	// A canary that was never committed must not get traffic back, or keep it unwatched, when its guard goes.
	old := d.catchUp()
	carriedOn := old.Canary == spec.Baseline || old.Canary == spec.Canary && old.State != api.Tripped
	if old.State != api.Committed && !carriedOn && d.weigher().total(old.Canary) > 0 {
		d.weigher().stopCanary(old)
	}
	if baseline := d.service.LiveVersions()[series.Key{Version: spec.Baseline, Variant: traffic.BaselineVariant}]; baseline != nil {
		for outcome, count := range baseline.Outcomes() {
			if count.Load() > 0 {
				gd.BaselineShows(outcome)
			}
		}
	}
	for id, in := range d.Instances {
		in.Late = false
		d.Instances[id] = in
	}
	d.guard, d.Stopped, d.LastSplit = gd, false, nil
	return nil
}

// command runs a call that changes the guard, and undoes it if the result cannot be stored.
// The caller holds the gateway's write lock, which keeps anyone from reading the result meanwhile.
func (s *service) command(gd *guard.Guard, call func() (api.GuardStatus, error)) (api.GuardStatus, error) {
	before := gd.Snapshot(time.Now())
	if status, err := call(); err != nil {
		return status, err
	}
	err := s.store()
	status := gd.Status(time.Now())
	if err == nil || status.State == api.Tripped {
		return status, err
	}
	d := s.draft()
	var unreadable error
	if d.guard, unreadable = guard.Restore(time.Now(), before); unreadable == nil {
		s.install(d)
	}
	return status, errors.Join(err, unreadable)
}

// store writes the service as it stands. The caller holds the gateway's write lock.
func (s *service) store() error {
	return s.gateway.apply(func(c *change) error {
		_, err := c.existing(s.Name)
		return err
	})
}

// Commit ends a guard's watch in the canary's favour.
func (g *Gateway) Commit(name string, epoch int64) (api.GuardStatus, error) {
	return g.command(name, epoch, func(gd *guard.Guard) (api.GuardStatus, error) { return gd.Commit(time.Now()) })
}

// Resume accepts the failures of a guard's gates that only pause.
func (g *Gateway) Resume(name string, epoch int64, gates ...string) (api.GuardStatus, error) {
	return g.command(name, epoch, func(gd *guard.Guard) (api.GuardStatus, error) { return gd.Resume(time.Now(), gates...), nil })
}

func (g *Gateway) command(name string, epoch int64, call func(*guard.Guard) (api.GuardStatus, error)) (api.GuardStatus, error) {
	g.writes.Lock()
	defer g.writes.Unlock()
	s, gd, err := g.guardOf(name, epoch)
	if err != nil {
		return api.GuardStatus{}, err
	}
	return s.command(gd, func() (api.GuardStatus, error) { return call(gd) })
}

// Trip stops the canary first and stores that second. It is the one change that a failed write does not undo.
func (g *Gateway) Trip(name string, trip api.Trip) (api.GuardStatus, error) {
	if max(len(trip.Gate), len(trip.Actor)) > api.MaxTextLength || len(trip.Reason) > maxReason {
		return api.GuardStatus{}, api.Invalid(fmt.Errorf("a trip's gate and actor are limited to %d bytes, and its reason to %d", api.MaxTextLength, maxReason))
	}
	// Not waiting for another call's write keeps the disk out of the time that it takes to stop traffic.
	if s, gd, err := g.guardOf(name, trip.Epoch); err == nil {
		_, _ = gd.Trip(time.Now(), trip) // repeated below, where a refusal is reported
		s.refresh()
	}
	status, err := g.command(name, trip.Epoch, func(gd *guard.Guard) (api.GuardStatus, error) { return gd.Trip(time.Now(), trip) })
	if err != nil && status.State == api.Tripped {
		err = fmt.Errorf("the canary has been stopped, but a restart of the gateway would forget that: %w", err)
	}
	return status, err
}

// Renew extends the lease, which is not stored: a restart does not count against it.
func (g *Gateway) Renew(name string, epoch int64) (api.GuardStatus, error) {
	status, _, err := g.report(name, epoch, (*guard.Guard).Renew)
	return status, err
}

// Rehearse lets a release's rehearsal begin.
func (g *Gateway) Rehearse(name string, epoch int64) (api.GuardStatus, error) {
	s, gd, err := g.guardOf(name, epoch)
	if err != nil {
		return api.GuardStatus{}, err
	}
	if !s.View().Spec.Replay.On() {
		return api.GuardStatus{}, api.Conflict(api.CodeNoReplay, "service %s does not have replay on", name)
	}
	gd.RequestRehearsal()
	status, _, err := g.report(name, epoch, (*guard.Guard).Status)
	return status, err
}

// report makes sure that a state is on disk before anyone acts on it, if the disk allows.
func (g *Gateway) report(name string, epoch int64, read func(*guard.Guard, time.Time) api.GuardStatus) (api.GuardStatus, <-chan struct{}, error) {
	g.writes.Lock()
	defer g.writes.Unlock()
	s, gd, err := g.guardOf(name, epoch)
	if err != nil {
		return api.GuardStatus{}, nil, err
	}
	changed := gd.Changed()
	status := read(gd, time.Now())
	if status.Revision > s.storedRevision && s.store() != nil {
		s.refresh()
	}
	return status, changed, nil
}

// AwaitGuard returns the status once its revision passes after, the guard is replaced, or ctx ends.
func (g *Gateway) AwaitGuard(ctx context.Context, name string, after int64) (api.GuardStatus, error) {
	status, changed, err := g.report(name, 0, (*guard.Guard).Status)
	if after < 0 {
		after = status.Revision
	}
	for epoch := status.Epoch; err == nil && status.Revision <= after && status.Epoch == epoch && ctx.Err() == nil; {
		sleep(ctx, time.Second, changed) // a guard that is replaced signals nothing
		status, changed, err = g.report(name, 0, (*guard.Guard).Status)
	}
	return status, err
}
