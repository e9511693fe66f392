package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/server/api"
)

// client finds sluiced: from the flag and the environment, or else from this host's configuration.
func (a *app) client() (*api.Client, error) {
	c := &api.Client{URL: cmp.Or(a.url, os.Getenv("SLUICE_URL")), Token: strings.TrimSpace(os.Getenv("SLUICE_TOKEN"))}
	if path := os.Getenv("SLUICE_TOKEN_FILE"); path != "" && c.Token == "" {
		token, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("SLUICE_TOKEN_FILE: %w", err)
		}
		c.Token = strings.TrimSpace(string(token))
	}
	if c.URL == "" || c.Token == "" {
		if err := useLocal(c); err != nil {
			return nil, err
		}
	}
	if address, err := url.Parse(c.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, usageError(fmt.Errorf("%q is not an address of sluiced: write it as https://host:port or http://host:port", c.URL))
	}
	if path := os.Getenv("SLUICE_CA_FILE"); path != "" {
		return c, trust(c, path)
	}
	return c, nil
}

func useLocal(c *api.Client) error {
	address, token, err := config.Local()
	c.URL = cmp.Or(c.URL, address)
	switch {
	case c.Token != "" && c.URL != "":
		return nil
	case err != nil:
		return err
	case strings.TrimSuffix(c.URL, "/") != address:
		// This host's own token must not travel to some other server.
		return errors.New("no token for " + c.URL + ": set SLUICE_TOKEN")
	}
	c.Token = token
	return nil
}

func trust(c *api.Client, path string) error {
	pem, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("SLUICE_CA_FILE: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("SLUICE_CA_FILE: %s holds no PEM certificate", path)
	}
	c.HTTP = &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return nil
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
