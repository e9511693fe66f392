// Package browser reads what a request says about the browser that sent it, and what a response
// allows the caches on its way back. It does no I/O.
package browser

import (
	"net/http"
	"path"
	"strings"

	"sluice/internal/gateway/header"
	"sluice/internal/gateway/route"
)

// Role is what a browser wants with a request.
type Role uint8

// The roles.
const (
	// None is a request from a client that is no browser, or from another site's page.
	None Role = iota
	// Page is a navigation.
	Page
	// Part is anything that one of the site's own pages asks for.
	Part
)

// RoleOf tells by the Sec-Fetch headers or, since browsers send those only to secure origins, by older signs.
func RoleOf(method string, h http.Header) Role {
	switch mode, site := header.First(h, "Sec-Fetch-Mode"), header.First(h, "Sec-Fetch-Site"); {
	case mode == "navigate" && site == "cross-site" && method != http.MethodGet:
		return None // the browser may have a cookie that it did not send, and a new one would replace that
	case mode == "navigate":
		return Page
	case site == "same-origin":
		return Part
	case mode != "":
		return None
	case strings.Contains(header.First(h, "Accept"), "text/html") && header.First(h, "X-Requested-With") == "":
		return Page
	case header.First(h, "Referer") != "" && strings.HasPrefix(header.First(h, "User-Agent"), "Mozilla/"):
		return Part
	}
	return None
}

// WantsFile reports whether a request is for a script, a style sheet, a font or an image.
func WantsFile(r *http.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	switch header.First(r.Header, "Sec-Fetch-Dest") {
	case "script", "style", "font", "worker", "sharedworker":
		return true
	case "document", "iframe":
		return false
	}
	return route.IsFile(r.URL.Path)
}

// Lacks reports whether a response to a request for a file says that there is none. A single-page
// app says so by answering with its page.
func Lacks(resp *http.Response) bool {
	return resp.StatusCode == http.StatusNotFound ||
		resp.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(header.First(resp.Header, "Content-Type")), "text/html")
}

// Hashed reports whether a file's name or folder holds a hash, so that the path means one content for good.
func Hashed(file string) bool {
	for word := range strings.FieldsFuncSeq(strings.TrimSuffix(file, path.Ext(file)), func(c rune) bool { return strings.ContainsRune("/.-_~", c) }) {
		if len(word) >= 6 && route.Random(word) {
			return true
		}
	}
	return false
}
