package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/proxy"
)

const (
	defaultHealthInterval  = 2 * time.Second
	defaultHealthTimeout   = 3 * time.Second
	defaultConnectTimeout  = 3 * time.Second
	defaultResponseTimeout = 5 * time.Minute

	// An instance that is starting or failing is checked more often than a healthy one.
	startingInterval = 50 * time.Millisecond
	failingInterval  = 250 * time.Millisecond
	// longStart is when a starting instance is no longer expected at any moment.
	longStart = 5 * time.Minute
	// failuresToUnhealthy is how many checks must fail in a row. Until then the instance is degraded.
	failuresToUnhealthy = 3
)

// instance is one registration for as long as it lasts.
type instance struct {
	id       string
	url      *url.URL
	inFlight atomic.Int64
	series   instanceSeries

	// checked closes after the first health check, and recheck asks for one now.
	checked chan struct{}
	recheck chan struct{}
	stop    context.CancelFunc
	expiry  *time.Timer

	// The service's lock covers the rest.
	upstream    *proxy.Upstream
	options     proxy.Options
	health      api.Health
	detail      string
	failures    int
	ping        time.Duration
	unconfirmed bool
	renewed     time.Time
	expired     bool
}

// startInstance is called with the service's lock held, so the checks begin once it is in the view.
func (s *service) startInstance(id string, stored instanceRecord) *instance {
	in := &instance{id: id, health: stored.Health, renewed: time.Now(), checked: make(chan struct{}), recheck: make(chan struct{}, 1)}
	in.url, _ = stored.Target() // validated before it was stored
	if stored.Unconfirmed || stored.Borrowed && stored.Boot != s.gateway.boot {
		in.health, in.unconfirmed, in.detail = api.Unhealthy, true, "its address may have changed hands, so it must be registered again"
	}
	in.expiry = time.AfterFunc(time.Hour, func() { s.expire(in) })
	in.armExpiry(stored.TTL.Std())
	ctx, stop := context.WithCancel(s.gateway.background)
	in.stop = stop
	s.gateway.workers.Go(func() { s.checkLoop(ctx, in) })
	return in
}

func (in *instance) armExpiry(ttl time.Duration) {
	if ttl == 0 {
		in.expiry.Stop()
	} else if left := ttl - time.Since(in.renewed); left > 0 {
		in.expiry.Reset(left)
	} else {
		in.expiry.Reset(ttl)
	}
}

// connectWith gives the instance connections that follow the service's settings.
func (in *instance) connectWith(options proxy.Options) {
	if in.upstream != nil && in.options == options {
		return
	}
	if in.upstream != nil {
		in.upstream.Close()
	}
	in.upstream, in.options = proxy.NewUpstream(in.url, options), options
}

func (s *service) checkLoop(ctx context.Context, in *instance) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		in.expiry.Stop()
		in.upstream.Close()
	}()
	checked := sync.OnceFunc(func() { close(in.checked) })
	for began := time.Now(); ctx.Err() == nil; {
		pause := s.check(ctx, in, time.Since(began))
		checked()
		// Failing requests may bring the next check forward, but not turn checks into a flood.
		sleep(ctx, min(pause, startingInterval), nil)
		sleep(ctx, pause-startingInterval, in.recheck)
	}
}

func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// check probes an instance once, and returns how long to wait until the next time.
func (s *service) check(ctx context.Context, in *instance, age time.Duration) time.Duration {
	s.mu.Lock()
	spec, upstream, skip := s.record.Spec, in.upstream, in.unconfirmed
	s.mu.Unlock()
	interval := spec.HealthInterval.Or(defaultHealthInterval)
	if skip {
		return interval
	}

	probe, cancel := context.WithTimeout(ctx, spec.HealthTimeout.Or(defaultHealthTimeout))
	defer cancel()
	began := time.Now()
	status, err := upstream.Probe(probe, checkHost(spec), spec.HealthPath)
	if ctx.Err() != nil {
		return interval
	}
	if err == nil && status >= http.StatusBadRequest {
		err = fmt.Errorf("GET %s answered %d", spec.HealthPath, status)
	}

	switch health := s.observe(in, err, status == http.StatusTooManyRequests, time.Since(began)); {
	case health == api.Starting && age < longStart:
		return min(interval, startingInterval)
	case health != api.Healthy && status != http.StatusTooManyRequests:
		return min(interval, failingInterval)
	default:
		return interval - rand.N(interval/5) //nolint:gosec // spreads the checks of many instances
	}
}

// checkHost is the Host of a health check, for apps that refuse names they do not know.
func checkHost(spec api.Service) string {
	for _, host := range spec.Hosts {
		if !strings.HasPrefix(host, "*") {
			return host
		}
	}
	return ""
}

// refused reports whether nothing listens at an instance's address, as opposed to a fault on our side or a slow peer.
func refused(err error) bool {
	return errors.Is(err, proxy.ErrUnreachable) && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EHOSTUNREACH))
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
			in.unconfirmed = stored.Borrowed && (refused(failure) || errors.Is(failure, proxy.ErrUnreachable) && errors.Is(failure, context.DeadlineExceeded))
		}
	}

	changed := in.health != was || in.unconfirmed
	if changed && !stored.Draining {
		slog.Info("instance is "+string(in.health), "service", s.name, "instance", in.id, "version", stored.Version, "detail", detail)
	}
	if changed {
		s.gateway.storeSoon(s.name)
	}
	if changed || detail != in.detail || s.record.Spec.PingTolerance > 0 {
		in.detail = detail
		s.rebuild()
	}
	return in.health
}

func smooth(average, sample time.Duration) time.Duration {
	if average == 0 {
		return sample
	}
	return average + (sample-average)/4
}
