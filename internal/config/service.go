package config

import (
	_ "crypto/sha256" // reference parses only digests whose hash is linked
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/distribution/reference"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// Service is something that Sluice releases.
type Service struct {
	Routing   api.Service      `koanf:",squash"`
	Reporting ServiceReporting `koanf:",squash"`

	// The baseline is the named containers, or those of a Compose service.
	Containers  []string `koanf:"container"`
	Compose     Compose  `koanf:"compose"`
	DockerHosts []string `koanf:"docker_hosts"`
	Port        int      `koanf:"port"`
	Address     Address  `koanf:"address"`
	Network     string   `koanf:"network"`

	// What callers may ask for.
	Images       []string `koanf:"images"`
	AllowedEnv   []string `koanf:"allowed_env"`
	Plan         string   `koanf:"plan"`
	AllowedPlans []string `koanf:"allowed_plans"`

	// Migrate is the command of a one-off container that runs before the canary.
	Migrate []string `koanf:"migrate"`
	// Workers follow the service's version: Compose services of its project or, beside Containers, containers.
	Workers []string `koanf:"workers"`
	// WatchAfterPromotion is nil for the default, since 0 turns the watch off.
	WatchAfterPromotion *timespan.Duration `koanf:"watch_after_promotion"`

	Singleton bool   `koanf:"singleton"`
	Risk      string `koanf:"risk"`
	// ShareMounts declares that two versions may write to the service's mounts at once.
	ShareMounts bool `koanf:"share_mounts"`
	// Checks are commands that must succeed in both images.
	Checks    [][]string        `koanf:"checks"`
	CanaryEnv map[string]string `koanf:"canary_env"`
	// Control, if false, starts no fresh copy of the live version beside the canary.
	Control    *bool         `koanf:"control"`
	BlockKey   string        `koanf:"block_key"`
	Promotion  Promotion     `koanf:"promotion"`
	RestoreURL string        `koanf:"restore_url"`
	Hooks      release.Hooks `koanf:"hooks"`
	Gates      gate.Config   `koanf:"gates"`
	Queries    []gate.Query  `koanf:"queries"`

	Drain        timespan.Duration `koanf:"drain"`
	ReadyTimeout timespan.Duration `koanf:"ready_timeout"`
	Lease        timespan.Duration `koanf:"lease"`
}

// Compose names a service of a Compose project.
type Compose struct {
	Project string `koanf:"project"`
	Service string `koanf:"service"`
	// PinFile is a file that the owner passes to Compose with -f, so that an override file would not be read.
	PinFile string `koanf:"pin_file" path:"true"`
}

// Address is how gateways reach a service's containers. Empty lets sluiced choose.
type Address string

// The ways to reach a container.
const (
	ByIP        Address = "ip"
	ByName      Address = "name"
	ByPublished Address = "published"
)

// Promotion is what becomes of the containers after the commit. Empty means Recreate.
type Promotion string

// The promotion modes.
const (
	Recreate Promotion = "recreate"
	Keep     Promotion = "keep"
)

// HighRisk is the risk of a service that needs a longer, approved bake.
const HighRisk = "high"

// HasControl reports whether a release starts a control.
func (s Service) HasControl() bool { return s.Control == nil || *s.Control }

// DrainTime is how long open requests may run on an instance that is leaving.
func (s Service) DrainTime() time.Duration { return s.Drain.Or(90 * time.Second) }

// ReadyTime is how long a new container may take to become ready.
func (s Service) ReadyTime() time.Duration { return s.ReadyTimeout.Or(5 * time.Minute) }

// Service returns a service's settings, or an error that suggests another name.
func (c *Config) Service(name string) (Service, error) {
	s, ok := c.Services[name]
	switch {
	case ok:
		return s, nil
	case len(c.Services) == 0:
		return s, fmt.Errorf("there is no service %.60q: sluice.yaml lists none under services", name)
	default:
		nearest := Nearest(name, slices.Collect(maps.Keys(c.Services)))
		return s, fmt.Errorf("there is no service %.60q in sluice.yaml; the nearest is %q", name, nearest)
	}
}

func (c *Config) checkService(s Service) error {
	errs := []error{
		s.checkParts(),
		s.Reporting.Validate(), under("gates", s.Gates.Validate()), under("hooks", c.checkHooks(s.Hooks)),
		oneOf("address", s.Address, ByIP, ByName, ByPublished), oneOf("promotion", s.Promotion, Recreate, Keep),
		oneOf("risk", s.Risk, "low", HighRisk), under("restore_url", checkURL(s.RestoreURL)),
	}
	fault := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	composed := s.Compose.Project != "" && s.Compose.Service != ""
	fault(composed == (len(s.Containers) > 0), "name the baseline with either container: NAME or compose: {project: P, service: S}")
	fault(!s.Singleton && len(s.Routing.Hosts) == 0, `hosts is missing: list the host names that reach the service, or "*" for any`)
	fault(!s.Singleton && (s.Port < 1 || s.Port > 65535), "port must be the one that the container listens on, from 1 to 65535")
	if len(s.Routing.Hosts) > 0 {
		check := c.Gateway.CheckService
		if len(c.Gateways) > 0 { // they have files of their own
			check = api.Service.Validate
		}
		errs = append(errs, check(s.Routing))
	}
	fault(s.Promotion == Keep && len(s.CanaryEnv) > 0, "promotion: keep would leave canary_env in force after the release; use recreate")
	fault(s.Lease != 0 && s.Lease.Std() < 2*time.Second, "lease must be at least 2s")
	fault(slices.ContainsFunc(s.Checks, func(command []string) bool { return len(command) == 0 }), "checks holds an empty command")
	fault(len(s.Queries) > 0 && c.Prometheus.URL == "", "queries need a server: set the top-level key prometheus.url")
	for i, query := range s.Queries {
		errs = append(errs, under("queries", query.Validate()))
		repeated := slices.ContainsFunc(s.Queries[:i], func(q gate.Query) bool { return q.Name == query.Name })
		fault(repeated, "queries: two gates are named %q", query.Name)
	}
	for _, image := range s.Images {
		named, err := reference.ParseNormalizedNamed(image)
		fault(err != nil || !reference.IsNameOnly(named),
			"images: %q is not a repository, such as registry.example.com/shop/checkout (leave out the tag)", image)
	}
	for _, host := range s.DockerHosts {
		_, known := c.Engines()[host]
		fault(!known, "docker_hosts: %q is not defined under the top-level key docker_hosts", host)
	}
	for _, name := range append([]string{s.Plan}, s.AllowedPlans...) {
		if name != "" {
			_, err := c.Plan(name)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// checkOwnership refuses two services with the same baseline, whose releases would undo each other.
func (c *Config) checkOwnership() error {
	owners := map[hosted]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		for _, baseline := range c.baselinesOf(c.Services[name]) {
			if other, taken := owners[baseline]; taken {
				return fmt.Errorf("services.%s: %s is already the baseline of service %s", name, baseline.name, other)
			}
			owners[baseline] = name
		}
	}
	return c.checkWorkers(owners)
}

func oneOf[T ~string](key string, value T, choices ...T) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q; choose from %q", key, value, choices)
}
