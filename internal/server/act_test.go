package server_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	router "sluice/internal/gateway/api"
	"sluice/internal/ledger"
	"sluice/internal/release"
)

var seenField = regexp.MustCompile(`name="seen" value="([^"]*)"`)

// confirmation opens an action's page as the operator, and returns its form with a reason filled in.
func (w *world) confirmation(path, reason string) url.Values {
	page := w.send("GET "+path, "", bearer("operator"))
	require.Equal(w.t, http.StatusOK, page.status, page.body)
	return url.Values{"seen": {html.UnescapeString(seenField.FindStringSubmatch(page.body)[1])}, "reason": {reason}}
}

// signIn returns the headers of a browser that has given a token to the sign-in form.
func (w *world) signIn(token string) http.Header {
	cookie, err := http.ParseSetCookie(w.send("POST /ui/login", "token="+token, nil).header.Get("Set-Cookie"))
	require.NoError(w.t, err)
	return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, "Sec-Fetch-Site": {"same-origin"}}
}

func TestOnlyAnOperatorOnOurOwnPageCanAct(t *testing.T) {
	w := newWorld(t)
	page := "/ui/releases/" + w.baking().ID
	form := w.confirmation(page+"/abort", "carts\r\n are empty ").Encode()
	foreign := w.signIn("operator")
	foreign.Set("Sec-Fetch-Site", "same-site")
	for _, path := range []string{page + "/abort", page + "/promote", "/ui/services/checkout/rollback", "/ui/services/checkout/unblock/v2"} {
		assert.Equal(t, http.StatusUnauthorized, w.send("POST "+path, form, nil).status, path)
		for _, browser := range []http.Header{w.signIn("reader"), w.signIn("pipeline"), foreign} {
			assert.Equal(t, http.StatusForbidden, w.send("POST "+path, form, browser).status, path)
		}
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, w.send("POST "+path, form, w.signIn("cart-only")).status, path)
	}
	assert.NotContains(t, w.send("GET "+page, "", w.signIn("reader")).body, page+"/abort")
	assert.Empty(t, w.temporal.heard())
	assert.NotEqual(t, router.Tripped, w.guard().State)

	done := w.send("POST "+page+"/abort", form, w.signIn("operator"))
	assert.Equal(t, page, done.header.Get("Location"), done.body)
	assert.Equal(t, []string{"abort by operator for the web page"}, w.temporal.heard())
	assert.Equal(t, router.Tripped, w.guard().State)
}

func TestAnActionNeedsAReasonAndFactsThatStillHold(t *testing.T) {
	w := newWorld(t)
	r := w.baking()
	pause := func(message string) {
		entry := ledger.Entry{Once: message, Phase: release.Paused, Step: 1, Event: release.Event{Kind: release.EventPaused, Message: message}}
		require.NoError(t, w.ledger.Record(t.Context(), r, entry))
	}
	pause("paused: logs fired")
	path := "/ui/releases/" + r.ID + "/resume"
	assert.Equal(t, http.StatusBadRequest, w.send("POST "+path, w.confirmation(path, " ").Encode(), bearer("operator")).status)
	long := w.confirmation(path, strings.Repeat("a", release.MaxText+1))
	assert.Equal(t, http.StatusBadRequest, w.send("POST "+path, long.Encode(), bearer("operator")).status)

	form := w.confirmation(path, "known noise")
	pause("paused: memory fired")
	refused := w.send("POST "+path, form.Encode(), bearer("operator"))
	assert.Equal(t, http.StatusConflict, refused.status)
	assert.Contains(t, refused.body, "memory fired")
	assert.Contains(t, refused.body, `value="known noise"`)
	assert.Empty(t, w.temporal.heard())
}

func TestARollbackFormGoesBackOnlyFromTheVersionThatItNamed(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	const path = "/ui/services/checkout/rollback"
	adopt := func(name string) {
		require.NoError(t, w.ledger.Adopt(ctx, ledger.Service{Name: "checkout"}, release.Version{Name: name, ImageID: "sha256:" + name}))
	}
	adopt("v1")
	assert.Equal(t, http.StatusConflict, w.send("GET "+path, "", bearer("operator")).status)
	adopt("v2")
	form := w.confirmation(path, "double charges")
	adopt("v3")
	assert.Equal(t, http.StatusConflict, w.send("POST "+path, form.Encode(), bearer("operator")).status)
	assert.Empty(t, w.temporal.runs)

	require.NoError(t, w.ledger.BlockName(ctx, "checkout", "v2", "someone", "slow"))
	assert.Contains(t, w.send("GET "+path, "", bearer("operator")).body, "Roll checkout back from v3 to v1?")
	assert.Equal(t, http.StatusSeeOther, w.send("POST "+path, w.confirmation(path, "double charges").Encode(), bearer("operator")).status)
	assert.Len(t, w.temporal.runs, 1)
}

func TestSigningInLeadsBackToThePageAndNowhereElse(t *testing.T) {
	w := newWorld(t)
	assert.Contains(t, w.send("GET /ui/releases/r1", "", nil).body, `name="next" value="/ui/releases/r1"`)
	for next, want := range map[string]string{
		"/ui/releases/r1": "/ui/releases/r1", "": "/ui/", "//example.com/ui/": "/ui/", "https://example.com/ui/": "/ui/",
		`/ui/..\..\example.com`: "/ui/", "/ui/../metrics": "/ui/",
	} {
		form := url.Values{"token": {" reader\n"}, "next": {next}}
		assert.Equal(t, want, w.send("POST /ui/login", form.Encode(), nil).header.Get("Location"), next)
	}
	for _, token := range []string{"", "wrong", "alerts"} {
		assert.Equal(t, http.StatusUnauthorized, w.send("POST /ui/login", "token="+token, nil).status, token)
	}

	browser := w.signIn("reader")
	assert.Equal(t, http.StatusOK, w.send("GET /ui/", "", browser).status)
	w.send("POST /ui/logout", "", browser)
	assert.Equal(t, http.StatusUnauthorized, w.send("GET /ui/", "", browser).status)
}

func TestFormsWorkBehindAProxyThatRewritesTheHost(t *testing.T) {
	w := newWorld(t)
	w.options.Config().API.URL = "http://sluice.example.com/"
	w.url = w.replica()
	statuses := map[string]int{"http://sluice.example.com": http.StatusSeeOther, "http://shop.example.com": http.StatusForbidden}
	for origin, want := range statuses {
		assert.Equal(t, want, w.send("POST /ui/login", "token=reader", http.Header{"Origin": {origin}}).status, origin)
	}
}
