// Package route learns a service's routes, such as "GET /orders/{id}", from the requests that it serves.
// It does no I/O, and finding a known route takes no lock and allocates nothing.
package route

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Max is how many routes a table holds.
	Max      = 4096
	maxNodes = 4 * Max
	// maxDepth is how many segments tell routes apart.
	maxDepth = 8
	// A path must succeed this often to become a route, so that a link that is used once is never named.
	minHits = 2
	// A full table drops what has had no request since the last sweep, at most this often.
	sweepEvery = time.Hour
)

// Route is one method and shape of path.
type Route struct {
	// Name is the method and the path, with placeholders for the segments that vary.
	Name string
	// Slot is below Max, and no other route in the table has it.
	Slot int

	hits atomic.Int64
	// swept is hits at the last sweep. The table's lock covers it.
	swept int64
}

// Request is what decides a route.
type Request struct {
	Method, Path string
	// Literal is set for a gRPC call, whose path holds no identifier.
	Literal bool
}

// Table is one service's routes. The zero value is empty and ready to use.
type Table struct {
	// root's children are the methods, and theirs the first segments.
	root     node
	patterns atomic.Pointer[[]Pattern]
	grown    atomic.Bool

	mu      sync.Mutex
	slots   []*Route
	nodes   int
	full    bool
	sweptAt time.Time
}

type node struct {
	// children is replaced, never changed, so that requests can read it without the lock.
	children atomic.Pointer[map[string]*node]
	route    atomic.Pointer[Route]
}

func (n *node) all() map[string]*node {
	if children := n.children.Load(); children != nil {
		return *children
	}
	return nil
}

// step returns the child that a segment leads to, if there is one, and its key.
func (n *node) step(parent, segment string, literal bool) (*node, string) {
	children := n.all()
	if child := children[segment]; child != nil || literal {
		return child, segment
	}
	if key := placeholder(parent, segment); key != "" {
		return children[key], key
	}
	if key, _ := family(parent, segment); key != "" && children[key] != nil {
		return children[key], key
	}
	return nil, segment
}

// Use puts the owner's patterns before anything that is learnt.
func (t *Table) Use(patterns []Pattern) { t.patterns.Store(&patterns) }

// shape replaces the path of a request that fits one of the owner's patterns.
func (t *Table) shape(r Request) Request {
	if patterns := t.patterns.Load(); patterns != nil {
		for _, p := range *patterns {
			if p.Matches(r.Method, r.Path) {
				_, r.Path = p.split()
				r.Literal = true
				break
			}
		}
	}
	return r
}

// walk follows a request down the tree. Where a child is missing it calls grow, which may be nil.
func (t *Table) walk(r Request, grow func(n *node, parent, key string) (*node, string), visit func(key string)) *node {
	n, parent, rest := &t.root, "", strings.TrimPrefix(r.Path, "/")
	for depth, more := 0, true; more && n != nil; depth++ {
		segment, literal := r.Method, true
		switch {
		case depth > maxDepth:
			segment, more = anyRest, false
		case depth > 0:
			segment, rest, more = strings.Cut(rest, "/")
			literal = r.Literal
		}
		child, key := n.step(parent, segment, literal)
		if child == nil && grow != nil {
			if literal {
				parent = fixed
			}
			child, key = grow(n, parent, key)
		}
		if visit != nil {
			visit(key)
		}
		n, parent = child, key
	}
	return n
}

// fixed is given as the parent of a segment that is never merged with its siblings.
const fixed = "\x00"

func (t *Table) find(r Request) *Route {
	if n := t.walk(r, nil, nil); n != nil {
		return n.route.Load()
	}
	return nil
}

// Find returns a request's route, or nil if it has none yet.
func (t *Table) Find(r Request) *Route {
	if found := t.find(t.shape(r)); found != nil && found.hits.Load() >= minHits {
		return found
	}
	return nil
}

// Match is Find for a route that may have had only one request.
func (t *Table) Match(r Request) *Route { return t.find(t.shape(r)) }

// Count adds a request to a route that Find returned.
func (r *Route) Count() { r.hits.Add(1) }

var methods = set("GET HEAD POST PUT PATCH DELETE OPTIONS QUERY PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT")

var rpcPath = regexp.MustCompile(`^/[\w.]{1,160}/\w{1,80}$`)

// Learn takes note of a request that had no route. Call it only for one that succeeded, so that a scanner cannot fill the table.
func (t *Table) Learn(now time.Time, r Request) {
	if !methods[r.Method] || !strings.HasPrefix(r.Path, "/") || r.Literal && !rpcPath.MatchString(r.Path) {
		return
	}
	r = t.shape(r)
	if found := t.find(r); found != nil {
		found.Count()
		t.grown.Store(true)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.full && now.Sub(t.sweptAt) >= sweepEvery {
		t.sweptAt = now
		t.sweep(&t.root)
		t.noteFull()
	}
	if !t.full {
		t.add(r, 1)
	}
}

func (t *Table) add(r Request, hits int64) {
	var keys []string
	n := t.walk(r, t.grow, func(key string) { keys = append(keys, key) })
	if n == nil {
		return
	}
	if n.route.Load() == nil {
		slot := slices.Index(t.slots, nil)
		if slot < 0 {
			slot, t.slots = len(t.slots), append(t.slots, nil)
		}
		t.slots[slot] = &Route{Name: keys[0] + " /" + strings.Join(keys[1:], "/"), Slot: slot}
		n.route.Store(t.slots[slot])
	}
	n.route.Load().hits.Add(hits)
	t.noteFull()
}

func (t *Table) noteFull() {
	t.full = t.nodes >= maxNodes || len(t.slots) >= Max && !slices.Contains(t.slots, nil)
}

// grow adds a child. A word with too many siblings of its family is merged with them into one placeholder.
func (t *Table) grow(n *node, parent, key string) (*node, string) {
	children := maps.Clone(n.all())
	if children == nil {
		children = map[string]*node{}
	}
	if merged, most := family(parent, key); merged != "" && parent != fixed && !strings.HasPrefix(key, "{") {
		var siblings []string
		for word := range children {
			if kin, _ := family(parent, word); kin == merged && !strings.HasPrefix(word, "{") {
				siblings = append(siblings, word)
			}
		}
		if len(siblings) >= most {
			key = merged
			for _, word := range siblings {
				t.drop(children[word])
				delete(children, word)
			}
		}
	}
	child := &node{}
	children[strings.Clone(key)] = child
	n.children.Store(&children)
	t.nodes++
	return child, key
}

func (t *Table) drop(n *node) {
	for _, child := range n.all() {
		t.drop(child)
	}
	if r := n.route.Load(); r != nil {
		t.slots[r.Slot] = nil
	}
	t.nodes--
}

// sweep removes the routes that have had no request since the last sweep, and reports whether any is left under n.
func (t *Table) sweep(n *node) (alive bool) {
	if r := n.route.Load(); r != nil {
		hits := r.hits.Load()
		alive = hits >= minHits && hits > r.swept
		r.swept = hits
		if !alive {
			t.slots[r.Slot] = nil
			n.route.Store(nil)
		}
	}
	children := maps.Clone(n.all())
	for key, child := range children {
		if !t.sweep(child) {
			delete(children, key)
			t.nodes--
		}
	}
	n.children.Store(&children)
	return alive || len(children) > 0
}

// Grown reports whether a route has been learnt since the last call.
func (t *Table) Grown() bool { return t.grown.Swap(false) }

// Known is a route with the number of requests that it has had.
type Known struct {
	Name     string `json:"name"`
	Requests int64  `json:"requests"`
}

// List returns the routes, the busiest first.
func (t *Table) List() []Known {
	t.mu.Lock()
	var all []Known
	for _, r := range t.slots {
		if r != nil && r.hits.Load() >= minHits {
			all = append(all, Known{r.Name, r.hits.Load()})
		}
	}
	t.mu.Unlock()
	slices.SortFunc(all, func(a, b Known) int { return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Name, b.Name)) })
	return all
}

// Restore takes up what List returned.
func (t *Table) Restore(routes []Known) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, known := range routes {
		if method, path := Pattern(known.Name).split(); !t.full {
			t.add(Request{Method: method, Path: path, Literal: true}, known.Requests)
		}
	}
}
