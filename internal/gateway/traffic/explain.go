package traffic

import (
	"cmp"
	"net/http"
	"net/url"

	"sluice/internal/auth"
	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/routing"
)

// Explain runs a request through the tables that traffic uses, without sending it.
func (r *Router) Explain(q api.Question, who auth.Principal) (api.Explanation, error) {
	listener := cmp.Or(q.Listener, config.PublicListener)
	target, err := url.ParseRequestURI(cmp.Or(q.Path, "/"))
	if err != nil {
		return api.Explanation{}, api.Invalid(err)
	}
	s, found := r.Directory.Find(listener, q.Host, target.Path)
	if !found || !who.Covers(s.Name) {
		return api.Explanation{}, api.NotFound("no service that this token may see has host %.60q and path %.60q on listener %.60q", q.Host, target.Path, listener)
	}
	headers := http.Header{}
	for name, value := range q.Headers {
		headers.Set(name, value)
	}

	v := s.View()
	w := v.wishes(&http.Request{Method: http.MethodGet, URL: target, Header: headers})
	e := api.Explanation{Service: s.Name, Pin: w.pin, Preview: v.previews(w), Instances: []api.Chances{}}
	table, pin, client := v.table(), w.pin, routing.Client{}
	if e.Preview {
		table, pin = v.Preview, ""
	} else if v.affinity != nil {
		client, _ = v.identify(w)
		if v.Watching() {
			client.Seat = v.Guard.SeatOf(client)
		}
	}
	pool, reasons := table.Pool(pin), table.Explain(pin)
	for i, weight := range v.Weights() {
		c := api.Chances{EffectiveWeight: weight, Share: pool.Share(i), Reason: string(reasons[i])}
		switch canary := v.Targets[i].Canary(); {
		case e.Preview && !canary:
			c.Reason = "the request previews the canary"
		case canary && v.State == api.Tripped:
			c.Reason = "the guard has tripped"
		case c.Reason != "":
		case client.Position != 0 && pool.Place(client) == i:
			c.Share, c.Reason = 1, "affinity keeps this client on it"
		case client.Position != 0:
			c.Share, c.Reason = 0, "affinity keeps this client on another instance"
		default:
			c.Reason = "it passes every rule"
		}
		e.Instances = append(e.Instances, c)
	}
	return e, nil
}
