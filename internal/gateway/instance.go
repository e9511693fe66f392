package gateway

import (
	"context"
	"net/url"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/locate"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/series"
)

const (
	defaultConnectTimeout  = 3 * time.Second
	defaultResponseTimeout = 5 * time.Minute
)

// instance is one registration for as long as it lasts.
type instance struct {
	series.Instance
	id     string
	url    *url.URL
	budget *proxy.Budget

	// checked closes after the first health check, and recheck asks for one now.
	checked chan struct{}
	recheck chan struct{}
	stop    context.CancelFunc
	expiry  *time.Timer

	// The service's lock covers the rest.
	upstream *proxy.Upstream
	options  proxy.Options
	health   api.Health
	detail   string
	failures int
	// stalled is set while the instance is unhealthy only because its checks get no answer in time.
	stalled     bool
	redirect    string
	ping        time.Duration
	unconfirmed bool
	// container is set while the instance is followed. Unseen means that this process has looked and never found it.
	container *locate.Container
	unseen    bool
	// away is set from when it stops listening, or is registered, until it passes a check. DownSince is when that began.
	away      bool
	downSince time.Time
	renewed   time.Time
	expired   bool
}

// startInstance is called with the service's lock held, so the checks begin once it is in the view.
func (s *service) startInstance(id string, stored instanceRecord) *instance {
	in := &instance{id: id, health: stored.Health, renewed: time.Now(), checked: make(chan struct{}), recheck: make(chan struct{}, 1)}
	in.budget = &s.gateway.budget
	in.url, _ = stored.Target() // validated before it was stored
	if stored.Unconfirmed || stored.Borrowed && !stored.Followed && stored.Boot != s.gateway.boot {
		in.health, in.unconfirmed, in.detail = api.Unhealthy, true, "its address may have changed hands, so it must be registered again"
	}
	in.away, in.downSince = stored.Health == api.Starting || stored.Health == api.Unhealthy, time.Now()
	in.expiry = time.AfterFunc(time.Hour, func() { s.expire(in) })
	in.armExpiry(stored.TTL.Std())
	ctx, stop := context.WithCancel(s.gateway.background)
	in.stop = stop
	s.gateway.workers.Go(func() { s.checkLoop(ctx, in) })
	return in
}

// follow starts or stops looking to the instance's container for its address.
func (in *instance) follow(stored instanceRecord, host *locate.Host) {
	if stored.Followed && in.container == nil {
		in.container = host.Container(stored.Container.ID, stored.Container.Subnet)
	} else if !stored.Followed && in.container != nil {
		in.container.Close()
		in.container, in.unseen = nil, false
	}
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
	options.Budget = in.budget
	if in.container != nil {
		options.Locator = in.container
	}
	if in.upstream != nil && in.options == options {
		return
	}
	if in.upstream != nil {
		in.upstream.Close()
	}
	in.upstream, in.options = proxy.NewUpstream(in.url, options), options
}
