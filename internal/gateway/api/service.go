package api

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/internal/gateway/route"
	"sluice/internal/release"
	"sluice/internal/timespan"
)

// Service says which requests belong to a service, how to choose among its instances and how to
// check them. The gateway stores it as given: a zero field stands for its default.
type Service struct {
	Hosts []string `json:"hosts" koanf:"hosts"`
	// Paths limits the service to these path prefixes.
	Paths []string `json:"paths,omitempty" koanf:"paths"`
	// Listeners defaults to all that are not internal.
	Listeners []string `json:"listeners,omitempty" koanf:"listeners"`

	HealthPath string `json:"healthPath,omitempty" koanf:"health_path"`
	// HealthHost is the Host of a check. By default the gateway looks for one that the app accepts.
	HealthHost     string            `json:"healthHost,omitempty" koanf:"health_host"`
	HealthInterval timespan.Duration `json:"healthInterval,omitempty" koanf:"health_interval"`
	HealthTimeout  timespan.Duration `json:"healthTimeout,omitempty" koanf:"health_timeout"`

	// DefaultVersion serves the requests that pin no version.
	DefaultVersion string `json:"defaultVersion,omitempty" koanf:"default_version"`
	// StrictVersion refuses a pin that matches no routable version.
	StrictVersion bool              `json:"strictVersion,omitempty" koanf:"strict_version"`
	PingTolerance timespan.Duration `json:"pingTolerance,omitempty" koanf:"ping_tolerance"`
	TieBreaker    string            `json:"tieBreaker,omitempty" koanf:"tie_breaker"`
	Affinity      Affinity          `json:"affinity,omitzero" koanf:"affinity"`
	// Shield has the baseline answer a GET or HEAD that the canary fails.
	Shield bool `json:"shield,omitempty" koanf:"shield"`
	// Replay lets the gateway send reads again, to try a canary on them. It includes Shield.
	Replay *Replay `json:"replay,omitempty" koanf:"replay"`
	// Routes names routes that the gateway would not tell apart by itself.
	Routes []route.Pattern `json:"routes,omitempty" koanf:"routes"`
	// Blocked lists the versions whose files are never served in another's place.
	Blocked []string `json:"blocked,omitempty" koanf:"-"`

	// Protocol is what the instances speak: "http1" or "http2". By default only gRPC calls use HTTP/2.
	Protocol        string            `json:"protocol,omitempty" koanf:"protocol"`
	ConnectTimeout  timespan.Duration `json:"connectTimeout,omitempty" koanf:"connect_timeout"`
	ResponseTimeout timespan.Duration `json:"responseTimeout,omitempty" koanf:"response_timeout"`
}

// RoundRobin is the tie-breaker that is not random.
const RoundRobin = "round-robin"

// Affinity keeps each client on one version. The cookie serves requests that lack the header.
type Affinity struct {
	// Cookie gives every client one if true, and none if false. By default only browsers get one.
	Cookie *bool  `json:"cookie,omitempty" koanf:"cookie"`
	Header string `json:"header,omitempty" koanf:"header"`
}

// The limits on what a service and an instance may say.
const (
	MaxListLength = 100
	MaxTextLength = 255
)

var (
	hostPattern      = regexp.MustCompile(`^(\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?|\[[[:xdigit:]:.]+\])$`)
	containerPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	idPattern        = regexp.MustCompile(`^[A-Za-z0-9_][\w.@:+-]*$`)
)

type faults []error

func (f *faults) add(wrong bool, format string, args ...any) {
	if wrong {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

// Validate reports every setting that cannot work.
func (s Service) Validate() error {
	if max(len(s.Hosts), len(s.Paths), len(s.Listeners)) > MaxListLength {
		return fmt.Errorf("hosts, paths and listeners are each limited to %d entries", MaxListLength)
	}
	var f faults
	f.add(len(s.Hosts) == 0, `hosts is missing: list the host names that reach the service, or "*" for any`)
	for _, host := range s.Hosts {
		f.add(len(host) > MaxTextLength || !hostPattern.MatchString(host),
			`hosts: %.60q is not a name such as shop.example.com, *.example.com or * (leave out the scheme, port and path)`, host)
	}
	for _, prefix := range s.Paths {
		clean := prefix == "/" || strings.TrimSuffix(prefix, "/") == path.Clean(prefix)
		f.add(len(prefix) > MaxTextLength || !strings.HasPrefix(prefix, "/") || !clean || strings.ContainsAny(prefix, "*?#%"),
			"paths: %.60q is not a plain prefix such as /api", prefix)
	}
	if s.HealthPath != "" {
		_, err := url.ParseRequestURI(s.HealthPath)
		f.add(err != nil || len(s.HealthPath) > MaxTextLength || s.HealthPath[0] != '/' || strings.Contains(s.HealthPath, " "),
			"the health path %.60q is not a path such as /healthz", s.HealthPath)
	}
	f.add(len(s.HealthHost) > MaxTextLength || !httpguts.ValidHostHeader(s.HealthHost) || strings.Contains(s.HealthHost, "*"),
		"the health host %.60q is not a name such as shop.example.com (leave out the scheme and path)", s.HealthHost)
	f.add(s.HealthInterval != 0 && s.HealthInterval.Std() < 10*time.Millisecond, "the health interval must be at least 10ms")
	if s.DefaultVersion != "" {
		f = append(f, release.CheckName("the default version's", s.DefaultVersion))
	}
	f.add(!slices.Contains([]string{"", "random", RoundRobin}, s.TieBreaker), "the tie-breaker is %.60q; choose random or %s", s.TieBreaker, RoundRobin)
	f.add(!slices.Contains([]string{"", "http1", "http2"}, s.Protocol), "protocol is %.60q; choose http1 or http2 (which is h2c for an http URL)", s.Protocol)
	if err := route.CheckPatterns(s.Routes); err != nil {
		f = append(f, fmt.Errorf("routes: %w", err))
	}
	f.add(len(s.Blocked) > MaxListLength, "blocked is limited to %d versions", MaxListLength)
	f = append(f, s.Replay.validate())
	header := s.Affinity.Header
	f.add(header != "" && (len(header) > MaxTextLength || !httpguts.ValidHeaderFieldName(header)), "affinity: %.60q is not a header name", header)
	return errors.Join(f...)
}

// CheckInstanceID accepts container names, with a host after an @.
func CheckInstanceID(id string) error {
	if len(id) > MaxTextLength || !idPattern.MatchString(id) {
		return fmt.Errorf("instance id %.60q is not valid: use 1 to %d letters, digits and _ . - + : @", id, MaxTextLength)
	}
	return nil
}

// CheckWeight reports a weight outside the gateway's range.
func CheckWeight(weight, maxWeight int) error {
	if weight < 0 || weight > maxWeight {
		return fmt.Errorf("weight %d is out of range: use 0 to %d", weight, maxWeight)
	}
	return nil
}

// Validate reports every setting that cannot work.
func (in Instance) Validate(maxWeight int) error {
	_, err := in.Target()
	f := faults{release.CheckName("version", in.Version), err}
	if in.Weight != nil {
		f = append(f, CheckWeight(*in.Weight, maxWeight))
	}
	if in.Region != "" {
		f = append(f, release.CheckName("region", in.Region))
	}
	f.add(in.Container != Container{} && (!containerPattern.MatchString(in.Container.ID) || !in.Container.Subnet.Addr().Is4()),
		"container needs an id of 64 hexadecimal digits, and a subnet such as 172.18.0.0/16")
	f.add(len(in.Incarnation) > MaxTextLength, "incarnation is limited to %d bytes", MaxTextLength)
	return errors.Join(f...)
}

// Target parses the instance's URL.
func (in Instance) Target() (*url.URL, error) {
	u, err := url.Parse(in.URL)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || len(in.URL) > 2*MaxTextLength || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User != nil || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		// The URL is not repeated, as it may hold a password.
		return nil, errors.New("url must look like http://HOST:PORT or https://HOST:PORT, with no path or credentials")
	}
	return u, nil
}
