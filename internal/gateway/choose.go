package gateway

import (
	"crypto/subtle"
	"net/http"
	"slices"

	"sluice/internal/gateway/browser"
	"sluice/internal/gateway/guard"
	"sluice/internal/routing"
)

const previewHeader = "X-Sluice-Preview"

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
func (v *view) wishes(r *http.Request) wishes {
	h := r.Header
	w := wishes{pin: routing.Pin(h), file: browser.WantsFile(r)}
	if v.preview != nil {
		w.preview = first(h, previewHeader)
	}
	if v.affinity != nil {
		w.client, w.cookie = first(h, v.affinityHeader), cookieValue(h, v.cookieName)
	}
	if v.affinity != nil && (v.watching() || v.open.Pool("").Split()) {
		w.role = browser.RoleOf(r.Method, h)
	}
	return w
}

func first(h http.Header, canonicalName string) string {
	if values := h[canonicalName]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (v *view) previews(w wishes) bool {
	return v.preview != nil && w.preview != "" && !v.preview.Pool("").Empty() &&
		subtle.ConstantTimeCompare([]byte(w.preview), []byte(v.previewSecret)) == 1
}

// choice is where one attempt goes, and how that was decided.
type choice struct {
	target *target
	guard.Request
	// cookie is set when the client is new to the split, or has been moved.
	cookie string
}

// choose picks the instance for a request's first attempt. Its target is nil if there is none.
func (v *view) choose(w wishes) choice {
	if v.previews(w) {
		return choice{target: v.targets[v.preview.Pool("").Pick()]}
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
		c.target = v.targets[pool.Pick()]
	}
	return c
}

// chooseLender picks an instance of another version, for a file that one lacks. The baseline of a
// release lends at weight 0 too, since its pages are still open. A canary never does.
func (v *view) chooseLender(lacking *target) choice {
	unfit := func(i int) bool {
		version := v.targets[i].status.Version
		return version == lacking.status.Version || !v.files.allows(version)
	}
	for _, table := range [...]*routing.Table{v.table(), v.former} {
		if table == nil || !slices.ContainsFunc(v.targets, func(t *target) bool { return t.status.Version != lacking.status.Version }) {
			continue
		}
		if pool := table.PoolWithout("", unfit); !pool.Empty() {
			return choice{target: v.targets[pool.Pick()]}
		}
	}
	return choice{}
}

// chooseAgain picks an instance that has not been tried. Nothing judges a retry, so it goes to the
// canary only if nothing else is left, and then only if the caller allows.
func (v *view) chooseAgain(w wishes, tried []*instance, allowCanary bool) choice {
	spent := func(i int) bool { return slices.Contains(tried, v.targets[i].instance) }
	if v.previews(w) {
		if pool := v.preview.PoolWithout("", spent); !pool.Empty() {
			return choice{target: v.targets[pool.Pick()]}
		}
		return choice{}
	}
	table := v.table()
	// A pin that could be honoured still binds, so that a retry never crosses an API version.
	bound := false
	if pool := table.Pool(w.pin); !pool.Empty() {
		bound = routing.Matches(w.pin, v.targets[pool.At(0)].status.Version)
	}
	usable := func(i int) bool { return !spent(i) && (!bound || routing.Matches(w.pin, v.targets[i].status.Version)) }
	pool := table.PoolWithout(w.pin, func(i int) bool { return !usable(i) || v.targets[i].variant == canaryVariant })
	if pool.Empty() && allowCanary {
		pool = table.PoolWithout(w.pin, func(i int) bool { return !usable(i) })
	}
	if pool.Empty() {
		return choice{}
	}
	return choice{target: v.targets[pool.Pick()]}
}
