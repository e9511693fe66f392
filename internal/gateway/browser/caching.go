package browser

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/internal/gateway/header"
)

// Caching is what a response's headers allow.
type Caching struct {
	// Private is set if no shared cache may keep the response, and Public if the app has said that any may.
	Private, Public bool
	// Fresh is how long the app has said that a shared cache may serve it without asking.
	Fresh time.Duration
}

// Lasting is the freshness that marks a file as one that never changes.
const Lasting = 24 * time.Hour

func directives(values []string) (all []string) {
	for _, value := range values {
		for directive := range strings.SplitSeq(value, ",") {
			if directive = strings.TrimSpace(directive); directive != "" {
				all = append(all, directive)
			}
		}
	}
	return all
}

// CachingOf reads Cache-Control and Expires, and the headers that overrule them at a CDN or in nginx.
func CachingOf(h http.Header, now time.Time) Caching {
	c := parse(h["Cache-Control"])
	if expires, err := http.ParseTime(header.First(h, "Expires")); err == nil && c.Fresh == 0 && !c.timed {
		c.Fresh = max(0, expires.Sub(now))
	}
	for _, name := range [...]string{"Cdn-Cache-Control", "Cloudflare-Cdn-Cache-Control", "Surrogate-Control"} {
		if edge := parse(h[name]); edge.Fresh > 0 && !edge.Private {
			c.Private, c.Fresh = false, max(c.Fresh, edge.Fresh)
		}
	}
	if nginx := header.First(h, "X-Accel-Expires"); nginx != "" && nginx != "0" && nginx != "off" {
		c.Private, c.Fresh = false, max(c.Fresh, time.Second)
	}
	return c.Caching
}

type parsed struct {
	Caching
	// timed is set if a directive gives the freshness, in which case Expires does not.
	timed bool
}

func parse(values []string) (c parsed) {
	revalidate := false
	for _, directive := range directives(values) {
		switch name, value, _ := strings.Cut(strings.ToLower(directive), "="); name {
		case "private", "no-store":
			c.Private = c.Private || value == "" // private="Field" holds back only that field
		case "public":
			c.Public = true
		case "no-cache":
			revalidate = revalidate || value == ""
		case "max-age", "s-maxage":
			seconds, _ := strconv.ParseInt(strings.Trim(value, `"`), 10, 32) // one that is too large is clamped, and a malformed one is 0
			c.Fresh, c.timed = max(c.Fresh, time.Duration(seconds)*time.Second), true
		case "immutable":
			c.Fresh = max(c.Fresh, Lasting)
		}
	}
	if revalidate {
		c.Fresh, c.timed = 0, true
	}
	return c
}

// MakePrivate readies a response for a cookie, and reports whether it could. One that the app wants
// shared caches to serve is left alone. Any other is marked private, since a cache may keep even a
// response that says nothing.
func MakePrivate(h http.Header, now time.Time) bool {
	switch c := CachingOf(h, now); {
	case c.Private:
		return true
	case c.Fresh > 0, c.Public && !parse(h["Cache-Control"]).timed:
		return false
	}
	kept := slices.DeleteFunc(directives(h["Cache-Control"]), func(directive string) bool {
		name, _, _ := strings.Cut(strings.ToLower(directive), "=")
		return name == "public" || name == "s-maxage"
	})
	h["Cache-Control"] = []string{strings.Join(append(kept, "private"), ", ")}
	return true
}
