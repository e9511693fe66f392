package gateway

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/locate"
	"sluice/internal/gateway/proxy"
)

const (
	defaultHealthInterval = 2 * time.Second
	defaultHealthTimeout  = 3 * time.Second

	// checkSpacing stretches the default interval in a gateway with very many instances, to 200 checks a second.
	checkSpacing = 5 * time.Millisecond
	// An instance that is starting or failing is checked more often than a healthy one.
	startingInterval = 50 * time.Millisecond
	failingInterval  = 250 * time.Millisecond
	// longStart is when a starting instance is no longer expected at any moment.
	longStart = 5 * time.Minute
	// longRestart is when an instance that has stopped listening is no longer expected back at any moment.
	longRestart = time.Minute
	// failuresToUnhealthy is how many checks must fail in a row. Until then the instance is degraded.
	failuresToUnhealthy = 3
)

func (s *service) checkLoop(ctx context.Context, in *instance) {
	s.gateway.instances.Add(1)
	defer func() {
		s.gateway.instances.Add(-1)
		s.mu.Lock()
		defer s.mu.Unlock()
		in.expiry.Stop()
		in.upstream.Close()
		in.follow(instanceRecord{}, nil)
	}()
	checked := sync.OnceFunc(func() { close(in.checked) })
	for began := time.Now(); ctx.Err() == nil; {
		pause := s.check(ctx, in, time.Since(began))
		checked()
		// Failing requests may bring the next check forward, but not turn checks into a flood.
		if sleep(ctx, pause, in.recheck) {
			sleep(ctx, startingInterval, nil)
		}
	}
}

// sleep reports whether wake is what ended it.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-wake:
		return true
	case <-ctx.Done():
	case <-time.After(d):
	}
	return false
}

// check probes an instance once, and returns how long to wait until the next time.
func (s *service) check(ctx context.Context, in *instance, age time.Duration) time.Duration {
	s.mu.Lock()
	spec, upstream, skip, draining := s.record.Spec, in.upstream, in.unconfirmed, s.record.Instances[in.id].Draining
	s.mu.Unlock()
	interval := spec.HealthInterval.Or(max(defaultHealthInterval, time.Duration(s.gateway.instances.Load())*checkSpacing))
	if skip {
		return interval
	}

	probe, cancel := context.WithTimeout(ctx, spec.HealthTimeout.Or(defaultHealthTimeout))
	defer cancel()
	began := time.Now()
	status, err := s.probe(probe, in, upstream, spec)
	if draining {
		upstream.Disconnect() // the check's own connection must not hold up a shutdown
	}
	if ctx.Err() != nil {
		return interval
	}
	if errors.Is(err, proxy.ErrOverloaded) {
		return min(interval, failingInterval) // the instance was never asked
	}

	switch health := s.observe(in, err, status == http.StatusTooManyRequests, time.Since(began)); {
	case health == api.Starting && age < longStart && !refusesHost(status):
		return min(interval, startingInterval)
	case refused(err) && s.downFor(in) < longRestart:
		return min(interval, startingInterval)
	case health != api.Healthy && status != http.StatusTooManyRequests:
		return min(interval, failingInterval)
	case age < interval/2:
		return interval/2 + rand.N(interval/2) // instances that started together part quickly
	default:
		return interval - rand.N(interval/5) // spreads the checks of many instances
	}
}

func (s *service) downFor(in *instance) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(in.downSince)
}

// refused reports whether nothing listens at an instance's address, as opposed to a fault on our side or a slow peer.
func refused(err error) bool {
	lookup, _ := errors.AsType[*net.DNSError](err)
	return errors.Is(err, proxy.ErrUnreachable) && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH) ||
		errors.Is(err, locate.ErrGone) || lookup != nil && lookup.IsNotFound)
}

// unanswered reports whether an attempt to connect timed out, as it does when a container has gone.
func unanswered(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout() && errors.Is(err, proxy.ErrUnreachable)
}

// unreachable takes note of a request that could not connect.
func (s *service) unreachable(in *instance, err error) {
	if refused(err) {
		s.observe(in, err, false, 0)
	}
	select {
	case in.recheck <- struct{}{}:
	default:
	}
}

// observe moves an instance's health on by one result. Busy means that it answered, and asked for less.
func (s *service) observe(in *instance, failure error, busy bool, ping time.Duration) api.Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	if in.unconfirmed || s.instances[in.id] != in {
		return in.health
	}
	stored, was, detail := s.record.Instances[in.id], in.health, ""
	if failure != nil {
		detail = failure.Error()
	}
	switch {
	case failure == nil:
		in.health, in.failures, in.ping = api.Healthy, 0, smooth(in.ping, ping)
	case busy:
		in.health, in.failures = api.Degraded, 0
	case was == api.Starting:
	default:
		in.health = api.Degraded
		if in.failures++; in.failures >= failuresToUnhealthy || was == api.Unhealthy || refused(failure) {
			in.health = api.Unhealthy
			in.unconfirmed = stored.Borrowed && !stored.Followed && (refused(failure) || unanswered(failure))
		}
	}

	if !in.away && in.health == api.Unhealthy && errors.Is(failure, proxy.ErrUnreachable) {
		in.away, in.downSince = true, time.Now()
		s.noteRestarts()
	} else if in.away && failure == nil {
		in.away = false
		defer s.noteRestarts() // after the rebuild, so that a waiting request finds the instance or goes on waiting
	}
	// A gateway that has been moved to where it cannot see containers needs a new registration to learn that.
	unseen := errors.Is(failure, locate.ErrGone) && in.container != nil && !in.container.Seen()
	doubt := in.unconfirmed || unseen && !in.unseen
	stalled := in.health == api.Unhealthy && !in.unconfirmed && (errors.Is(failure, proxy.ErrTimeout) || unanswered(failure))
	changed := in.health != was || in.unconfirmed || unseen != in.unseen || stalled != in.stalled
	in.stalled, in.unseen = stalled, unseen
	if changed && !stored.Draining {
		slog.Info("instance is "+string(in.health), "service", s.Name, "instance", in.id, "version", stored.Version, "detail", detail)
	}
	if changed {
		s.gateway.storeSoon(s.Name)
	}
	if changed || detail != in.detail || s.record.Spec.PingTolerance > 0 {
		in.detail = detail
		s.rebuild()
	}
	if doubt {
		s.gateway.doubts.Add(1)
	}
	return in.health
}

func smooth(average, sample time.Duration) time.Duration {
	if average == 0 {
		return sample
	}
	return average + (sample-average)/4
}

// noteRestarts publishes when the latest of the containers that are expected back stopped serving. The caller holds s.mu.
func (s *service) noteRestarts() {
	var latest *time.Time
	for id, in := range s.instances {
		// Only containers have an incarnation.
		stored := s.record.Instances[id]
		if in.away && stored.Incarnation != "" && !stored.Draining && !s.onTrial(id) && (latest == nil || in.downSince.After(*latest)) {
			latest = new(in.downSince)
		}
	}
	s.LastDown.Store(latest)
}
