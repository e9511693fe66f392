package traffic

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/browser"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/header"
	"sluice/internal/gateway/replay"
)

const (
	// The samples of all services share sampleBudget, and one has serviceBudget at most. Both are in bytes.
	sampleBudget  = 8 << 20
	serviceBudget = 4 << 20
	// A response that took longer to begin is a long poll, and a body of unknown length that took longer to end is a stream.
	longestWait, longestBody = 10 * time.Second, 100 * time.Millisecond
)

// overrides are the headers by which some frameworks let a GET stand for another method.
var overrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// rereadable reports whether the owner has said that the request may be sent again.
func (c *call) rereadable() bool {
	r := c.r
	return c.view.Spec.Replay.Allows(r.URL.Path) && (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.ContentLength == 0 &&
		!c.exchange.Upgrades() && !strings.Contains(r.URL.RawQuery, "_method=") &&
		!slices.ContainsFunc(overrides, func(name string) bool { return r.Header[name] != nil })
}

// noteForReplay is told of each attempt that ends. It leaves on the call whether the last was a model for a replay.
func (c *call) noteForReplay(resp *http.Response, err error, now time.Time) {
	c.model = false
	switch {
	case c.failed:
		c.canaryFailed = c.canaryFailed || c.target.Canary()
	case err != nil || resp == nil || c.target.Canary() || c.wishes.file:
	// A session that only the control knows would fail on the canary alone.
	case c.target.Arm == guard.Control && !c.canaryFailed:
	case resp.StatusCode/100 != 2 && resp.StatusCode != http.StatusNotModified, resp.StatusCode == http.StatusPartialContent:
	case c.route != nil && !c.canaryFailed && !c.service.Sample.Wants(c.route, now):
	case c.answered.Sub(c.sent) > longestWait, resp.ContentLength < 0 && now.Sub(c.answered) > longestBody:
	default:
		appsCookie := func(value string) bool { return !strings.HasPrefix(value, c.view.cookieName+"=") }
		c.model = c.rereadable() && !replay.IsStream(header.First(resp.Header, "Content-Type")) &&
			!slices.ContainsFunc(resp.Header["Set-Cookie"], appsCookie)
	}
}

// keepForReplay adds a finished request to the sample and, if the canary failed it, has it put on trial.
func (c *call) keepForReplay() {
	on := c.route
	if on == nil {
		on = c.service.Routes.Match(c.routeRequest()) // a route counts here from its first request
	}
	if on == nil {
		return
	}
	r := &replay.Request{
		Recording: c.exchange.Record(), Route: on.Name, Pin: strings.Clone(c.wishes.pin), At: c.began, Took: c.answered.Sub(c.sent),
		Hashed: filepath.Ext(c.r.URL.Path) != "" && browser.Hashed(c.r.URL.Path),
	}
	if c.target.Arm != guard.Control {
		c.service.Sample.Add(on, r, c.router.sampleShare())
	}
	if c.canaryFailed && r.Size() <= replay.MaxRequest {
		select {
		case c.service.suspects <- r:
		default: // enough are waiting
		}
	}
}

func (r *Router) sampleShare() int {
	return min(serviceBudget, sampleBudget/max(1, int(r.replaying.Load())))
}

// TidySamples drops the requests that are too old, or no longer allowed, and shares the memory out anew. Unless it
// is to be thorough, it does so only when a service has turned replay on or off.
func (r *Router) TidySamples(now time.Time, all []*Service, thorough bool) {
	var replaying int64
	for _, s := range all {
		if s.View().Spec.Replay.On() {
			replaying++
		}
	}
	if r.replaying.Swap(replaying) == replaying && !thorough {
		return
	}
	for _, s := range all {
		allowed := s.View().Spec.Replay
		unwanted := func(kept *replay.Request) bool {
			return now.Sub(kept.At) > replay.MaxAge || !allowed.Allows(kept.Path())
		}
		s.Sample.Forget(unwanted, r.sampleShare())
		s.Sent.Forget(unwanted)
	}
}
