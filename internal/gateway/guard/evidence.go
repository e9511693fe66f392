package guard

import (
	"cmp"
	"maps"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/gateway/routing"
)

// negligible is the evidence below which a route's trial is stored without its wealth, to keep the state small.
const negligible = 0.5

// evidence is a panel's stored form, by gate name.
type evidence struct {
	Inquiries map[string]savedInquiry  `json:"inquiries"`
	Budgets   map[string]gate.Budget   `json:"budgets,omitempty"`
	Rules     map[string]gate.Tripwire `json:"rules"`
	Load      loadCase                 `json:"load,omitzero"`
	Files     lostFile                 `json:"files,omitzero"`
	Clients   gate.Latch               `json:"clients,omitzero"`
	Replay    replayCase               `json:"replay,omitzero"`
	// Comparisons is where format 1 kept each statistical gate.
	Comparisons map[string]gate.Comparison `json:"comparisons,omitempty"`
}

type savedInquiry struct {
	Overall  gate.Trial   `json:"overall,omitzero"`
	Accepted bool         `json:"accepted,omitempty"`
	Opened   int          `json:"opened,omitempty"`
	Known    int          `json:"known,omitempty"`
	Routes   []savedTrial `json:"routes,omitempty"`
}

type savedTrial struct {
	questionName
	Place int        `json:"place"`
	Trial gate.Trial `json:"trial"`
}

// questionName is a question about slowness, about a kind of response or, with neither, about failures.
type questionName struct {
	Route string    `json:"route"`
	Slow  bool      `json:"slow,omitempty"`
	Kind  gate.Kind `json:"kind,omitzero"`
}

func (q *question) name() questionName {
	return questionName{q.route.name, q == &q.route.slowness, q.kind}
}

// question returns the one with that name, or nil if there is no room for it.
func (b *routeBook) question(name questionName) *question {
	b.mu.Lock()
	r := b.named(name.Route)
	b.mu.Unlock()
	switch {
	case name.Slow:
		return &r.slowness
	case name.Kind != gate.Kind{}:
		return b.kind(r, name.Kind)
	}
	return &r.failures
}

// save copies the evidence. With compact set, it gives up the routes' wealth where that is negligible.
func (g *Guard) save(compact bool) evidence {
	e := evidence{
		Inquiries: map[string]savedInquiry{}, Budgets: map[string]gate.Budget{}, Rules: map[string]gate.Tripwire{},
		Load: *g.panel.load.loadCase, Files: *g.files.stored, Clients: *g.panel.clients.Latch, Replay: g.panel.replay.clone(),
	}
	for _, m := range g.panel.members {
		switch j := m.judge.(type) {
		case *inquiry:
			e.Inquiries[m.name] = j.save(compact)
		case *gate.Budget:
			e.Budgets[m.name] = j.Clone()
		case *gate.Tripwire:
			e.Rules[m.name] = j.Clone()
		}
	}
	return e
}

func (in *inquiry) save(compact bool) savedInquiry {
	saved := savedInquiry{Accepted: in.accepted, Opened: in.opened, Known: in.known}
	if in.overall != nil {
		saved.Overall = in.overall.Clone()
	}
	for _, q := range in.tried {
		trial := q.trial.Clone()
		if evidence, _ := trial.Standing(); compact && evidence < negligible && !trial.WorseThanOld() {
			trial.Forget()
		}
		saved.Routes = append(saved.Routes, savedTrial{q.name(), q.place, trial})
	}
	return saved
}

// savedRoute is a route's raw counts.
type savedRoute struct {
	Name    string      `json:"name"`
	Served  [2]int64    `json:"served"`
	Failed  [2]int64    `json:"failed,omitzero"`
	Worked  int64       `json:"worked,omitempty"`
	Limit   int64       `json:"limit,omitempty"`
	Ended   perArm      `json:"ended,omitzero"`
	Timed   perArm      `json:"timed,omitzero"`
	Answers perArm      `json:"answers,omitzero"`
	Errors  perArm      `json:"errors,omitzero"`
	Slow    perArm      `json:"slow,omitzero"`
	Kinds   []savedKind `json:"kinds,omitempty"`
}

type savedKind struct {
	gate.Kind
	Count    perArm `json:"count"`
	Accepted bool   `json:"accepted,omitempty"`
}

func (b *routeBook) save() (all []savedRoute) {
	for _, r := range b.list() {
		saved := savedRoute{
			Name: r.name, Worked: r.worked.Load(), Limit: r.limit.Load(), Errors: r.failures.bad.read(), Slow: r.slowness.bad.read(),
			Ended: r.ended.all.read(), Timed: r.timings.all.read(), Answers: r.answers.all.read(),
		}
		for side := range saved.Served {
			saved.Served[side], saved.Failed[side] = r.served[side].Load(), r.failed[side].Load()
		}
		for _, q := range *r.kinds.Load() {
			saved.Kinds = append(saved.Kinds, savedKind{q.kind, q.bad.read(), q.accepted})
		}
		all = append(all, saved)
	}
	return all
}

func (b *routeBook) restore(all []savedRoute) {
	for _, saved := range all {
		r := b.named(saved.Name)
		for side := range saved.Served {
			r.served[side].Store(saved.Served[side])
			r.failed[side].Store(saved.Failed[side])
		}
		r.worked.Store(saved.Worked)
		r.limit.Store(saved.Limit)
		r.ended.all.restore(saved.Ended)
		r.timings.all.restore(saved.Timed)
		r.answers.all.restore(saved.Answers)
		r.failures.restore(saved.Errors)
		r.slowness.restore(saved.Slow)
		for _, kind := range saved.Kinds {
			if q := b.kind(r, kind.Kind); q != nil {
				q.restore(kind.Count)
				q.accepted = kind.Accepted
				q.asked.Store(r == b.all || !q.accepted && q.unusual())
			}
		}
	}
}

func (q *question) restore(bad perArm) {
	q.bad.restore(bad)
	q.scored = q.marks()
}

// savedClients is what must not be forgotten about sticky clients: who has been moved, and who has
// already counted against the canary. One of the old version's that counts again only favours the canary.
type savedClients struct {
	Seats map[uint64]routing.Seat `json:"seats,omitempty"`
	// Offences holds a client, a topic and a count.
	Offences [][3]uint64 `json:"offences,omitempty"`
}

func (b *clientBook) save() savedClients {
	b.mu.Lock()
	defer b.mu.Unlock()
	saved := savedClients{Seats: maps.Clone(b.seats)}
	for key, past := range b.offences {
		if past.canary {
			saved.Offences = append(saved.Offences, [3]uint64{key.client, key.topic, uint64(past.count)})
		}
	}
	slices.SortFunc(saved.Offences, func(a, b [3]uint64) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	return saved
}

func (b *clientBook) restore(saved savedClients) {
	for id, seat := range saved.Seats {
		b.seats[id] = seat
		if seat == routing.SentBack {
			b.vacancies++
		} else {
			b.vacancies, b.recruited = b.vacancies-1, true
		}
	}
	b.vacancies = max(0, b.vacancies)
	for _, past := range saved.Offences {
		b.offences[offence{past[0], past[1]}] = offences{uint8(min(past[2], duelOffences+1)), true}
	}
}
