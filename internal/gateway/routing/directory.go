package routing

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"
)

// Address is one way in to a service.
type Address struct {
	Listener string
	// Host is a name, "*.example.com" for any name below it, or "*".
	Host   string
	Prefix string
}

func (a Address) canonical() Address {
	// Wildcards are kept as ".example.com" and "", which Find can cut from a name without copying.
	return Address{a.Listener, strings.TrimPrefix(hostName(a.Host), "*"), strings.TrimSuffix(a.Prefix, "/")}
}

// Same reports whether two addresses would claim the same requests.
func (a Address) Same(b Address) bool { return a.canonical() == b.canonical() }

type route[T any] struct {
	Address
	service T
}

// Directory finds the service for a request. Find is safe at any time; the other methods must
// not run at the same time as each other. No operation slows down with the number of hosts.
type Directory[T comparable] struct {
	hosts sync.Map // host → []route[T], longest prefix first, never changed in place
}

func (d *Directory[T]) routes(host string) []route[T] {
	stored, _ := d.hosts.Load(host)
	routes, _ := stored.([]route[T])
	return routes
}

// Owner returns the service that holds exactly this address.
func (d *Directory[T]) Owner(a Address) (service T, ok bool) {
	a = a.canonical()
	for _, r := range d.routes(a.Host) {
		if r.Address == a {
			return r.service, true
		}
	}
	return service, false
}

// Move gives a service the new addresses in place of the old. One that is in both never lapses.
func (d *Directory[T]) Move(service T, from, to []Address) {
	for _, a := range to {
		a = a.canonical()
		d.replace(a, route[T]{a, service})
	}
	for _, a := range from {
		if owner, _ := d.Owner(a); owner == service && !slices.ContainsFunc(to, a.Same) {
			d.replace(a.canonical())
		}
	}
}

func (d *Directory[T]) replace(a Address, with ...route[T]) {
	routes := slices.DeleteFunc(slices.Clone(d.routes(a.Host)), func(r route[T]) bool { return r.Address == a })
	routes = append(routes, with...)
	if len(routes) == 0 {
		d.hosts.Delete(a.Host)
		return
	}
	slices.SortFunc(routes, func(a, b route[T]) int { return cmp.Compare(len(b.Prefix), len(a.Prefix)) })
	d.hosts.Store(a.Host, routes)
}

// Find prefers the most specific host, and within it the longest prefix.
func (d *Directory[T]) Find(listener, host, requestPath string) (service T, ok bool) {
	for host = hostName(host); ; host = wider(host) {
		for _, r := range d.routes(host) {
			// Apps differ on whether they resolve dot segments, so both readings must stay inside the prefix.
			if r.Listener == listener && (r.Prefix == "" || under(requestPath, r.Prefix) && under(resolved(requestPath), r.Prefix)) {
				return r.service, true
			}
		}
		if host == "" {
			return service, false
		}
	}
}

// Names reports whether some service lists the host itself, not through a wildcard, on the listener.
func (d *Directory[T]) Names(listener, host string) bool {
	host = hostName(host)
	return host != "" && host[0] != '.' &&
		slices.ContainsFunc(d.routes(host), func(r route[T]) bool { return r.Listener == listener })
}

// wider turns "a.b.c" into ".b.c", that into ".c", and that into "".
func wider(host string) string {
	if dot := strings.IndexByte(host[1:], '.'); dot >= 0 {
		return host[dot+1:]
	}
	return ""
}

func hostName(host string) string {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}

func resolved(requestPath string) string {
	if strings.Contains(requestPath, "..") {
		return path.Clean(requestPath)
	}
	return requestPath
}

func under(requestPath, prefix string) bool {
	rest, ok := strings.CutPrefix(requestPath, prefix)
	return ok && (rest == "" || rest[0] == '/')
}
