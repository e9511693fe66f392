package assets

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"sluice/internal/gateway/browser"
)

// code holds the extensions of files that an app ships. Images may be its users' uploads instead.
var code = []string{".js", ".mjs", ".css", ".wasm", ".woff", ".woff2", ".ttf", ".otf", ".eot"}

// IsCode reports whether a path names a script, a style sheet or a font.
func IsCode(file string) bool { return slices.Contains(code, path.Ext(file)) }

// Keepable reports whether a response is a whole file that never changes, and that anyone may have.
// Anonymous is set if the request had no cookie of the app's.
func Keepable(r *http.Request, resp *http.Response, anonymous bool, now time.Time) bool {
	if r.Method != http.MethodGet || r.URL.RawQuery != "" || resp.StatusCode != http.StatusOK || browser.Lacks(resp) ||
		resp.ContentLength > MaxFile || len(resp.Header["Set-Cookie"]) > 0 || len(resp.Trailer) > 0 {
		return false
	}
	for _, value := range resp.Header["Vary"] {
		for name := range strings.SplitSeq(strings.ToLower(value), ",") {
			if name = strings.TrimSpace(name); name != "accept-encoding" && name != "origin" {
				return false
			}
		}
	}
	caching := browser.CachingOf(resp.Header, now)
	hashed, lasting := browser.Hashed(r.URL.Path), caching.Fresh >= browser.Lasting
	switch {
	case caching.Private:
		return false
	case len(r.Header["Authorization"]) > 0 && !caching.Public, !anonymous && !caching.Public && caching.Fresh == 0:
		return false
	case IsCode(r.URL.Path):
		return hashed || lasting
	}
	return hashed && lasting
}
