package gateway

import (
	"errors"
	"net/http"
	"time"

	"sluice/internal/gateway/guard"
	"sluice/internal/proxy"
)

// begin starts the accounting for an attempt: its series, and its ticket with the guard.
func (c *call) begin(chosen choice) {
	t := chosen.target
	c.target, c.open, c.sent, c.answered = t, true, c.began, time.Time{}
	if c.r.ContentLength != 0 || len(c.tried) > 0 {
		c.sent = time.Now()
	}
	t.instance.series.requests.Add(1)
	c.exchange.Set(variantHeader, t.variant)
	if t.variant == canaryVariant {
		chosen.Arm = guard.Canary
	}
	if t.judged {
		c.ticket = c.view.guard.Begin(c.sent, chosen.Request)
	}
}

// FirstByte implements proxy.Observer.
func (c *call) FirstByte() {
	c.answered = time.Now()
	c.ticket.FirstByte(c.answered)
}

// end accounts for the current attempt. Resp is nil if the instance sent none.
func (c *call) end(resp *http.Response, err error) {
	now, t := time.Now(), c.target
	// The gateway's own trouble says as little about an instance as a client that left.
	result := guard.Result{ClientGone: errors.Is(err, proxy.ErrClient) || errors.Is(err, proxy.ErrOverloaded)}
	result.Failed = err != nil && !result.ClientGone
	if resp != nil {
		result.Status, result.Outcome = resp.StatusCode, outcomeOf(resp)
		t.arm.responded(result.Status, result.Outcome)
		if c.exchange.GRPC() && err == nil {
			judgeGRPC(resp, &result)
		}
	}
	c.failed = result.Failed || result.Status >= http.StatusInternalServerError || c.view.gates.Failure(result.Outcome)
	if c.failed {
		t.arm.errors.Add(1)
	}
	c.ticket.End(now, result)
	if result.Status == http.StatusSwitchingProtocols {
		now = c.answered // how long a tunnel lasts is not latency
	}
	t.instance.series.observe(now.Sub(c.sent))
	t.instance.inFlight.Add(-1)
	c.open = false
}

// outcomeOf prefers the trailer, which the app wrote knowing more.
func outcomeOf(resp *http.Response) string { return lastWord(resp, outcomeHeader) }

func lastWord(resp *http.Response, name string) string {
	if value := first(resp.Trailer, name); value != "" {
		return value
	}
	return first(resp.Header, name)
}

// judgeGRPC maps a call's status onto the gates' terms, since HTTP says 200 whatever happened.
func judgeGRPC(resp *http.Response, result *guard.Result) {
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
