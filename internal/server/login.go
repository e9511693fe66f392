package server

import (
	"encoding/hex"
	"errors"
	"net/http"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/ledger"
	"sluice/internal/server/api"
)

const (
	loginPath   = api.PagesPath + "login"
	loginCookie = "sluice_login"
	linkLife    = 5 * time.Minute
	sessionLife = 24 * time.Hour
)

var errSignedOut = &api.Error{Status: http.StatusUnauthorized, Message: "This browser is not signed in."}

func tokenHash(p auth.Principal) string { return hex.EncodeToString(p.Digest[:]) }

func (s *server) newLogin(c call) (api.Login, error) {
	expires := time.Now().Add(linkLife)
	code, err := s.Ledger.AddLogin(c.Context(), ledger.LoginLink, tokenHash(c.caller), expires)
	return api.Login{URL: s.link(c.Request, loginPath+"?code="+code), Expires: expires}, err
}

// login exchanges a link for a cookie. Neither holds the token.
func (s *server) login(w http.ResponseWriter, r *http.Request) {
	visitor, err := s.holder(r, ledger.LoginLink, r.URL.Query().Get("code"))
	if errors.Is(err, errSignedOut) {
		err = refuse(http.StatusUnauthorized, "This link has been used, or has expired.")
	}
	var session string
	if err == nil {
		session, err = s.Ledger.AddLogin(r.Context(), ledger.LoginSession, tokenHash(visitor), time.Now().Add(sessionLife))
	}
	if err != nil {
		errorPage(w, r, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: loginCookie, Value: session, Path: api.PagesPath, MaxAge: int(sessionLife.Seconds()), HttpOnly: true,
		// Lax lets a link from GitHub or Slack open its page.
		SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || strings.HasPrefix(s.Config.API.URL, "https:"),
	})
	http.Redirect(w, r, api.PagesPath, http.StatusSeeOther)
}

// holder returns whose token a login's secret stands for, as long as that token is still accepted.
func (s *server) holder(r *http.Request, kind ledger.LoginKind, secret string) (auth.Principal, error) {
	hash, err := s.Ledger.Login(r.Context(), kind, secret)
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return auth.Principal{}, errors.New("the ledger does not answer") // the details are not for strangers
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
