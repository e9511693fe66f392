package traffic

import (
	"errors"
	"net/http"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/header"
	"sluice/internal/gateway/proxy"
)

// attempt is one offer of a request to an instance.
type attempt struct {
	target         *Target
	ticket         guard.Ticket
	sent, answered time.Time
	// open is set until the attempt has been accounted for.
	open bool
	// empty is set if the response had no body, and excused if another version supplied a file in its place.
	empty, excused bool
}

// begin starts the accounting for an attempt: its series, and its ticket with the guard.
func (c *call) begin(chosen choice) {
	t := chosen.target
	c.attempt = attempt{target: t, open: true, sent: c.began}
	if c.r.ContentLength != 0 || len(c.tried) > 0 || !chosen.Randomised {
		c.sent = time.Now()
	}
	t.Instance.Requests.Add(1)
	c.exchange.Set(variantHeader, t.Variant())
	chosen.Arm, chosen.Route = t.Arm, c.route
	if t.Judged {
		c.ticket = c.view.Guard.Begin(c.sent, chosen.Request)
	}
}

// FirstByte implements proxy.Observer.
func (c *call) FirstByte(empty bool) {
	c.answered, c.empty = time.Now(), empty
	c.ticket.FirstByte(c.answered)
}

// end accounts for the current attempt. Resp is nil if the instance sent none.
func (c *call) end(resp *http.Response, err error) {
	now, t := time.Now(), c.target
	// The gateway's own trouble says as little about an instance as a client that left.
	result := gate.Result{Excused: c.excused, ClientGone: errors.Is(err, proxy.ErrClient) || errors.Is(err, proxy.ErrOverloaded)}
	result.Failed = err != nil && !result.ClientGone
	if resp != nil {
		result.Status, result.Outcome = resp.StatusCode, outcomeOf(resp)
		result.ContentType, result.Empty = header.First(resp.Header, "Content-Type"), c.empty
		t.Version.Responded(result.Status, result.Outcome)
		if c.exchange.GRPC() && err == nil {
			judgeGRPC(resp, &result)
		}
	}
	c.failed = c.view.Gates.Fails(result)
	c.succeeded = !c.failed && resp != nil && result.Status < http.StatusBadRequest
	if c.failed {
		t.Version.Errors.Add(1)
	}
	c.ticket.End(now, result)
	if c.view.Spec.Replay.On() {
		c.noteForReplay(resp, err, now)
	}
	if result.Status == http.StatusSwitchingProtocols {
		now = c.answered // how long a tunnel lasts is not latency
	}
	t.Instance.Observe(now.Sub(c.sent))
	t.Instance.InFlight.Add(-1)
	c.open = false
}

// outcomeOf prefers the trailer, which the app wrote knowing more.
func outcomeOf(resp *http.Response) string { return lastWord(resp, outcomeHeader) }

func lastWord(resp *http.Response, name string) string {
	if value := header.First(resp.Trailer, name); value != "" {
		return value
	}
	return header.First(resp.Header, name)
}

// judgeGRPC maps a call's status onto the gates' terms, since HTTP says 200 whatever happened.
func judgeGRPC(resp *http.Response, result *gate.Result) {
	if resp.StatusCode != http.StatusOK {
		return
	}
	switch lastWord(resp, "Grpc-Status") {
	case "0":
	case "", "2", "4", "12", "13", "14", "15": // none, unknown, deadline, unimplemented, internal, unavailable, data loss
		result.Failed = true
	default:
		result.Status = http.StatusBadRequest
	}
}
