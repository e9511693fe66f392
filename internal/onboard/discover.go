package onboard

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	// LeftOut says why the gateway cannot front it, if there is another reason.
	LeftOut string
	// WorkerOf names the service that it works for. Workers are its own, by their Compose or container names.
	WorkerOf string
	Workers  []string
	// Port is 0 if the containers name none.
	Port       int
	OtherPorts []int
	HealthPath string
	// Host is a name that the app is known to accept, or "".
	Host string
	// Published is the host address that leads to Port, if there is one.
	Published string
	Upstreams []Upstream
	Networks  []string
	// Mounts are the writable ones of a service with one replica.
	Mounts []string

	// Listener names the gateway listener that serves it, at Address.
	Listener, Address string

	facts Facts
}

// Releasable reports whether the gateway can front the service.
func (s Service) Releasable() bool {
	return s.Singleton == "" && s.LeftOut == "" && s.WorkerOf == "" && s.Port != 0
}

// dockerName is what the owner calls the service in Compose or Docker.
func (s Service) dockerName() string { return cmp.Or(s.ComposeName, s.Container) }

var (
	stores = regexp.MustCompile(`(^|[-_.])(postgres(ql)?|postgis|pgvector|timescaledb|pgbouncer|mysql|mariadb|percona|mssql|mongo(db)?|` +
		`redis|valkey|keydb|dragonfly|memcached|rabbitmq|kafka|redpanda|zookeeper|nats|mosquitto|elasticsearch|opensearch|meilisearch|` +
		`typesense|solr|clickhouse|cassandra|scylla|couchdb|cockroach|influxdb|neo4j|qdrant|etcd|consul|vault|minio|prometheus|temporal)` +
		`([-_.]server|[-_.]stack)?$|^(db|database|cache)$`)
	storePorts  = []int{1433, 3306, 5432, 5672, 6379, 9042, 9092, 9200, 11211, 27017}
	frontDoors  = []string{"traefik", "nginx-proxy", "nginx-proxy-manager", "caddy-docker-proxy", "swag", gatewayName, "sluiced"}
	usualPorts  = []int{80, 8080, 8000, 3000, 5000}
	healthCheck = regexp.MustCompile(`https?://(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::(\d+))?(/[\w./-]*)?`)
	hostHeader  = regexp.MustCompile(`(?i)\bHost['"]?:\s*['"]?(\w[\w.-]*)`)
	hostName    = regexp.MustCompile(`\w[\w.-]*`)
	// hostVariables are where Django, Rails and their kin are usually told which hosts to accept.
	hostVariables = []string{"ALLOWED_HOSTS", "DJANGO_ALLOWED_HOSTS", "RAILS_HOSTS", "TRUSTED_HOSTS", "VIRTUAL_HOST"}
)

// Discover groups containers into services, and tells what part each one plays.
func Discover(containers []Facts) (services []Service) {
	for _, f := range containers {
		i := slices.IndexFunc(services, func(known Service) bool {
			return f.Project != "" && known.Project == f.Project && known.ComposeName == f.ComposeName
		})
		if i < 0 {
			services = append(services, describe(f))
			continue
		}
		services[i].Replicas++
		services[i].Mounts = nil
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
	findFronts(services)
	findWorkers(services)
	for i, s := range services {
		if s.Port == 0 && s.Singleton == "" && s.WorkerOf == "" {
			services[i].LeftOut = cmp.Or(s.LeftOut, "it exposes no port")
		}
	}
	return services
}

func describe(f Facts) Service {
	s := Service{Name: f.Name, Container: f.Name, Image: f.Image, Replicas: 1, Networks: f.Networks, Mounts: f.Mounts, facts: f}
	if f.Project != "" {
		s.Project, s.ComposeName, s.Container = f.Project, f.ComposeName, ""
		s.Name = strings.TrimLeft(s.ComposeName, "._-")
	}
	storePort := slices.ContainsFunc(f.Ports, func(port int) bool { return slices.Contains(storePorts, port) })
	switch {
	case stores.MatchString(f.program()) || stores.MatchString(s.Name) || storePort:
		s.Singleton = "it looks like a database, cache or queue"
	case slices.Contains(frontDoors, f.program()) || s.Name == gatewayName:
		s.Singleton = "it is part of the front door"
	case f.SharesNetworkStack:
		s.Singleton = "it has no network of its own, so two would collide"
	}

	ports := slices.Clone(f.Ports)
	check := parseHealthCheck(f.HealthCommand)
	if check.port != 0 && !slices.Contains(ports, check.port) {
		ports = append(ports, check.port)
	}
	// The best port is published, then health-checked, then a usual one for HTTP.
	slices.SortStableFunc(ports, func(a, b int) int {
		return cmp.Or(before(f.Published[a] != "", f.Published[b] != ""), before(a == check.port, b == check.port),
			before(slices.Contains(usualPorts, a), slices.Contains(usualPorts, b)))
	})
	if len(ports) > 0 {
		s.usePort(ports[0])
	}
	return s
}

// usePort sets the port that the gateway will call, and all that follows from it.
func (s *Service) usePort(port int) {
	s.Port, s.Published = port, s.facts.Published[port]
	s.OtherPorts = slices.DeleteFunc(slices.Clone(s.facts.Ports), func(other int) bool { return other == port })
	s.HealthPath, s.Host = "", ""
	if check := parseHealthCheck(s.facts.HealthCommand); check.port == port {
		s.HealthPath, s.Host = check.path, check.host
	}
	for _, name := range hostVariables {
		s.Host = cmp.Or(s.Host, hostName.FindString(s.facts.Env[name]))
	}
}

// httpCheck is the request that Docker's health check makes.
type httpCheck struct {
	host, path string
	port       int
}

func parseHealthCheck(command string) httpCheck {
	url := healthCheck.FindStringSubmatch(command)
	if url == nil {
		return httpCheck{}
	}
	check := httpCheck{host: url[1], path: cmp.Or(url[3], "/")}
	check.port, _ = strconv.Atoi(cmp.Or(url[2], "80")) // digits, by the pattern
	if header := hostHeader.FindStringSubmatch(command); header != nil {
		check.host = header[1]
	}
	return check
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
