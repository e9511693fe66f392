package proxy

import (
	"net/http"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// privatePrefix marks headers that pass between the gateway and the app, and never to or from a client.
const privatePrefix = "x-sluice-"

func hopByHop(name string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	default:
		return false
	}
}

// hasPrefix ignores case and takes "_" for "-", as servers that turn headers into variables do.
func hasPrefix(name, lowerPrefix string) bool {
	if len(name) < len(lowerPrefix) {
		return false
	}
	for i := range len(lowerPrefix) {
		if c := name[i]; c|0x20 != lowerPrefix[i] && (c != '_' || lowerPrefix[i] != '-') {
			return false
		}
	}
	return true
}

func private(name string) bool { return hasPrefix(name, privatePrefix) }

func forwarding(name string) bool {
	return name == "Forwarded" || hasPrefix(name, "x-forwarded-") || len(name) == len("x-real-ip") && hasPrefix(name, "x-real-ip")
}

// dropListed removes the headers that Connection declares to be hop-by-hop.
func dropListed(h http.Header) {
	for _, value := range h["Connection"] {
		if value == "keep-alive" {
			continue
		}
		for name := range strings.SplitSeq(value, ",") {
			h.Del(textproto.TrimString(name))
		}
	}
}

// copyEndToEnd copies the headers or trailers that are meant for the far end.
func copyEndToEnd(to, from http.Header, prefix string) {
	dropListed(from)
	for name, values := range from {
		if hopByHop(name) || private(name) {
			continue
		}
		if earlier := to[prefix+name]; earlier != nil {
			values = slices.Concat(earlier, values)
		}
		to[prefix+name] = values
	}
}

// trailerNames lists the announced trailers that will be passed on.
func trailerNames(trailer http.Header) []string {
	var names []string
	for name := range trailer {
		if !hopByHop(name) && !private(name) && httpguts.ValidHeaderFieldName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (x *Exchange) rewriteRequest(front *Front) {
	h := x.r.Header
	// A tunnel that speaks HTTP/2 would carry further requests past routing and these rules.
	if upgrade := h["Upgrade"]; len(upgrade) > 0 && x.r.ContentLength == 0 &&
		httpguts.HeaderValuesContainsToken(h["Connection"], "upgrade") && !httpguts.HeaderValuesContainsToken(upgrade, "h2c") {
		x.upgrade = upgrade[0]
		x.Set("Connection", "Upgrade")
		x.Set("Upgrade", x.upgrade)
	}
	if httpguts.HeaderValuesContainsToken(h["Te"], "trailers") {
		x.Set("Te", "trailers")
	}

	peer := PeerAddress(x.r)
	trusted := front.Trusts(peer)
	dropListed(h)
	dropped := false
	for name := range h {
		if hopByHop(name) || private(name) {
			delete(h, name)
		} else if !trusted && forwarding(name) {
			delete(h, name)
			dropped = true
		}
	}
	if dropped && front.Untrusted != nil {
		front.Untrusted(peer)
	}

	chain, host, scheme := peer, x.r.Host, "http"
	if x.r.TLS != nil {
		scheme = "https"
	}
	if trusted {
		chain = strings.Join(append(h["X-Forwarded-For"], peer), ", ")
		host, scheme = take(h, "X-Forwarded-Host", host), take(h, "X-Forwarded-Proto", scheme)
		delete(h, "X-Forwarded-For")
	}
	x.secure = scheme == "https"
	x.added = append(x.added, field{"X-Forwarded-For", chain}, field{"X-Forwarded-Host", host}, field{"X-Forwarded-Proto", scheme})
}

func take(h http.Header, name, fallback string) string {
	value := strings.Join(h[name], ", ")
	delete(h, name)
	if value == "" {
		return fallback
	}
	return value
}

// PeerAddress returns the IP address at the other end of the request's connection.
func PeerAddress(r *http.Request) string {
	return strings.Trim(r.RemoteAddr[:max(0, strings.LastIndexByte(r.RemoteAddr, ':'))], "[]")
}

// Trusts reports whether a peer's forwarding headers are passed on.
func (f *Front) Trusts(peer string) bool {
	if len(f.Trusted) == 0 {
		return false
	}
	addr, err := netip.ParseAddr(peer)
	return err == nil && slices.ContainsFunc(f.Trusted, func(p netip.Prefix) bool { return p.Contains(addr.Unmap().WithZone("")) })
}

// target is the path and query as the client spelled them.
func (x *Exchange) target() string {
	if uri := x.r.RequestURI; strings.HasPrefix(uri, "/") && !strings.Contains(uri, " ") {
		return uri
	}
	// An absolute URL loses its host. HTTP/2 lets a space through, which would split a request line.
	return strings.ReplaceAll(x.r.URL.RequestURI(), " ", "%20")
}
