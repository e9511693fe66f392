// Package config reads and validates sluice.yaml, which serves both daemons.
package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"sluice/internal/auth"
	"sluice/internal/release"
	"sluice/internal/secret"
	"sluice/internal/timespan"
)

// Config is the whole file.
type Config struct {
	DataDir string       `koanf:"data_dir" path:"true"`
	API     API          `koanf:"api"`
	Tokens  []auth.Token `koanf:"tokens"`
	// Gateway sets up sluice-gateway. Gateways tells sluiced where to find them, if not just that one.
	Gateway     Gateway                 `koanf:"gateway"`
	Gateways    []Endpoint              `koanf:"gateways"`
	Temporal    Temporal                `koanf:"temporal"`
	Ledger      Ledger                  `koanf:"ledger"`
	DockerHosts map[string]DockerHost   `koanf:"docker_hosts"`
	Prometheus  Endpoint                `koanf:"prometheus"`
	Reporting   Reporting               `koanf:",squash"`
	Hooks       map[string]Hook         `koanf:"hooks"`
	Plans       map[string]release.Plan `koanf:"plans"`
	Services    map[string]Service      `koanf:"services"`
}

// API is sluiced's listener.
type API struct {
	Listen string `koanf:"listen"`
	// URL is how people reach the listener, for links in statuses and notifications.
	URL string    `koanf:"url"`
	TLS ServerTLS `koanf:"tls"`
}

// Ledger chooses the database.
type Ledger struct {
	// Postgres holds a connection URL. Without it the ledger is a SQLite file in the data directory.
	Postgres  secret.Ref        `koanf:"postgres"`
	Retention timespan.Duration `koanf:"retention"`
}

// RetentionTime is how long the samples, logs and timeline of a release are kept after it ends.
func (l Ledger) RetentionTime() time.Duration { return l.Retention.Or(90 * 24 * time.Hour) }

// Default is the configuration before any file, variable or flag.
func Default() Config {
	return Config{
		DataDir:  defaultDataDir(),
		API:      API{Listen: "127.0.0.1:8090"},
		Gateway:  defaultGateway(),
		Temporal: defaultTemporal(),
	}
}

func defaultDataDir() string {
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		return filepath.Join(home, ".local", "state", "sluice")
	}
	return "/var/lib/sluice"
}

// Validate reports every setting that cannot work, each under its key.
func (c *Config) Validate() error {
	errs := []error{
		under("api.listen", checkListen(c.API.Listen)), under("api.url", checkURL(c.API.URL)), under("api.tls", c.API.TLS.Validate()),
		under("gateway", c.Gateway.Validate()), under("temporal", c.Temporal.Validate()),
		under("prometheus", c.Prometheus.Validate()), c.checkReporting(), c.checkOwnership(),
	}
	for _, token := range c.Tokens {
		errs = append(errs, under("tokens", token.Validate()))
	}
	for i, gateway := range c.Gateways {
		if gateway.URL == "" {
			errs = append(errs, fmt.Errorf("gateways[%d]: url is missing", i))
		}
		errs = append(errs, under(fmt.Sprintf("gateways[%d]", i), gateway.Validate()))
	}
	errs = append(errs,
		checkEach("docker_hosts", c.DockerHosts, DockerHost.validate), checkEach("hooks", c.Hooks, Hook.validate),
		checkEach("plans", c.Plans, c.checkPlan), checkEach("services", c.Services, c.checkService))
	return errors.Join(errs...)
}

func checkEach[T any](section string, entries map[string]T, check func(T) error) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		errs = append(errs, under(section, release.CheckName("the", name)), under(section+"."+name, check(entries[name])))
	}
	return errors.Join(errs...)
}

// under puts a key before each line of an error.
func under(key string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(key + ": " + strings.ReplaceAll(err.Error(), "\n", "\n"+key+": "))
}

func checkListen(address string) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return fmt.Errorf("%q is not an address such as 127.0.0.1:8090 or :8090", address)
	}
	return nil
}
