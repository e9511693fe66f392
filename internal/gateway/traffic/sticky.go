package traffic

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
	"sluice/internal/gateway/routing"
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

func (s *Service) stickiness(v *View, release api.Guard, secret string) stickiness {
	st := stickiness{cookieName: "sluice_" + s.Name, alone: release.Gateways <= 1}
	cookies := v.Spec.Affinity.Cookie == nil || *v.Spec.Affinity.Cookie
	if v.Spec.Affinity.Header == "" && (!cookies || len(v.Targets) < 2) {
		return st
	}
	// Every gateway is given the release's secret, so each accepts the others' cookies.
	scope := fmt.Sprint(s.Name, "/", release.Release, "/", release.Epoch)
	st.affinity = routing.NewAffinity(scope, cmp.Or(release.PreviewSecret, secret))
	st.affinityHeader = textproto.CanonicalMIMEHeaderKey(v.Spec.Affinity.Header)
	st.splitting = v.Watching() && v.Conditions.Share > 0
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
func (v *View) identify(w wishes) (client routing.Client, byCookie bool) {
	if w.client != "" {
		return routing.Client{Position: v.affinity.Position(w.client)}, false
	}
	if wanted := v.Spec.Affinity.Cookie; wanted == nil || *wanted {
		return v.affinity.Verify(w.cookie)
	}
	return routing.Client{}, false
}

// getsCookie reports whether a client with no position is given one.
func (v *View) getsCookie(w wishes, pool *routing.Pool) bool {
	if !pool.Split() && (!v.splitting || pool != v.table().Pool("")) {
		return false
	}
	if wanted := v.Spec.Affinity.Cookie; wanted != nil {
		return *wanted
	}
	return w.role == browser.Page || w.role == browser.Part && !w.file
}

// place finds a sticky client's instance, and reports whether the request is from one.
func (v *View) place(w wishes, pool *routing.Pool, c *choice) bool {
	client, byCookie := v.identify(w)
	switch {
	case client.Position == 0 && !v.getsCookie(w, pool):
		return false
	case client.Position == 0:
		client, c.Fresh = routing.NewClient(), true
		c.cookie = v.affinity.Cookie(client)
	case v.Watching() && c.Share > 0 && c.Share < 1:
		seat := v.Guard.Seat(guard.Visit{
			Client: client.Position, Seat: client.Seat, Drawn: v.Targets[pool.At(client.Position)].Arm,
			Page: c.Page, Movable: !w.file && (byCookie || v.alone),
		})
		// The cookie tells the other gateways of a move. Until it has, a browser is told again with each page.
		if moved := seat != client.Seat; moved && byCookie && !w.file {
			c.cookie = v.affinity.Cookie(routing.Client{Position: client.Position, Seat: seat})
		}
		client.Seat = seat
		c.Randomised = c.Randomised && seat != routing.SentBack
	}
	c.Client, c.target = client.Position, v.Targets[pool.Place(client)]
	return true
}

// setCookie adds the client's cookie to a response, unless a shared cache may keep that.
func (c *call) setCookie(resp *http.Response) {
	if c.cookie == "" || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	if !browser.MakePrivate(resp.Header, time.Now()) {
		if c.wishes.role == browser.Page && c.view.Watching() {
			c.view.Guard.PublicPage()
		}
		return
	}
	cookie := http.Cookie{
		Name: c.view.cookieName, Value: c.cookie, Path: "/", HttpOnly: true, Secure: c.exchange.Secure(), SameSite: http.SameSiteLaxMode,
	}
	resp.Header["Set-Cookie"] = append([]string{cookie.String()}, resp.Header["Set-Cookie"]...)
}
