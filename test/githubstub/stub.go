// Package githubstub is a local stand-in for GitHub's deployments API, as an Enterprise server
// offers it. It enforces the documented rules, above all those that a careless client gets wrong.
package githubstub

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// What the stand-in knows. Every ref exists but UnknownRef.
const (
	Token          = "github-token-for-tests"
	Repository     = "shop/checkout"
	UnknownRef     = "no-such-ref"
	AppID          = 7
	InstallationID = 42
)

// Server is the stand-in. Its URL is the value of github.url.
type Server struct {
	*httptest.Server
	t testing.TB

	mu          sync.Mutex
	deployments []*Deployment
	lastID      int64
	appKey      *rsa.PublicKey
	down        bool
	dropReplies int
	limit       *Limit
	limitEnds   time.Time
}

// Limit is a rate limit, in one of the forms that GitHub uses.
type Limit struct {
	// Status is 403 or 429.
	Status int
	// Secondary limits come with retry-after, and primary ones with x-ratelimit-reset.
	Secondary bool
	For       time.Duration
}

// New starts a server that stops with the test.
func New(t testing.TB) *Server {
	s := &Server{t: t}
	mux := http.NewServeMux()
	const deployments = "/api/v3/repos/" + Repository + "/deployments"
	mux.HandleFunc("POST "+deployments, s.serve(s.createDeployment))
	mux.HandleFunc("GET "+deployments, s.serve(s.listDeployments))
	mux.HandleFunc("POST "+deployments+"/{id}/statuses", s.serve(s.createStatus))
	mux.HandleFunc("GET "+deployments+"/{id}/statuses", s.serve(s.listStatuses))
	mux.HandleFunc(fmt.Sprintf("POST /api/v3/app/installations/%d/access_tokens", InstallationID), s.accessToken)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") })
	s.Server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *Server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// SetDown makes every call fail with 502, or work again.
func (s *Server) SetDown(down bool) { s.locked(func() { s.down = down }) }

// DropReplies carries out the next n writes and hangs up without answering.
func (s *Server) DropReplies(n int) { s.locked(func() { s.dropReplies = n }) }

// RateLimit refuses the next call. A call that then comes too early fails the test.
func (s *Server) RateLimit(limit Limit) { s.locked(func() { s.limit = &limit }) }

// InstallApp accepts an App whose tokens the key verifies.
func (s *Server) InstallApp(key *rsa.PublicKey) { s.locked(func() { s.appKey = key }) }

// Deployments returns a copy of them all, oldest first.
func (s *Server) Deployments() (all []Deployment) {
	s.locked(func() {
		for _, d := range s.deployments {
			clone := *d
			clone.Statuses = slices.Clone(d.Statuses)
			all = append(all, clone)
		}
	})
	return all
}

func (s *Server) serve(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch authorization := r.Header.Get("Authorization"); {
		case s.down:
			refuse(w, http.StatusBadGateway, "Server Error")
		case authorization != "Bearer "+Token && authorization != "token "+Token:
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case time.Now().Before(s.limitEnds):
			s.t.Errorf("GitHub was called %s before its rate limit ended", time.Until(s.limitEnds))
			refuse(w, http.StatusTooManyRequests, "API rate limit exceeded")
		case s.limit != nil:
			s.startLimit(w)
		case s.dropReplies > 0 && r.Method == http.MethodPost:
			s.dropReplies--
			handler(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			handler(w, r)
		}
	}
}

func (s *Server) startLimit(w http.ResponseWriter) {
	limit := *s.limit
	s.limit, s.limitEnds = nil, time.Now().Add(limit.For)
	if limit.Secondary {
		w.Header().Set("Retry-After", fmt.Sprint(limit.For.Seconds()))
		reply(w, limit.Status, map[string]string{
			"message": "You have exceeded a secondary rate limit.", "documentation_url": "https://docs.github.com/rest#secondary-rate-limits",
		})
		return
	}
	s.limitEnds = s.limitEnds.Truncate(time.Second).Add(time.Second)
	w.Header().Set("X-Ratelimit-Remaining", "0")
	w.Header().Set("X-Ratelimit-Reset", fmt.Sprint(s.limitEnds.Unix()))
	refuse(w, limit.Status, "API rate limit exceeded")
}

func (s *Server) accessToken(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var claims jwt.RegisteredClaims
	key := func(*jwt.Token) (any, error) { return s.appKey, nil }
	signed := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if s.appKey == nil {
		refuse(w, http.StatusNotFound, "Not Found")
	} else if _, err := jwt.ParseWithClaims(signed, &claims, key, jwt.WithValidMethods([]string{"RS256"})); err != nil || claims.Issuer != fmt.Sprint(AppID) {
		refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
	} else {
		reply(w, http.StatusCreated, map[string]string{"token": Token, "expires_at": time.Now().Add(time.Hour).Format(time.RFC3339)})
	}
}

func reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"message": message})
}
