// Package shop is a small web shop with an API and a site, and the traits and faults that real ones have.
package shop

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Trait is a habit or a fault of one version of the shop.
type Trait string

// Traits of healthy versions.
const (
	// Flaky fails 1% of the API's requests, as a dependency would.
	Flaky Trait = "flaky"
	// Cached keeps products in memory, and is slow for one that it has not seen.
	Cached Trait = "cached"
	// Warming speeds up over its first few thousand requests.
	Warming Trait = "warming"
	// Busy computes for about half a millisecond in each request.
	Busy Trait = "busy"
	// NewAssets gives every script and style sheet another name.
	NewAssets Trait = "new-assets"
	// NewEndpoint has pages call an endpoint that other versions lack.
	NewEndpoint Trait = "new-endpoint"
	// SinglePage answers an unknown path with its page.
	SinglePage Trait = "single-page"
	// Sessions signs browsers in, and keeps their sessions in memory.
	Sessions Trait = "sessions"
)

// Faults.
const (
	BrokenInvoices Trait = "broken-invoices"
	BrokenRefunds  Trait = "broken-refunds"
	SlowInvoices   Trait = "slow-invoices"
	EmptyCarts     Trait = "empty-carts"
	NoPrices       Trait = "no-prices"
	// Overloaded is a second slower, and sheds 5%, above 20 requests a second.
	Overloaded Trait = "overloaded"
	// Wasteful computes eight times as much as Busy.
	Wasteful Trait = "wasteful"
	// Leaky keeps 30 KB for each request.
	Leaky Trait = "leaky"
	// Tracebacks logs one for 3% of the requests, which still succeed.
	Tracebacks Trait = "tracebacks"
	// LostScript lacks the script that its own pages use.
	LostScript Trait = "lost-script"
	// Broken fails everything but its health check.
	Broken Trait = "broken"
)

// Response headers by which a client can tell what happened to it.
const (
	// ProcessHeader names the process that answered.
	ProcessHeader = "X-Shop-Process"
	// DelayedHeader marks a response that a fault made slow. Timing it would measure the machine's load too.
	DelayedHeader = "X-Shop-Delayed"
	// FlakyHeader marks a failure of the dependency, which is no version's fault.
	FlakyHeader = "X-Shop-Flaky"
	// SignedOutHeader marks a page for a session that the process does not know.
	SignedOutHeader = "X-Shop-Signed-Out"
)

type shop struct {
	version, process string
	traits           []string
	log              io.Writer

	mu       sync.Mutex
	served   int
	cache    map[string]bool
	leaked   [][]byte
	sessions map[string]bool
	arrivals arrivals
}

// New returns a version of the shop, which has the traits in a comma-separated list.
func New(version, traits string, log io.Writer) http.Handler {
	s := &shop{
		version: version, process: rand.Text(), traits: strings.Split(traits, ","), log: log,
		cache: map[string]bool{}, sessions: map[string]bool{},
	}
	fmt.Fprintf(log, "WARNING shop %s: no mail server is set\nERROR could not read /etc/shop/local.ini, using the defaults\n", version)
	routes := http.NewServeMux()
	s.addAPI(routes)
	s.addSite(routes)

	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /age", func(http.ResponseWriter, *http.Request) { s.age() })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-App-Version", s.version)
		w.Header().Set(ProcessHeader, s.process)
		if s.has(Broken) {
			http.Error(w, "the database refuses the connection", http.StatusInternalServerError)
			return
		}
		routes.ServeHTTP(w, r)
	})
	return mux
}

func (s *shop) has(trait Trait) bool { return slices.Contains(s.traits, string(trait)) }
