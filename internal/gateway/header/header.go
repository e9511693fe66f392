// Package header reads HTTP headers on the request path.
package header

import "net/http"

// First is http.Header.Get for a name that is already canonical, which saves checking that for each request.
func First(h http.Header, canonicalName string) string {
	if values := h[canonicalName]; len(values) > 0 {
		return values[0]
	}
	return ""
}
