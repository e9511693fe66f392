// Package guard runs the built-in gates on one release's live traffic and decides whether its
// canary may have any. It does no I/O and starts no goroutine. A Guard is safe for concurrent use.
//
// Every call takes the time. Pass time.Now() untouched: its monotonic reading is what makes a step
// of the wall clock harmless. Refusals are *api.Error.
//
// # What the gateway does
//
// Make one Guard per epoch with [New], and send later PUTs of that epoch to [Guard.Arm]. Comparing
// epochs is the gateway's job.
//
// Call [Guard.Tick] every [TickEvery], and also just before Status or Commit if weights or health
// may have changed since.
//
// Read [Guard.Masked] for each request; it is one atomic load. While it is true the canary gets
// nothing but previews, and the baseline takes its traffic even if its own weight is 0. It turns
// true inside the very hook that saw the deciding failure.
//
// Wait on [Guard.Changed], taking the channel before reading the state. When it closes, store a
// [Guard.Snapshot], wake long polls, and act on [Guard.Status]: for Tripped restore the baseline's
// weights; for FellBack restore the last weights that gave both arms traffic ([Guard.FellBack] has
// that share). Also store a snapshot before acknowledging Arm, Trip, Resume or Commit, and every
// few seconds. After a restart, use [Restore].
//
// # Each request
//
//	ticket := g.Begin(time.Now(), guard.Request{Arm: guard.Canary, Split: guard.Split{Share: 0.1}, Randomised: true})
//	ticket.FirstByte(time.Now()) // the first body byte, or a 101
//	ticket.End(time.Now(), gate.Result{Status: 200})
//
// Before choosing an instance for a sticky client that has come back, ask [Guard.Seat] whether it has been moved.
//
// Every ticket must be ended, once, even after a panic. If the instance cannot be reached, end it
// as failed and Begin the retry with Randomised false. Requests to any third version need no ticket.
// A nil Guard gives a ticket that does nothing, as does the zero Ticket. A success allocates nothing,
// and takes no lock unless its client is sticky.
//
// # Inside
//
// Requests only add to counters: a cohort's for latency, and a route's questions for everything else.
// Each tick bets on what they added. Only a failure is weighed at once.
package guard
