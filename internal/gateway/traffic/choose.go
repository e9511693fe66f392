package traffic

import (
	"crypto/subtle"
	"net/http"
	"slices"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/browser"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/header"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/series"
)

// wishes is what a request says about where it should go.
type wishes struct {
	pin, preview string
	// client and cookie are the values of the affinity header and cookie.
	client, cookie string
	role           browser.Role
	// file is set for a script, style sheet, font or image.
	file bool
}

// wishes must be read before the proxy removes the private headers.
func (v *View) wishes(r *http.Request) wishes {
	h := r.Header
	w := wishes{pin: routing.Pin(h), file: browser.WantsFile(r)}
	if v.Preview != nil {
		w.preview = header.First(h, api.PreviewHeader)
	}
	if v.affinity != nil {
		w.client, w.cookie = header.First(h, v.affinityHeader), cookieValue(h, v.cookieName)
	}
	if v.affinity != nil && (v.Watching() || v.Open.Pool("").Split()) {
		w.role = browser.RoleOf(r.Method, h)
	}
	return w
}

func (v *View) previews(w wishes) bool {
	return v.Preview != nil && w.preview != "" && !v.Preview.Pool("").Empty() &&
		subtle.ConstantTimeCompare([]byte(w.preview), []byte(v.PreviewSecret)) == 1
}

// choice is where one attempt goes, and how that was decided.
type choice struct {
	target *Target
	guard.Request
	// cookie is set when the client is new to the split, or has been moved.
	cookie string
}

// choose picks the instance for a request's first attempt. Its target is nil if there is none.
func (v *View) choose(w wishes) choice {
	if v.previews(w) {
		return choice{target: v.Targets[v.Preview.Pool("").Pick()]}
	}
	table := v.table()
	pool := table.Pool(w.pin)
	if pool.Empty() {
		return choice{}
	}
	c := choice{Request: guard.Request{Split: guard.Split{Share: pool.CanaryShare(), Duel: pool.DuelShare()}, Page: w.role == browser.Page && !w.file}}
	// A pin that leaves both arms in the draw, as v1 does for 1.3 and 1.4, has not chosen between them.
	c.Randomised = pool == table.Pool("") || c.Share > 0 && c.Share < 1
	if v.affinity == nil || !v.place(w, pool, &c) {
		c.target = v.Targets[pool.Pick()]
	}
	return c
}

// chooseLender picks an instance of another version, for a file that one lacks. The baseline of a
// release lends at weight 0 too, since its pages are still open. A canary never does.
func (v *View) chooseLender(lacking *Target) choice {
	unfit := func(t *Target) bool {
		return t.Status.Version == lacking.Status.Version || !v.files.allows(t.Status.Version)
	}
	// Making a pool allocates, and nearly always there is no other version.
	if !slices.ContainsFunc(v.Targets, func(t *Target) bool { return !unfit(t) }) {
		return choice{}
	}
	for _, table := range [...]*routing.Table{v.table(), v.Former} {
		if table == nil {
			continue
		}
		if pool := table.PoolWithout("", func(i int) bool { return unfit(v.Targets[i]) }); !pool.Empty() {
			return choice{target: v.Targets[pool.Pick()]}
		}
	}
	return choice{}
}

// chooseAgain picks an instance that has not been tried. Nothing judges a retry, so it goes to the
// canary only if nothing else is left, and then only if the caller allows.
func (v *View) chooseAgain(w wishes, tried []*series.Instance, allowCanary bool) choice {
	spent := func(i int) bool { return slices.Contains(tried, v.Targets[i].Instance) }
	if v.previews(w) {
		if pool := v.Preview.PoolWithout("", spent); !pool.Empty() {
			return choice{target: v.Targets[pool.Pick()]}
		}
		return choice{}
	}
	table := v.table()
	// A pin that could be honoured still binds, so that a retry never crosses an API version.
	bound := false
	if pool := table.Pool(w.pin); !pool.Empty() {
		bound = routing.Matches(w.pin, v.Targets[pool.At(0)].Status.Version)
	}
	usable := func(i int) bool { return !spent(i) && (!bound || routing.Matches(w.pin, v.Targets[i].Status.Version)) }
	pool := table.PoolWithout(w.pin, func(i int) bool { return !usable(i) || v.Targets[i].Canary() })
	if pool.Empty() && allowCanary {
		pool = table.PoolWithout(w.pin, func(i int) bool { return !usable(i) })
	}
	if pool.Empty() {
		return choice{}
	}
	return choice{target: v.Targets[pool.Pick()]}
}
