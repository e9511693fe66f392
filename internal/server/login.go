package server

import (
	"encoding/hex"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/ledger"
	"sluice/internal/server/api"
	"sluice/internal/server/pages"
)

const (
	loginCookie = "sluice_login"
	linkLife    = 5 * time.Minute
	sessionLife = 24 * time.Hour
)

var (
	errSignedOut = &api.Error{Status: http.StatusUnauthorized, Message: "This browser is not signed in."}
	// errNoLedger leaves out the details, which are not for strangers.
	errNoLedger = errors.New("the ledger does not answer")
)

func tokenHash(p auth.Principal) string { return hex.EncodeToString(p.Digest[:]) }

func (s *server) newLogin(c call) (api.Login, error) {
	expires := time.Now().Add(linkLife)
	code, err := s.Ledger.AddLogin(c.Context(), ledger.LoginLink, tokenHash(c.caller), expires)
	return api.Login{URL: s.link(c.Request, pages.LoginPath+"?code="+code), Expires: expires}, err
}

// loginByLink exchanges a link for a cookie. Neither holds the token.
func (s *server) loginByLink(w http.ResponseWriter, r *http.Request) {
	visitor, err := s.holder(r, ledger.LoginLink, r.URL.Query().Get("code"))
	if errors.Is(err, errSignedOut) {
		err = refuse(http.StatusUnauthorized, "This link has been used, or has expired.")
	}
	if err == nil {
		err = s.startSession(w, r, visitor, api.PagesPath)
	}
	if err != nil {
		errorPage(w, r, err, api.PagesPath)
	}
}

// loginByToken signs in a browser that has no terminal beside it, such as a phone that has opened a notification's link.
func (s *server) loginByToken(w http.ResponseWriter, r *http.Request) {
	form, err := call{Request: r, writer: w}.form()
	if err != nil {
		errorPage(w, r, err, api.PagesPath)
		return
	}
	next := ownPage(form.Get("next"))
	visitor, err := s.Tokens.Authenticate("Bearer " + form.Get("token"))
	if err != nil || !visitor.Has(auth.Read) {
		err = refuse(http.StatusUnauthorized, "That is not a token that may read releases.")
	} else {
		err = s.startSession(w, r, visitor, next)
	}
	if err != nil {
		errorPage(w, r, err, next)
	}
}

// ownPage returns a path if it stays among the pages, and otherwise the overview's.
func ownPage(next string) string {
	next = path.Clean(next)
	if !strings.HasPrefix(next, api.PagesPath) || strings.ContainsRune(next, '\\') {
		return api.PagesPath
	}
	return next
}

func (s *server) startSession(w http.ResponseWriter, r *http.Request, visitor auth.Principal, next string) error {
	session, err := s.Ledger.AddLogin(r.Context(), ledger.LoginSession, tokenHash(visitor), time.Now().Add(sessionLife))
	if err != nil {
		return err
	}
	s.setCookie(w, r, session, int(sessionLife.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
	return nil
}

func (s *server) logout(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(loginCookie); err == nil {
		if s.Ledger.EndLogin(r.Context(), cookie.Value) != nil {
			errorPage(w, r, errNoLedger, api.PagesPath)
			return
		}
	}
	s.setCookie(w, r, "", -1)
	http.Redirect(w, r, api.PagesPath, http.StatusSeeOther)
}

func (s *server) setCookie(w http.ResponseWriter, r *http.Request, session string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: loginCookie, Value: session, Path: api.PagesPath, MaxAge: maxAge, HttpOnly: true,
		// Lax lets a link from GitHub or Slack open its page.
		SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || strings.HasPrefix(s.Config().API.URL, "https:"),
	})
}

// holder returns whose token a login's secret stands for, as long as that token is still accepted.
func (s *server) holder(r *http.Request, kind ledger.LoginKind, secret string) (auth.Principal, error) {
	hash, err := s.Ledger.Login(r.Context(), kind, secret)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return auth.Principal{}, errNoLedger
	}
	for _, p := range s.Tokens.Principals() {
		if tokenHash(p) == hash {
			return p, nil
		}
	}
	return auth.Principal{}, errSignedOut
}

// visitor identifies the reader of a page, by a bearer token or the login cookie.
func (s *server) visitor(r *http.Request) (auth.Principal, error) {
	p, err := s.Tokens.Authenticate(r.Header.Get("Authorization"))
	if err != nil {
		cookie, noCookie := r.Cookie(loginCookie)
		if noCookie != nil {
			return p, errSignedOut
		}
		if p, err = s.holder(r, ledger.LoginSession, cookie.Value); err != nil {
			return p, err
		}
	}
	return p, p.Allow(auth.Read, "")
}
