package assets

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyPublicFilesThatNeverChangeAreKept(t *testing.T) {
	const year = "Cache-Control: max-age=31536000"
	for _, c := range []struct {
		target, request, response string
		kept                      bool
	}{
		{"/app.3f9c01ab.js", "", "", true},
		{"/assets/index-BxK3a9Qz.css", "", "", true},
		{"/app.3f9c01ab.js", "Cookie: session=1", year, true},
		{"/app.3f9c01ab.js", "Authorization: x", "Cache-Control: public", true},
		{"/app.3f9c01ab.js", "", "Vary: Accept-Encoding", true},
		{"/app.v2.js", "", year, true},
		{"/logo.3f9c01ab.png", "", year, true},

		{"/app.js", "", "", false},
		{"/uploads/3f9c01ab.png", "", "", false},
		{"/app.3f9c01ab.js?signature=1", "", year, false},
		{"/app.3f9c01ab.js", "Cookie: session=1", "", false},
		{"/app.3f9c01ab.js", "Authorization: x", year, false},
		{"/app.3f9c01ab.js", "", year + ", private", false},
		{"/app.3f9c01ab.js", "", "Cache-Control: no-store", false},
		{"/app.3f9c01ab.js", "", "Set-Cookie: a=b", false},
		{"/app.3f9c01ab.js", "", "Vary: Accept-Encoding, Cookie", false},
		{"/app.3f9c01ab.js", "", "Content-Type: text/html", false},
	} {
		r, resp := httptest.NewRequest(http.MethodGet, c.target, nil), &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
		for line, header := range map[*string]http.Header{&c.request: r.Header, &c.response: resp.Header} {
			if name, value, found := strings.Cut(*line, ": "); found {
				header.Set(name, value)
			}
		}
		assert.Equal(t, c.kept, Keepable(r, resp, r.Header.Get("Cookie") == "", time.Now()), "%+v", c)
	}
}

func always(string) bool { return true }

func TestTheStoreIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	var s Store
	key := func(i int) Key { return Key{Name: Name{Path: fmt.Sprint(i)}, Version: "v1"} }
	body := make([]byte, 1<<20)
	for i := range 100 {
		s.Keep(key(i), nil, body, true)
		s.Touch(key(0))
	}
	assert.LessOrEqual(t, s.bytes, MaxBytes)
	assert.Equal(t, [3]bool{true, false, true}, [3]bool{s.Touch(key(0)), s.Touch(key(1)), s.Touch(key(99))})
	s.Drop("", func(string) bool { return false })
	assert.Zero(t, s.bytes+len(s.files))
}

func TestAFileIsFoundOnlyForAnotherVersionAndAClientThatCanReadIt(t *testing.T) {
	var s Store
	name := Name{"shop", "shop.example.com", "/app.js"}
	s.Keep(Key{name, "v1", "gzip"}, nil, nil, true)
	found := func(name Name, lacking, acceptEncoding string) bool {
		resp := s.Find(name, lacking, always, acceptEncoding)
		return resp != nil && resp.Body.Close() == nil
	}
	assert.True(t, found(name, "v2", "br, gzip;q=0.5"))
	assert.False(t, found(name, "v2", "br, gzip;q=0"))
	assert.False(t, found(name, "v2", ""))
	assert.False(t, found(name, "v1", "gzip"), "the version has deleted its own file")
	assert.False(t, found(Name{"shop", "other.example.com", "/app.js"}, "v2", "gzip"))
}
