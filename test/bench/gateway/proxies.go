package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

// proxy is a contestant. Each splits the first host 90/10 and keeps its upstream connections alive.
type proxy struct {
	name    string
	config  string
	command []string
}

const sluice, caddy, nginx = "Sluice", "Caddy", "nginx"

var allProxies = []proxy{
	{sluice, "sluice.yaml", []string{"sluice-gateway", "--config", "sluice.yaml"}},
	{caddy, "Caddyfile", []string{"caddy", "run", "--config", "Caddyfile"}},
	{nginx, "nginx.conf", []string{"nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"}},
	{"HAProxy", "haproxy.cfg", []string{"haproxy", "-db", "-f", "haproxy.cfg"}},
}

func (l *lab) startProxy(ctx context.Context, p proxy, r row) (*process, error) {
	if err := l.render(p.config, r); err != nil {
		return nil, err
	}
	if p.name != sluice {
		return l.start(ctx, l.proxyCore, l.Port, p.command...)
	}
	if err := os.RemoveAll(filepath.Join(l.Dir, "data")); err != nil {
		return nil, err
	}
	running, err := l.start(ctx, l.proxyCore, l.Admin, slices.Concat([]string{l.binary}, p.command[1:])...)
	if err != nil {
		return nil, err
	}
	if err := eventually(ctx, func() error { return l.arm(ctx, r) }); err != nil {
		running.stop()
		return nil, err
	}
	return running, nil
}

// browsers is how many the row of that name has.
const browsers = 200

// collectCookies has each browser load its first page.
func (l *lab) collectCookies(ctx context.Context) error {
	for i := range l.Cookies {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/", l.Port), nil)
		if err != nil {
			return err
		}
		req.Host = host(0)
		req.Header.Set("Accept", "text/html")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		if err := resp.Body.Close(); err != nil || len(resp.Cookies()) != 1 {
			return fmt.Errorf("a browser's first page was answered %s, with %d cookies", resp.Status, len(resp.Cookies()))
		}
		l.Cookies[i] = resp.Cookies()[0].Name + "=" + resp.Cookies()[0].Value
	}
	return nil
}

func (l *lab) admin() *api.Client {
	return &api.Client{URL: fmt.Sprintf("http://127.0.0.1:%d", l.Admin), HTTP: http.DefaultClient, Token: func() (string, error) { return token, nil }}
}

// arm starts a release with a control and no warm-up, unless the row has none. It fails until every instance is healthy.
func (l *lab) arm(ctx context.Context, r row) error {
	if !r.calm {
		guard := api.Guard{Release: "bench", Epoch: 1, Baseline: "v1", Canary: "v2", Gates: gate.Config{Warmup: new(timespan.Duration)}}
		if _, err := l.admin().Arm(ctx, "s0", guard); err != nil {
			return err
		}
		control := api.Instance{Version: "v1", URL: fmt.Sprintf("http://127.0.0.1:%d", l.Baseline), Control: true}
		if err := l.admin().PutInstance(ctx, "s0", "control", control); err != nil {
			return err
		}
	}
	weights, err := l.admin().Weights(ctx, "")
	for _, w := range weights.EffectiveWeights {
		if w.Health != api.Healthy {
			return fmt.Errorf("%s of %s is %s", w.InstanceID, w.Service, w.Health)
		}
	}
	if err == nil && r.browsers && !r.calm {
		return l.collectCookies(ctx)
	}
	return err
}

// checkGuard makes sure that the figures are those of a gateway that was judging its canary.
func (l *lab) checkGuard(ctx context.Context) error {
	status, err := l.admin().Guard(ctx, "s0", 0, 0)
	if err == nil && (status.State != api.Watching || status.BaselineTraffic.Requests == 0) {
		err = fmt.Errorf("the guard is %s and has seen %d baseline requests", status.State, status.BaselineTraffic.Requests)
	}
	return err
}
