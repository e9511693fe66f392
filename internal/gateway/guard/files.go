package guard

import (
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gateway/route"
	"sluice/internal/plain"
)

const (
	// A tab from before the release asks for an old file once. A browser that asks after each of
	// this many pages from the canary is being told to by those pages.
	asksAfterPages = 3
	// lostAfter is how many such findings fail the gate: one each from two browsers, or two from one.
	lostAfter = 2
	// A canary that has lacked this many of a route's files in a split, and served none, has lost them all.
	wholeRoute = 30
	maxAsks    = 4096
	maxSought  = 32
)

// Lack is a file that the canary does not have and the old version does.
type Lack struct {
	// Client is the position of the browser that asked, or 0.
	Client uint64
	// Path is the request's, and Text what a page that uses the file would hold.
	Path, Text string
	// Family is the same for lacks that are one loss, such as the images of one folder.
	Family string
	// Route is nil if the request fits no known route.
	Route *route.Route
}

// filesGate tells a file that the canary has lost from one that only the old version's pages use.
type filesGate struct {
	stored      *lostFile
	publicPages atomic.Bool
	// sought holds the lacks to look for in the canary's pages.
	sought   atomic.Pointer[[]Lack]
	asks     map[offence]ask
	findings map[string]int
}

// lostFile is the gate's stored form.
type lostFile struct {
	gate.Latch
	Detail string `json:"detail,omitempty"`
	// Supplied counts the requests that the old version answered in the canary's place.
	Supplied int64 `json:"supplied,omitempty"`
}

type ask struct{ pages, count int }

// Lacks tells the guard of a file that was supplied in the canary's place.
func (g *Guard) Lacks(now time.Time, lack Lack) {
	g.lock(now)
	defer g.unlock()
	f := g.files
	f.stored.Supplied++
	if sought := *f.sought.Load(); !slices.ContainsFunc(sought, func(known Lack) bool { return known.Text == lack.Text }) {
		f.sought.Store(new(append(slices.Clone(sought[max(0, len(sought)+1-maxSought):]), lack)))
	}
	if r := g.routes.find(lack.Route); r != g.routes.other && gate.Comparable(g.conditions.Share) {
		if r.lacked++; r.lacked >= wholeRoute && r.served[Canary].Load() == 0 {
			f.lose(lack, "every other file of "+r.name)
		}
	}
	pages := g.clients.pagesOf(lack.Client)
	if len(f.asks) >= maxAsks {
		clear(f.asks)
		clear(f.findings)
	}
	key := offence{lack.Client, topicOf(lack.Family)}
	past := f.asks[key]
	if pages == past.pages {
		return
	}
	f.asks[key] = ask{pages, past.count + 1}
	if (past.count+1)%asksAfterPages == 0 {
		if f.findings[lack.Family]++; f.findings[lack.Family] >= lostAfter {
			f.lose(lack, "browsers ask for it after each of its pages")
		}
	}
}

func (b *clientBook) pagesOf(id uint64) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.byID[id]; c != nil {
		return c.pages
	}
	return 0
}

// PublicPage tells the guard of a page that could carry no cookie, so that its requests may reach either version.
func (g *Guard) PublicPage() { g.files.publicPages.Store(true) }

// MayBeNew reports whether such a page could be asking for a route that the old version does not have.
func (g *Guard) MayBeNew(known *route.Route) bool {
	return g.files.publicPages.Load() && g.routes.find(known).worked.Load() == 0
}

// Sought returns the files to look for in the canary's pages. It takes no lock.
func (g *Guard) Sought() []Lack { return *g.files.sought.Load() }

// PageUses tells the guard that one of the canary's pages names a file that it lacks.
func (g *Guard) PageUses(now time.Time, lack Lack) {
	g.lock(now)
	defer g.unlock()
	g.files.lose(lack, "its own page uses it")
}

func (f *filesGate) lose(lack Lack, how string) {
	if !f.stored.Failed && !f.stored.Accepted {
		f.stored.Failed = true
		f.stored.Detail = fmt.Sprintf("the canary lacks %q, which the baseline has, and %s", plain.Clip(path.Base(lack.Path), 80), how)
	}
}

func (*filesGate) Advance(gate.Clock) {}

func (f *filesGate) Fired() bool { return f.stored.Failed }

func (*filesGate) Suspects(time.Duration) bool { return false }

func (f *filesGate) Accept() { f.stored.Latch = gate.Latch{Accepted: true} }

func (f *filesGate) NextStep() { f.stored.Accepted = false }

func (f *filesGate) Report(time.Duration) gate.Report {
	r := gate.Report{Tier: gate.Instant, Verdict: gate.Pass, Threshold: 1, Canary: gate.Counts{Total: f.stored.Supplied}}
	switch {
	case f.stored.Failed:
		r.Verdict, r.Evidence, r.Detail = gate.Fail, 1, f.stored.Detail
	case f.stored.Accepted:
		r.Detail = gate.AcceptedDetail
	default:
		r.Detail = fmt.Sprintf("the baseline supplied %d files that the canary lacks, and none of the canary's pages was seen to use one", f.stored.Supplied)
	}
	return r
}
