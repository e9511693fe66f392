package onboard

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/outside/docker"
)

// proxyDirectories holds the programs that can be reverse proxies, and where their images keep their settings.
var proxyDirectories = map[string]string{
	"nginx": "/etc/nginx", "openresty": "/etc/nginx", "caddy": "/etc/caddy", "haproxy": "/usr/local/etc/haproxy",
	"httpd": "/usr/local/apache2/conf", "traefik": "/etc/traefik", "envoy": "/etc/envoy",
}

var (
	// forwards matches a line by which nginx, Caddy, HAProxy or Apache sends requests on.
	forwards = regexp.MustCompile(
		`(?i)\b(proxy_pass|grpc_pass|reverse[_-]proxy|ProxyPass|php_fastcgi|(fastcgi|uwsgi)_pass)\s|^\s*(server|to|set)\s+[^\s{]`)
	notHTTP    = regexp.MustCompile(`\b(php_fastcgi|(fastcgi|uwsgi)_pass)\s`)
	serverName = regexp.MustCompile(`(?m)^\s*server_name\s+([\w.-]+\.[\w-]+)[\s;]`)
	// endpoint matches a word of such a line that may be a host, with its port if it has one.
	endpoint = regexp.MustCompile(`(?:^|[\s"']|://)(([A-Za-z0-9][\w.-]*)(?::(\d+))?)`)
)

// Upstream is a place where a front proxy names a service.
type Upstream struct {
	// Proxy is the proxy's service, and Program what it runs.
	Proxy, Program string
	// File has no Path if the proxy's configuration could not be read, or the service is named on its command line.
	File File
	// Target is the service as it is written there, such as web:8000.
	Target string

	port    int
	notHTTP bool
}

// Nginx reports whether the proxy has to be told to pass on the host, the scheme and the client.
func (u Upstream) Nginx() bool { return u.Program == "nginx" || u.Program == "openresty" }

func (f Facts) program() string { return path.Base(docker.Repository(f.Image)) }

// proxyProgram names the web server that the container runs, going by its command, image and name, or is "".
func (f Facts) proxyProgram() string {
	words := strings.Fields(strings.Join(f.Command, " "))
	for _, word := range append(words, strings.TrimSuffix(f.program(), "-unprivileged"), f.ComposeName) {
		if _, ok := proxyDirectories[path.Base(word)]; ok {
			return path.Base(word)
		}
	}
	return ""
}

// upstreams finds the places where a proxy sends requests to another container.
func (f Facts) upstreams(to Facts) (found []Upstream) {
	for _, file := range append([]File{{Text: strings.Join(f.Command, " ")}}, f.ProxyFiles...) {
		for line := range strings.Lines(file.Text) {
			line, _, _ = strings.Cut(line, "#")
			if !forwards.MatchString(line) {
				continue
			}
			for _, match := range endpoint.FindAllStringSubmatch(line, -1) {
				target, host := match[1], match[2]
				port, _ := strconv.Atoi(cmp.Or(match[3], "80")) // digits, by the pattern
				// Without a port, the word may be the name of an upstream block or of a HAProxy server.
				label := match[3] == "" && strings.Contains(file.Text, host+":")
				known := slices.ContainsFunc(found, func(u Upstream) bool { return u.File.Path == file.Path && u.Target == target })
				if slices.Contains(to.DNSNames, host) && !label && !known {
					found = append(found, Upstream{File: file, Target: target, port: port, notHTTP: notHTTP.MatchString(line)})
				}
			}
		}
	}
	return found
}

// servesOnlyFiles reports whether a web server's configuration was read, and sends requests nowhere else.
func (f Facts) servesOnlyFiles() bool {
	for _, file := range f.ProxyFiles {
		for line := range strings.Lines(file.Text) {
			line, _, _ = strings.Cut(line, "#")
			if forwards.MatchString(line) && !strings.HasPrefix(strings.TrimSpace(line), "set") {
				return false
			}
		}
	}
	return len(f.ProxyFiles) > 0 && slices.Contains([]string{"nginx", "caddy", "httpd"}, f.proxyProgram())
}

// findFronts marks the proxies that stand in front of other services, and notes where they name each one.
func findFronts(services []Service) {
	for i := range services {
		proxy := &services[i]
		program := proxy.facts.proxyProgram()
		if program == "" {
			continue
		}
		var neighbours []*Service
		named := false
		for j := range services {
			s := &services[j]
			shared := slices.ContainsFunc(s.Networks, func(network string) bool { return slices.Contains(proxy.Networks, network) })
			if i == j || !shared || s.Singleton != "" {
				continue
			}
			for _, upstream := range proxy.facts.upstreams(s.facts) {
				upstream.Proxy, upstream.Program, named = proxy.dockerName(), program, true
				s.behind(upstream)
			}
			if s.Project == proxy.Project && s.Port != 0 && s.Published == "" && !s.looksLikeWorker() && s.facts.proxyProgram() == "" {
				neighbours = append(neighbours, s)
			}
		}
		// Labels, variables and unusual files can hide what a proxy leads to.
		guessed := !named && !proxy.facts.servesOnlyFiles() && proxy.Published != "" && len(neighbours) > 0
		if guessed {
			for _, s := range neighbours {
				s.behind(Upstream{
					Proxy: proxy.dockerName(), Program: program,
					Target: s.dockerName() + ":" + strconv.Itoa(s.Port), port: s.Port,
				})
			}
		}
		if named || guessed {
			proxy.Singleton = "it is the front proxy, and stays in front"
		}
	}
}

// behind records that a proxy leads to the service, which also settles its port.
func (s *Service) behind(u Upstream) {
	switch {
	case u.notHTTP:
		s.LeftOut = u.Proxy + " speaks FastCGI or uwsgi to it, and the gateway carries only HTTP"
		return
	case len(s.Upstreams) == 0:
		s.usePort(u.port)
	case u.port != s.Port:
		return
	}
	s.Upstreams = append(s.Upstreams, u)
	if match := serverName.FindStringSubmatch(u.File.Text); match != nil && s.Host == "" {
		s.Host = match[1]
	}
}
