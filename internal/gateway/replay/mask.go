package replay

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

const (
	// remembered is how many bytes of replays are kept for masking, which is several rehearsals' worth of most.
	remembered = 1 << 20
	// Shorter values, such as a page's number, are too common to be secrets.
	shortestSecret = 6
)

// Sent remembers the latest replays, so that what an app logs of them can be masked before it is stored or shown.
type Sent struct {
	mu       sync.Mutex
	requests []*Request
}

// Add notes a request that is about to be sent.
func (s *Sent) Add(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(slices.DeleteFunc(s.requests, func(earlier *Request) bool { return earlier == r }), r)
	size := 0
	for i, kept := range slices.Backward(s.requests) {
		size += kept.Size()
		if size > remembered {
			s.requests = slices.Delete(s.requests, 0, i+1)
			return
		}
	}
}

// Forget drops some requests.
func (s *Sent) Forget(unwanted func(*Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = slices.DeleteFunc(s.requests, unwanted)
}

// Mask replaces in a text each value from the query and headers of the latest replays.
func (s *Sent) Mask(text string) string {
	s.mu.Lock()
	requests := slices.Clone(s.requests)
	s.mu.Unlock()
	found := map[string]bool{}
	for _, r := range requests {
		for _, secret := range r.Secrets() {
			if len(secret) >= shortestSecret && strings.Contains(text, secret) {
				found[secret] = true
			}
		}
	}
	// The longest go first, so that none is left in part.
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(found), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, secret, "[replayed]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
