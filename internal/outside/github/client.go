package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v60/github"

	"sluice/internal/config"
	"sluice/internal/ledger/outbox"
)

func newClient(cfg config.GitHub) (*github.Client, error) {
	base := cmp.Or(cfg.URL, "https://api.github.com")
	transport, err := config.Endpoint{URL: base, Token: cfg.Token, TLS: cfg.TLS}.Transport()
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{Transport: transport}
	client, err := github.NewClient(httpClient).WithEnterpriseURLs(base, base)
	if err != nil {
		return nil, err
	}
	if !cfg.Token.IsZero() {
		_, err := cfg.Token.Read()
		return client, err
	}
	key, err := cfg.App.PrivateKey.Read()
	if err != nil {
		return nil, err
	}
	app, err := ghinstallation.New(transport, cfg.App.ID, cfg.App.InstallationID, []byte(key))
	if err != nil {
		return nil, fmt.Errorf("app.private_key is not the App's PEM key: %w", err)
	}
	app.BaseURL = strings.TrimSuffix(client.BaseURL.String(), "/")
	return github.NewClient(&http.Client{Transport: app}).WithEnterpriseURLs(base, base)
}

// classify tells the outbox what to do about an error. go-github recognises a rate limit only in
// a 403, and leaves a 429 to its caller.
func classify(err error) error {
	if limit, ok := errors.AsType[*github.RateLimitError](err); ok {
		if limit.Response.Header.Get("Retry-After") != "" {
			return outbox.ByStatus(err, limit.Response)
		}
		return outbox.Limited(err, time.Until(limit.Rate.Reset.Time))
	}
	if limit, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return outbox.Limited(err, cmp.Or(limit.GetRetryAfter(), time.Minute))
	}
	refusal, ok := errors.AsType[*github.ErrorResponse](err)
	switch {
	case !ok:
		return err
	case strings.Contains(refusal.Message, "rate limit"):
		return outbox.Limited(err, outbox.RetryAfter(refusal.Response.Header))
	case refusal.Response.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("%w. Check the repository's name, and that the token may write its deployments", err)
	}
	return outbox.ByStatus(err, refusal.Response)
}
