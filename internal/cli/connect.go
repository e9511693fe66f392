package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/secret"
	"sluice/internal/server/api"
)

// client finds sluiced: from the flag and the environment, or else from this host's configuration.
func (a *app) client() (*api.Client, error) {
	endpoint, err := a.endpoint()
	if err != nil {
		return nil, err
	}
	token, err := endpoint.Token.Read()
	if err != nil {
		return nil, fmt.Errorf("no token for %s (%w): set SLUICE_TOKEN", endpoint.URL, err)
	}
	tlsConfig, err := endpoint.TLS.Config()
	if err != nil {
		return nil, fmt.Errorf("certificate authority for %s: %w", endpoint.URL, err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig}
	return &api.Client{URL: endpoint.URL, Token: token, HTTP: &http.Client{Transport: transport}}, nil
}

func (a *app) endpoint() (config.Endpoint, error) {
	given := config.Endpoint{
		URL:   strings.TrimSuffix(cmp.Or(a.url, os.Getenv("SLUICE_URL")), "/"),
		Token: secret.Ref{File: os.Getenv("SLUICE_TOKEN_FILE")},
		TLS:   config.ClientTLS{CAFile: os.Getenv("SLUICE_CA_FILE")},
	}
	if os.Getenv("SLUICE_TOKEN") != "" {
		given.Token = secret.Ref{Env: "SLUICE_TOKEN"}
	}
	if err := given.Validate(); err != nil {
		return given, usageError(fmt.Errorf("the address of sluiced is not valid: %w", err))
	}
	if given.URL != "" && !given.Token.IsZero() {
		return given, nil
	}
	local, err := config.Local()
	// This host's own token must not travel to some other server.
	if given.URL != "" && (err != nil || given.URL != local.URL) {
		return given, fmt.Errorf("no token for %s: set SLUICE_TOKEN", given.URL)
	}
	local.Token, local.TLS = cmp.Or(given.Token, local.Token), cmp.Or(given.TLS, local.TLS)
	return local, err
}

// connected adapts a verb that needs sluiced to cobra.
func (a *app) connected(run func(ctx context.Context, c *api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client()
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
}

// completeService offers the services' names for a verb's first argument.
func (a *app) completeService(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	c, err := a.client()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	services, _ := c.Services(ctx) // a shell has nowhere to show an error
	for _, service := range services {
		names = append(names, service.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
