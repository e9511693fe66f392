package route

import (
	"fmt"
	"regexp"
	"strings"
)

// A Pattern is a path with an optional method before it, such as "GET /docs/{page}". A segment in
// braces matches any one segment, and a last one that ends in "..." matches the rest of the path.
type Pattern string

// MaxPatterns bounds a list of patterns, each of which is tried on every request.
const MaxPatterns = 100

var patternForm = regexp.MustCompile(`^([A-Z]{3,7} )?(/([^/{}\s?#*]*|\{\w+\}(\.\w+)?))*(/\{\w+\.\.\.\})?$`)

// CheckPatterns reports the first pattern that is malformed.
func CheckPatterns(patterns []Pattern) error {
	if len(patterns) > MaxPatterns {
		return fmt.Errorf("%d routes are listed, and the limit is %d", len(patterns), MaxPatterns)
	}
	for _, p := range patterns {
		if len(p) > 255 || !strings.Contains(string(p), "/") || !patternForm.MatchString(string(p)) {
			return fmt.Errorf(`%.60q is not a route such as "POST /checkout", "/docs/{page}" or "/files/{path...}"`, p)
		}
	}
	return nil
}

func (p Pattern) split() (method, path string) {
	if method, path, found := strings.Cut(string(p), " "); found {
		return method, path
	}
	return "", string(p)
}

// Matches reports whether a request fits the pattern.
func (p Pattern) Matches(method, path string) bool {
	wantedMethod, wanted := p.split()
	if wantedMethod != "" && wantedMethod != method {
		return false
	}
	for {
		want, restWanted, moreWanted := strings.Cut(wanted, "/")
		got, rest, more := strings.Cut(path, "/")
		if strings.HasSuffix(want, "...}") {
			return true
		}
		if moreWanted != more || !fits(want, got) {
			return false
		}
		if !more {
			return true
		}
		wanted, path = restWanted, rest
	}
}

func fits(want, got string) bool {
	if _, extension, varies := strings.Cut(want, "}"); varies {
		return got != "" && strings.HasSuffix(got, extension)
	}
	return want == got
}

// Covers reports whether the route with that name falls under the pattern.
func (p Pattern) Covers(name string) bool { return p.Matches(Pattern(name).split()) }
