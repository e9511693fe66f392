package replay

import (
	"slices"
	"time"

	"sluice/internal/gate"
)

const (
	// A rehearsal asks for every route once. It goes on to further requests of each within these limits.
	rehearsalSize = 200
	rehearsalTime = 10 * time.Second
	// Its pairs begin slowestPace apart, or closer if asking for every route would otherwise take longer than routesTime.
	slowestPace, fastestPace = 50 * time.Millisecond, 10 * time.Millisecond
	routesTime               = 20 * time.Second
	// quick is the longest that a request may have taken if it is to be sent to instances that have users, other than in a trial.
	quick = 250 * time.Millisecond
	// doubtEvery paces the replays that are sent only to settle a doubt.
	doubtEvery = 500 * time.Millisecond
)

// Session decides what to replay next in one release: the rehearsal, the trials, and enough besides for a quiet
// service to pass. It does no I/O and reads no clock.
type Session struct {
	Judge
	Sample *Sample
	// Rehearsed is set once the rehearsal and its trials are over.
	Rehearsed bool

	// queue holds the requests that are planned, of which the first few must be sent however long that takes.
	queue []*Request
	must  int
	// routes is how many the rehearsal has to ask for.
	routes int
	// spent is the time that the rehearsal's replays have taken.
	spent   time.Duration
	planned bool
	// stale holds the requests that the old version no longer answers well, as when their credentials have expired.
	stale map[*Request]int
	// compared holds the routes on which both versions have answered.
	compared map[string]bool
	sentAt   time.Time
	retrial  bool
}

// Next returns the request to send now, or nil. Behind says that the step lacks good responses.
func (s *Session) Next(now time.Time, behind bool) *Request {
	r := s.Retrial(now)
	s.retrial = r != nil
	switch {
	case s.retrial:
	case s.Full():
	case !s.Rehearsed:
		r = s.rehearse()
	case behind, s.Doubtful() && now.Sub(s.sentAt) >= doubtEvery:
		r = s.topUp()
	}
	if r != nil {
		s.sentAt = now
	}
	return r
}

// Pace is the least time between the starts of two pairs, while no user reaches either instance.
func (s *Session) Pace() time.Duration {
	if s.Rehearsed || s.routes == 0 {
		return slowestPace
	}
	return min(max(routesTime/time.Duration(s.routes), fastestPace), slowestPace)
}

func (s *Session) rehearse() *Request {
	if !s.planned {
		rounds := s.Sample.Rounds()
		s.planned, s.queue = true, slices.Concat(rounds...)
		if len(rounds) > 0 {
			s.must, s.routes = len(rounds[0]), len(rounds[0])
		}
		s.queue = s.queue[:min(len(s.queue), max(s.must, rehearsalSize))]
	}
	if s.must <= 0 && s.spent >= rehearsalTime && s.scattered < doubtAt {
		// A route is still owed its turn if its requests so far had expired.
		s.queue = slices.DeleteFunc(s.queue, func(r *Request) bool { return s.compared[r.Route] })
	}
	s.must--
	if len(s.queue) > 0 || s.Open() {
		return s.pop()
	}
	// If failures have been adding up, the rehearsal goes on until they are proved or fade.
	if s.scattered >= doubtAt {
		if r := s.topUp(); r != nil {
			return r
		}
	}
	s.Rehearsed = true
	return nil
}

func (s *Session) topUp() *Request {
	if len(s.queue) == 0 {
		all := slices.Concat(s.Sample.Rounds()...)
		stale := map[*Request]int{}
		for _, r := range all {
			stale[r] = s.stale[r]
		}
		s.stale = stale // which forgets those that have left the sample
		s.queue = slices.DeleteFunc(all, func(r *Request) bool { return stale[r] >= fluke })
		if fast := slices.DeleteFunc(slices.Clone(s.queue), func(r *Request) bool { return r.Took > quick }); len(fast) > 0 {
			s.queue = fast
		}
	}
	return s.pop()
}

func (s *Session) pop() *Request {
	if len(s.queue) == 0 {
		return nil
	}
	r := s.queue[0]
	s.queue = s.queue[1:]
	return r
}

// Answered takes the answers to what Next returned, and the time that they and the pause after them take.
// It reports whether they count as a good response from the canary.
func (s *Session) Answered(now time.Time, r *Request, p Pair, took time.Duration) (good bool) {
	if s.retrial {
		s.HearAgain(now, r, p)
		return false
	}
	if s.stale == nil {
		s.stale = map[*Request]int{}
	}
	if s.compared == nil {
		s.compared = map[string]bool{}
	}
	s.spent += took
	if p.Old.good() {
		s.stale[r] = 0
	} else {
		s.stale[r]++
	}
	// A failure may be a fluke, and says nothing of the route's speed or its answers.
	if p.Old.good() && !p.Canary.Fails {
		s.compared[r.Route] = true
	}
	return s.Hear(now, r, p)
}

// Again puts back a request whose answers say nothing, since an instance could not be reached or was under strain.
func (s *Session) Again(r *Request) {
	if !s.retrial && !s.Rehearsed {
		s.queue = append(s.queue, r)
	}
}

// Abandon drops the trials and doubts, when no more may be replayed.
func (s *Session) Abandon() { s.trials, s.scattered = nil, 0 }

// Report says how the replays stand, and hands over what they have newly proved.
func (s *Session) Report(now time.Time) (gate.Replays, []gate.Finding) {
	found := s.Findings(now)
	return gate.Replays{
		Rehearsed: s.Rehearsed, Routes: len(s.compared), Canary: s.Canary, Baseline: s.Old,
		Grave: s.Grave(), Doubtful: s.Doubtful(),
	}, found
}
