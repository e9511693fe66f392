package shop

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"
)

// A page names its files, its lazy chunks and the endpoint that its script calls.
const page = `<!doctype html><title>Shop</title>
<link rel="stylesheet" href="%s">
<script src="%s" data-calls="%s" data-chunks="%s"></script>
`

func (s *shop) addSite(mux *http.ServeMux) {
	style, script := s.addAsset(mux, "app", ".css"), s.assetPath("app", ".js")
	if !s.has(LostScript) {
		s.addAsset(mux, "app", ".js")
	}
	var chunks []string
	for _, name := range []string{"checkout", "account", "search"} {
		chunks = append(chunks, s.addAsset(mux, name, ".js"))
	}
	calls := "/api/products"
	if s.has(NewEndpoint) {
		calls = "/api/recommendations"
		mux.HandleFunc("GET "+calls, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `["teapot"]`)
		})
	}
	render := func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(10 * time.Millisecond)
		if s.has(Sessions) {
			s.signIn(w, r)
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprintf(w, page, style, script, calls, strings.Join(chunks, " "))
	}
	mux.HandleFunc("GET /{$}", render)
	mux.HandleFunc("GET /products/{id}", render)
	if s.has(SinglePage) {
		mux.HandleFunc("GET /", render)
	}
}

func (s *shop) assetPath(name, extension string) string {
	sum := sha256.Sum256(fmt.Append(nil, name, extension, s.has(NewAssets)))
	return fmt.Sprintf("/assets/%s.%x%s", name, sum[:6], extension)
}

func (s *shop) addAsset(mux *http.ServeMux, name, extension string) string {
	file := s.assetPath(name, extension)
	mux.HandleFunc("GET "+file, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mime.TypeByExtension(path.Ext(file)))
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		fmt.Fprintf(w, "/* %s */\n", file)
	})
	return file
}

// signIn gives a browser a session, unless it has one that this process knows.
func (s *shop) signIn(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Cache-Control", "private, no-cache")
	if cookie, err := r.Cookie("session"); err == nil {
		if s.sessions[cookie.Value] {
			return
		}
		w.Header().Set(SignedOutHeader, "1")
	}
	id := rand.Text()
	s.sessions[id] = true
	http.SetCookie(w, &http.Cookie{Name: "session", Value: id, Path: "/", HttpOnly: true})
}
