package browser

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func headerOf(lines string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "|") {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

func TestRoles(t *testing.T) {
	for lines, want := range map[string]Role{
		"Sec-Fetch-Mode: navigate|Sec-Fetch-Site: cross-site":    Page,
		"Accept: text/html,application/xhtml+xml":                Page,
		"Sec-Fetch-Mode: cors|Sec-Fetch-Site: same-origin":       Part,
		"User-Agent: Mozilla/5.0|Referer: http://shop/":          Part,
		"Sec-Fetch-Mode: cors|Sec-Fetch-Site: cross-site":        None,
		"Sec-Fetch-Mode: cors|User-Agent: node":                  None,
		"Accept: */*|User-Agent: curl/8.0|Referer: http://shop/": None,
	} {
		assert.Equal(t, want, RoleOf(http.MethodGet, headerOf(lines)), lines)
	}
	assert.Equal(t, None, RoleOf(http.MethodPost, headerOf("Sec-Fetch-Mode: navigate|Sec-Fetch-Site: cross-site")))
}

func TestHeadersBesideCacheControlCanMakeAResponseShared(t *testing.T) {
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for lines, private := range map[string]bool{
		"Expires: Sun, 03 Jan 2027 00:00:00 GMT":                          false,
		"Expires: Fri, 01 Jan 2027 00:00:00 GMT":                          true,
		"Expires: Sun, 03 Jan 2027 00:00:00 GMT|Cache-Control: max-age=0": true,
		"Cache-Control: private|CDN-Cache-Control: max-age=60":            false,
		"Cache-Control: no-store|X-Accel-Expires: 60":                     false,
		"Cache-Control: max-age=60|Cache-Control: private":                true,
	} {
		assert.Equal(t, private, MakePrivate(headerOf(lines), now), lines)
	}
}

func TestHashedNames(t *testing.T) {
	for file, want := range map[string]bool{
		"/static/admin/css/base.523eb49842a7.css": true,
		"/assets/index-BxKaqzQD.js":               true,
		"/_next/static/9Zq1xK7pLm3/_manifest.js":  true,
		"/static/bootstrap.bundle.min.js":         false,
		"/static/jquery-3.7.1.js":                 false,
		"/photos/2024/beach.jpg":                  false,
	} {
		assert.Equal(t, want, Hashed(file), file)
	}
}
