package traffic

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/series"
)

const (
	variantHeader = "X-Sluice-Variant"
	outcomeHeader = "X-Sluice-Outcome"

	// maxAttempts bounds the instances that one request is offered to. Repeats of a request that
	// an instance took and dropped are bounded more tightly, since the request may be the cause.
	maxAttempts = 8
	maxRepeats  = 1

	// statusClientGone is logged, as nginx does, for a client that left before its response.
	statusClientGone = 499
)

var calls = sync.Pool{New: func() any { return new(call) }}

// call is one client request, over all its attempts.
type call struct {
	w        http.ResponseWriter
	r        *http.Request
	router   *Router
	service  *Service
	exchange proxy.Exchange
	wishes   wishes
	began    time.Time
	tried    []*series.Instance
	// status is what the client got, and failed whether that counts as an error.
	status int
	failed bool
	cause  error

	// succeeded is set if an instance gave a good answer below 400.
	succeeded bool
	// model is set if the request and its answer are fit to be replayed, and canaryFailed if a canary failed it first.
	model, canaryFailed bool
	// route is nil if the request fits none that is known.
	route *route.Route
	// cookie is set if the response is to carry one, and uncached if the browser must not keep it.
	cookie   string
	uncached bool

	view *View
	attempt
}

func (c *call) serve(listener string) {
	if c.r.Method == http.MethodConnect {
		c.reject(http.StatusMethodNotAllowed, "this is not a forward proxy")
		return
	}
	var found bool
	if c.service, found = c.router.Directory.Find(listener, c.r.Host, c.r.URL.Path); !found {
		c.router.Unrouted.Add(1)
		c.reject(http.StatusNotFound, "no service has this host and path")
		return
	}
	c.wishes = c.service.View().wishes(c.r)
	if c.cause = c.exchange.Open(c.w, c.r, c.router.Front.Load()); c.cause != nil {
		c.refuse(http.StatusBadRequest, "the request is malformed or did not arrive whole")
		return
	}
	if c.exchange.Loops(c.service.Name) {
		c.refuse(http.StatusLoopDetected, "this request has come back to the gateway: its instance must be the app, not a proxy to here")
		return
	}
	c.service.noteHost(c.r.Host)
	c.awaitRestart()

	c.route = c.service.Routes.Find(c.routeRequest())
	first := c.acquire(func(v *View) choice { return v.choose(c.wishes) })
	switch {
	case first.target != nil:
		c.forward(first)
	case c.view.table().Pool("").Empty():
		c.service.Traffic.NoInstance.Add(1)
		c.refuse(http.StatusServiceUnavailable, "no instance of this service can take the request")
	default:
		c.service.Traffic.NoVersion.Add(1)
		c.refuse(http.StatusNotFound, "this service has no such version")
	}
}

// acquire chooses an instance and counts the request as open on it. Looking at the view again
// afterwards means that a drain either sees this request or is seen by it.
func (c *call) acquire(choose func(*View) choice) choice {
	for {
		c.view = c.service.View()
		chosen := choose(c.view)
		if chosen.target == nil {
			return chosen
		}
		chosen.target.Instance.InFlight.Add(1)
		if c.service.View() == c.view {
			return chosen
		}
		chosen.target.Instance.InFlight.Add(-1)
	}
}

func (c *call) forward(chosen choice) {
	c.cookie = chosen.cookie
	for repeats := 0; ; {
		c.begin(chosen)
		resp, err := c.exchange.Send(c.target.Upstream) //nolint:bodyclose // relaying closes it
		shield := c.shields(chosen, resp, err)
		if err == nil && !shield {
			if !c.mayBorrow(chosen, resp) || !c.borrow(chosen, resp) {
				c.relay(chosen, resp)
			}
			return
		}

		retry := shield || c.exchange.CanRetry(err)
		if errors.Is(err, proxy.ErrUnreachable) {
			c.target.Unreachable(err)
		} else if repeats++; repeats > maxRepeats && !shield {
			retry = false
		}
		c.tried = append(c.tried, c.target.Instance)
		chosen = choice{}
		if retry && len(c.tried) < maxAttempts {
			chosen = c.acquire(func(v *View) choice { return v.chooseAgain(c.wishes, c.tried, !shield) })
		}
		if chosen.target == nil && err == nil {
			c.relay(chosen, resp) // with no baseline to shield it, the canary's answer is the best there is
			return
		}
		c.end(resp, err)
		if resp != nil {
			_ = resp.Body.Close()
		}
		if chosen.target == nil && retry && errors.Is(err, proxy.ErrUnreachable) && len(c.tried) < maxAttempts && c.awaitRestart() {
			chosen = c.acquire(func(v *View) choice { return v.chooseAgain(c.wishes, nil, true) })
		}
		if chosen.target == nil {
			c.giveUp(err)
			return
		}
	}
}

// shields reports whether the baseline should answer in place of a canary that has failed.
func (c *call) shields(chosen choice, resp *http.Response, err error) bool {
	if !c.target.Canary() || !chosen.Randomised || !c.view.Spec.Shield && !c.rereadable() ||
		c.r.Method != http.MethodGet && c.r.Method != http.MethodHead || !c.exchange.Repeatable() {
		return false
	}
	if err != nil {
		return errors.Is(err, proxy.ErrTimeout) // other failures are retried anyway
	}
	return c.view.Gates.Fails(gate.Result{Status: resp.StatusCode, Outcome: outcomeOf(resp)})
}

// prepare makes the gateway's own changes to a response's header.
func (c *call) prepare(resp *http.Response) {
	if c.uncached {
		resp.Header["Cache-Control"] = []string{"no-store"}
	}
	c.setCookie(resp)
}

func (c *call) relay(chosen choice, resp *http.Response) {
	if c.target.Server != nil {
		resp.Header["Server"] = c.target.Server
	}
	c.status = resp.StatusCode
	relayed := c.keepFile(chosen, resp)
	if relayed == nil {
		relayed = c.searchPage(resp)
	}
	c.prepare(resp)
	if c.cause = c.exchange.Relay(resp, c); relayed != nil {
		relayed(c.cause)
	}
	c.end(resp, c.cause)
	if c.cause != nil {
		panic(http.ErrAbortHandler)
	}
}

func (c *call) giveUp(err error) {
	switch c.cause = err; {
	case errors.Is(err, proxy.ErrClient):
		c.refuse(http.StatusBadRequest, "the request did not arrive whole")
		c.status = statusClientGone
	case errors.Is(err, proxy.ErrOverloaded):
		c.status = http.StatusServiceUnavailable
		c.router.shed(c.w)
	case errors.Is(err, proxy.ErrTimeout):
		c.refuse(http.StatusGatewayTimeout, "the service did not answer in time")
	default:
		c.refuse(http.StatusBadGateway, "the service could not be reached, or broke off")
	}
}

func (c *call) refuse(status int, message string) {
	c.status, c.failed = status, status >= http.StatusInternalServerError
	if c.target != nil && c.target.Server != nil {
		c.w.Header()["Server"] = c.target.Server
	}
	c.exchange.Refuse(status, message)
}

// reject answers a request that belongs to no service.
func (c *call) reject(status int, message string) {
	c.status = status
	http.Error(c.w, message, status)
}

func (c *call) finish() {
	if c.open {
		c.end(nil, proxy.ErrClient) // after a panic, which is not the instance's fault
	}
	if c.service != nil {
		c.service.Traffic.Count(c.failed)
		c.learnRoute()
	}
	if c.model {
		c.keepForReplay()
	}
	c.exchange.Close()
	c.router.AccessLog.write(c)
	*c = call{}
	calls.Put(c)
}
