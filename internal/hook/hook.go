// Package hook runs the owner's smoke tests, load generators and checks.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice/internal/config"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
)

// quoted is how many bytes of a hook's output go into its rejection.
const quoted = 400

// Subject is what a hook is told. A url hook gets it as JSON.
type Subject struct {
	Point    release.Point `json:"point"`
	Release  string        `json:"release"`
	Service  string        `json:"service"`
	Baseline string        `json:"baseline"`
	Canary   string        `json:"canary"`
	// URLs lead straight to each canary instance.
	URLs []string `json:"canaryUrls"`
	// Preview, sent to a gateway as X-Sluice-Preview, reaches the canary at any weight.
	Preview string `json:"preview"`
	// Routing tells a path hook which Host the app accepts.
	Routing api.Service `json:"-"`
}

// host is the Host of a path hook's request, or "" for the instance's address.
func (s Subject) host() string {
	for _, host := range append([]string{s.Routing.HealthHost}, s.Routing.Hosts...) {
		if host != "" && !strings.HasPrefix(host, "*") {
			return host
		}
	}
	return ""
}

// Rejection is a hook's verdict against the canary. Any other error means that it gave none.
type Rejection struct{ why string }

func (r *Rejection) Error() string { return r.why }

func (s Subject) reject(verdict string, output []byte) error {
	text := strings.ReplaceAll(string(output), s.Preview, "[preview]")
	text = strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-quoted):], ""))
	return &Rejection{strings.TrimSuffix(verdict+": "+text, ": ")}
}

// Run runs a hook. Load runs until ctx ends, unless it has a timeout; a check gets a minute.
func Run(ctx context.Context, h config.Hook, s Subject) error {
	if len(s.URLs) == 0 {
		return errors.New("no canary instance is running")
	}
	limit := h.Timeout.Or(time.Minute)
	if s.Point != release.Load || h.Timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	run := command
	if h.Path != "" {
		run = fetch
	} else if h.URL != "" {
		run = post
	}
	err := run(ctx, h, s)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return s.reject(fmt.Sprintf("it did not finish in %s", limit), nil)
	}
	return err
}

func fetch(ctx context.Context, h config.Hook, s Subject) error {
	for _, url := range s.URLs {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+h.Path, nil)
		if err != nil {
			return err
		}
		req.Host = cmp.Or(s.host(), req.Host)
		// The app's body is not quoted: it may show the container's settings.
		status, _, err := exchange(&http.Transport{DisableKeepAlives: true}, req)
		if err != nil {
			return err
		}
		verdict := fmt.Sprintf("GET %s answered %d", h.Path, status)
		if s.Routing.HealthHost == "" && (status == http.StatusBadRequest || status == http.StatusForbidden) {
			verdict += fmt.Sprintf(". If the app does not accept Host %s, set health_host to a name that it does", req.Host)
		}
		if status >= http.StatusBadRequest {
			return s.reject(verdict, nil)
		}
	}
	return nil
}

func post(ctx context.Context, h config.Hook, s Subject) error {
	body, _ := json.Marshal(s) // strings always encode
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Close = true
	transport, err := config.Endpoint{URL: h.URL, Token: h.Token}.Transport()
	if err != nil {
		return err
	}
	switch status, reply, err := exchange(transport, req); {
	case err != nil || status < http.StatusMultipleChoices:
		return err
	case status < http.StatusBadRequest, slices.Contains(noVerdict, status):
		return fmt.Errorf("its server answered %d", status)
	default:
		return s.reject(fmt.Sprintf("it answered %d", status), reply)
	}
}

// noVerdict lists the statuses that speak of the hook's server, not of the canary.
var noVerdict = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

func exchange(transport http.RoundTripper, req *http.Request) (status int, body []byte, err error) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	return resp.StatusCode, body, err
}

func command(ctx context.Context, h config.Hook, s Subject) error {
	cmd := exec.CommandContext(ctx, h.Command[0], h.Command[1:]...)
	// The daemon's own variables hold its tokens.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "SLUICE_HOOK=" + string(s.Point), "SLUICE_RELEASE=" + s.Release,
		"SLUICE_SERVICE=" + s.Service, "SLUICE_BASELINE=" + s.Baseline, "SLUICE_CANARY=" + s.Canary,
		"SLUICE_CANARY_URL=" + s.URLs[0], "SLUICE_PREVIEW=" + s.Preview,
	}
	// A script's children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	output := &tail{}
	cmd.Stdout, cmd.Stderr = output, output
	err := cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return s.reject(exit.String(), *output)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-4*quoted):]
	return len(p), nil
}
