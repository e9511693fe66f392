// Package onboard proposes a configuration for the containers that a host already runs.
package onboard

import (
	"cmp"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/docker"
)

// Service is a group of running containers, and what could be told about it.
type Service struct {
	Name string
	// Either Project and ComposeName are set, or Container.
	Project, ComposeName, Container string
	Image                           string
	Replicas                        int
	// Singleton says why two versions must not run at once, if they must not.
	Singleton string
	// Port is 0 if the containers name none.
	Port       int
	OtherPorts []int
	HealthPath string
	// Published is the host address that leads to Port, if there is one.
	Published string
	Networks  []string
	// Mounts are the writable ones of a service with one replica.
	Mounts []string

	// Listener names the gateway listener that serves it, at Address.
	Listener, Address string
}

// Releasable reports whether the gateway can front the service.
func (s Service) Releasable() bool { return s.Singleton == "" && s.Port != 0 }

var (
	stores = regexp.MustCompile(`(^|[-_.])(postgres(ql)?|postgis|pgvector|timescaledb|pgbouncer|mysql|mariadb|percona|mssql|mongo(db)?|redis|valkey|keydb|dragonfly|memcached|` +
		`rabbitmq|kafka|redpanda|zookeeper|nats|mosquitto|elasticsearch|opensearch|meilisearch|typesense|solr|clickhouse|cassandra|scylla|couchdb|cockroach|influxdb|neo4j|` +
		`qdrant|etcd|consul|vault|minio|prometheus|temporal)([-_.]server|[-_.]stack)?$|^(db|database|cache)$`)
	storePorts  = []int{1433, 3306, 5432, 5672, 6379, 9042, 9092, 9200, 11211, 27017}
	frontDoors  = []string{"traefik", "nginx-proxy", "nginx-proxy-manager", "sluice-gateway", "sluiced"}
	usualPorts  = []int{80, 8080, 8000, 3000, 5000}
	healthCheck = regexp.MustCompile(`https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::(\d+))?(/[\w./-]*)?`)
)

// Discover groups running containers into services. With a project, it looks only at that one.
func Discover(containers []docker.Container, project string) (services []Service) {
	for _, c := range containers {
		if c.Role() == docker.Canary || c.Label(docker.ComposeFiles) != "" && !c.Composed() { // nor is a one-off "compose run" a service
			continue
		}
		s := describe(c)
		if project != "" && s.Project != project {
			continue
		}
		if i := slices.IndexFunc(services, func(known Service) bool {
			return s.Project != "" && known.Project == s.Project && known.ComposeName == s.ComposeName
		}); i >= 0 {
			services[i].Replicas++
			services[i].Mounts = nil
		} else {
			services = append(services, s)
		}
	}
	uses := map[string]int{}
	for _, s := range services {
		uses[s.Name]++
	}
	for i, s := range services {
		if uses[s.Name] > 1 && s.Project != "" {
			services[i].Name = s.Project + "-" + s.Name
		}
	}
	return services
}

func describe(c docker.Container) Service {
	s := Service{Name: c.Name(), Container: c.Name(), Image: c.Image(), Replicas: 1, Networks: c.Networks(), Mounts: c.WritableMounts()}
	if c.Composed() {
		s.Project, s.ComposeName, s.Container = c.Label(docker.ComposeProject), c.Label(docker.ComposeService), ""
		s.Name = strings.TrimLeft(s.ComposeName, "._-")
	}
	ports, program := c.Ports(), path.Base(docker.Repository(c.Image()))
	switch {
	case stores.MatchString(program) || stores.MatchString(s.Name) || slices.ContainsFunc(ports, func(p int) bool { return slices.Contains(storePorts, p) }):
		s.Singleton = "it looks like a database, cache or queue"
	case slices.Contains(frontDoors, program):
		s.Singleton = "it is part of the front door"
	case c.SharesNetworkStack():
		s.Singleton = "it has no network of its own, so two would collide"
	}

	checked := 0
	if match := healthCheck.FindStringSubmatch(c.HealthCommand()); match != nil {
		checked, _ = strconv.Atoi(cmp.Or(match[1], "80")) // digits, by the pattern
		s.HealthPath = cmp.Or(match[2], "/")
		if !slices.Contains(ports, checked) {
			ports = append(ports, checked)
		}
	}
	// The best port is published, then health-checked, then a usual one for HTTP.
	slices.SortStableFunc(ports, func(a, b int) int {
		return cmp.Or(before(len(c.Published(a)) > 0, len(c.Published(b)) > 0), before(a == checked, b == checked),
			before(slices.Contains(usualPorts, a), slices.Contains(usualPorts, b)))
	})
	if len(ports) > 0 {
		s.Port, s.OtherPorts = ports[0], ports[1:]
		if published := c.Published(s.Port); len(published) > 0 {
			s.Published = published[0]
		}
	}
	if s.Port != checked {
		s.HealthPath = ""
	}
	return s
}

// before orders the side for which something holds first.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// publishedHost is the interface that the service is published on, or "" for all.
func (s Service) publishedHost() string {
	host, _, _ := net.SplitHostPort(s.Published) // Docker wrote it
	if net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return host
}
