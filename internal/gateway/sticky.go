package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/browser"
	"sluice/internal/gateway/guard"
	"sluice/internal/routing"
)

// stickiness is how a view keeps clients on one version.
type stickiness struct {
	affinity       *routing.Affinity
	affinityHeader string
	cookieName     string
	// splitting is set while new clients get a cookie. That includes the hold at 100%, since the promotion that follows moves between instances.
	splitting bool
	// alone is set unless other gateways watch the same release.
	alone bool
}

func (s *service) stickiness(v *view, release api.Guard) stickiness {
	st := stickiness{cookieName: "sluice_" + s.name, alone: release.Gateways <= 1}
	cookies := v.spec.Affinity.Cookie == nil || *v.spec.Affinity.Cookie
	if v.spec.Affinity.Header == "" && (!cookies || len(v.targets) < 2) {
		return st
	}
	// Every gateway is given the release's secret, so each accepts the others' cookies.
	scope := fmt.Sprint(s.name, "/", release.Release, "/", release.Epoch)
	st.affinity = routing.NewAffinity(scope, cmp.Or(release.PreviewSecret, s.gateway.store.secret))
	st.affinityHeader = textproto.CanonicalMIMEHeaderKey(v.spec.Affinity.Header)
	st.splitting = v.watching() && v.conditions.Share > 0
	return st
}

// cookieValue stands in for Request.Cookie, which allocates.
func cookieValue(h http.Header, name string) string {
	for _, line := range h["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); key == name {
				return value
			}
		}
	}
	return ""
}

// identify returns what the request says of its client. The position is 0 if it has none.
func (v *view) identify(w wishes) (client routing.Client, byCookie bool) {
	if w.client != "" {
		return routing.Client{Position: v.affinity.Position(w.client)}, false
	}
	if wanted := v.spec.Affinity.Cookie; wanted == nil || *wanted {
		return v.affinity.Verify(w.cookie)
	}
	return routing.Client{}, false
}

// getsCookie reports whether a client with no position is given one.
func (v *view) getsCookie(w wishes, pool *routing.Pool) bool {
	if !pool.Split() && (!v.splitting || pool != v.table().Pool("")) {
		return false
	}
	if wanted := v.spec.Affinity.Cookie; wanted != nil {
		return *wanted
	}
	return w.role == browser.Page || w.role == browser.Part && !w.file
}

// place finds a sticky client's instance, and reports whether the request is from one.
func (v *view) place(w wishes, pool *routing.Pool, c *choice) bool {
	client, byCookie := v.identify(w)
	switch {
	case client.Position == 0 && !v.getsCookie(w, pool):
		return false
	case client.Position == 0:
		client, c.Fresh = routing.NewClient(), true
		c.cookie = v.affinity.Cookie(client)
	case v.watching() && c.Share > 0 && c.Share < 1:
		seat := v.guard.Seat(guard.Visit{
			Client: client.Position, Seat: client.Seat, Drawn: v.targets[pool.At(client.Position)].part,
			Page: c.Page, Movable: !w.file && (byCookie || v.alone),
		})
		// The cookie tells the other gateways of a move. Until it has, a browser is told again with each page.
		if moved := seat != client.Seat; moved && byCookie && !w.file {
			c.cookie = v.affinity.Cookie(routing.Client{Position: client.Position, Seat: seat})
		}
		client.Seat = seat
		c.Randomised = c.Randomised && seat != routing.SentBack
	}
	c.Client, c.target = client.Position, v.targets[pool.Place(client)]
	return true
}

// setCookie adds the client's cookie to a response, unless a shared cache may keep that.
func (c *call) setCookie(resp *http.Response) {
	if c.cookie == "" || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	if !browser.MakePrivate(resp.Header, time.Now()) {
		if c.wishes.role == browser.Page && c.view.watching() {
			c.view.guard.PublicPage()
		}
		return
	}
	cookie := http.Cookie{
		Name: c.view.cookieName, Value: c.cookie, Path: "/", HttpOnly: true, Secure: c.exchange.Secure(), SameSite: http.SameSiteLaxMode,
	}
	resp.Header["Set-Cookie"] = append([]string{cookie.String()}, resp.Header["Set-Cookie"]...)
}
