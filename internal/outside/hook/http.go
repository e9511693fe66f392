package hook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"sluice/internal/config"
)

// host is the Host of a path hook's request, or "" for the instance's address.
func (s Subject) host() string {
	for _, host := range append([]string{s.Routing.HealthHost}, s.Routing.Hosts...) {
		if host != "" && !strings.HasPrefix(host, "*") {
			return host
		}
	}
	return ""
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
	status, reply, err := exchange(transport, req)
	switch {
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
