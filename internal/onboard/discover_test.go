package onboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// composed describes a container of the project shop, which the changes then adjust.
func composed(name, image, command string, changes ...func(*Facts)) Facts {
	f := Facts{
		Name: "shop-" + name + "-1", Project: "shop", ComposeName: name, Image: image, Build: image, Command: strings.Fields(command),
		Networks: []string{"shop_default"}, DNSNames: []string{name, "shop-" + name + "-1"}, Published: map[int]string{},
	}
	for _, change := range changes {
		change(&f)
	}
	return f
}

func exposes(port int) func(*Facts) { return func(f *Facts) { f.Ports = append(f.Ports, port) } }

func publishes(port int, address string) func(*Facts) {
	return func(f *Facts) { f.Ports, f.Published[port] = append(f.Ports, port), address }
}

func configured(text string) func(*Facts) {
	return func(f *Facts) {
		f.ProxyFiles = []File{{Path: "/etc/proxy.conf", HostPath: "/srv/shop/proxy.conf", Text: text}}
	}
}

func deaf(f *Facts) { f.Deaf = true }

func parts(services []Service) (all []string) {
	for _, s := range services {
		part := fmt.Sprint("port ", s.Port)
		switch {
		case s.Singleton != "":
			part = "singleton"
		case s.WorkerOf != "":
			part = "worker of " + s.WorkerOf
		case s.LeftOut != "":
			part = "left out"
		}
		for _, u := range s.Upstreams {
			part += fmt.Sprintf(", %s in %s", u.Target, u.Proxy)
		}
		all = append(all, s.Name+": "+part)
	}
	return all
}

func TestEachContainerIsGivenItsPart(t *testing.T) {
	web := composed("web", "shop", "gunicorn --workers 3 -k uvicorn.workers.UvicornWorker shop.wsgi", exposes(8000))
	public := publishes(443, "0.0.0.0:443")
	behindProxy := []string{"proxy: singleton", "web: port 8000, web:8000 in proxy"}
	for name, c := range map[string]struct {
		containers []Facts
		want       []string
	}{
		"nginx": {
			[]Facts{composed("proxy", "nginx:1.27", "", public, configured("location / { proxy_pass http://web:8000; }")), web},
			behindProxy,
		},
		"nginx in an image of the owner's, with an upstream block named as the service": {
			[]Facts{composed("proxy", "shop-proxy", "/usr/sbin/nginx -g daemon", public,
				configured("upstream web {\r\n\tserver web:8000;\r\n}\r\nlocation / {\r\n proxy_pass http://web;\r\n}")), web}, behindProxy,
		},
		"Caddy": {
			[]Facts{composed("proxy", "caddy:2", "", public, configured("shop.example\nreverse_proxy web:8000")), web}, behindProxy,
		},
		"Caddy's command line": {[]Facts{composed("proxy", "caddy:2", "caddy reverse-proxy --to web:8000", public), web}, behindProxy},
		"HAProxy": {
			[]Facts{composed("proxy", "haproxy", "", public, configured("backend b\n server web web:8000")), web}, behindProxy,
		},
		"an unreadable proxy":    {[]Facts{composed("proxy", "nginx", "", public), web}, behindProxy},
		"a target in a variable": {[]Facts{composed("proxy", "caddy", "", public, configured("reverse_proxy {$APP}")), web}, behindProxy},
		"a port known only to the proxy": {
			[]Facts{composed("proxy", "nginx", "", public, configured("proxy_pass http://web:8000/;")),
				composed("web", "shop", "gunicorn")},
			behindProxy,
		},
		"nginx that serves only files": {
			[]Facts{composed("site", "nginx", "", public, configured("server {\n root /srv;\n # proxy_pass http://web:8000;\n}")), web},
			[]string{"site: port 443", "web: port 8000"},
		},
		"nginx alone": {[]Facts{composed("site", "nginx", "", public)}, []string{"site: port 443"}},
		"FastCGI": {
			[]Facts{composed("proxy", "nginx", "", public, configured("fastcgi_pass php:9000;")),
				composed("php", "shop", "php-fpm", exposes(9000))},
			[]string{"proxy: singleton", "php: left out"},
		},
		"a worker by its command": {
			[]Facts{composed("mail", "shop", "celery -A shop worker", exposes(8000)), web},
			[]string{"mail: worker of web", "web: port 8000"},
		},
		"a worker by its name": {
			[]Facts{web, composed("worker", "shop", "./run", exposes(8000))}, []string{"web: port 8000", "worker: worker of web"},
		},
		"a worker by its silence": {
			[]Facts{composed("mail", "shop", "python send.py", exposes(8000), deaf), web},
			[]string{"mail: worker of web", "web: port 8000"},
		},
		"a worker built from the same Dockerfile": {
			[]Facts{composed("mail", "shop-mail", "python send.py", func(f *Facts) { f.Build = "shop" }), web},
			[]string{"mail: worker of web", "web: port 8000"},
		},
		"a second web service from one image": {
			[]Facts{composed("api", "shop", "gunicorn api.wsgi", exposes(8000)), web}, []string{"api: port 8000", "web: port 8000"},
		},
		"a published service with a worker's name": {
			[]Facts{composed("jobs", "shop", "gunicorn jobs.wsgi", publishes(8000, "0.0.0.0:81")), web},
			[]string{"jobs: port 8000", "web: port 8000"},
		},
		"a worker from another image": {
			[]Facts{web, composed("worker", "other", "./run", exposes(80), deaf)}, []string{"web: port 8000", "worker: left out"},
		},
		"a database": {[]Facts{composed("store", "postgres:17", "", exposes(5432)), web}, []string{"store: singleton", "web: port 8000"}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, parts(Discover(c.containers))) })
	}
}

func TestAHostThatTheAppAcceptsIsFound(t *testing.T) {
	for want, change := range map[string]func(*Facts){
		"localhost":      func(f *Facts) { f.HealthCommand = "CMD curl -f http://localhost:8000/up" },
		"header.example": func(f *Facts) { f.HealthCommand = "CMD-SHELL curl -H 'Host: header.example' http://127.0.0.1:8000/up" },
		"env.example":    func(f *Facts) { f.Env = map[string]string{"DJANGO_ALLOWED_HOSTS": `[".env.example", "other.example"]`} },
		"nginx.example":  func(f *Facts) { f.Env = map[string]string{"ALLOWED_HOSTS": "*"} },
	} {
		proxy := composed("proxy", "nginx", "", configured("server_name nginx.example;\nproxy_pass http://web:8000;"))
		assert.Equal(t, want, Discover([]Facts{composed("web", "shop", "", exposes(8000), change), proxy})[0].Host)
	}
}
