package onboard

import (
	"embed"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sluice/internal/config"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": strconv.Quote,
	"port":  portOf,
	"local": func(address string) string { return config.LocalURL(address, config.ServerTLS{}) },
}).ParseFS(files, "*.tmpl"))

const internalListener = "internal"

// Proposal is a configuration, and the steps that put it to work.
type Proposal struct {
	Services []Service
	// InCompose runs the gateway as a service of the project, where siblings can reach it by name.
	InCompose bool
	// ConfigFile, DataDir and PipelineToken are absolute paths.
	ConfigFile, DataDir, PipelineToken string

	API, Admin, Temporal, Public, Internal string
}

// Assign gives the daemons and each service an address that free accepts, starting from the defaults.
// No service becomes more public than it was: one that publishes no port is on the internal listener.
func (p *Proposal) Assign(defaults *config.Config, free func(address string) bool) {
	var taken []string
	next := func(host, from string) string {
		port, _ := strconv.Atoi(portOf(from)) // validated on load
		for ; port < 1<<16-1; port++ {
			if !slices.Contains(taken, strconv.Itoa(port)) && free(net.JoinHostPort(host, strconv.Itoa(port))) {
				break
			}
		}
		taken = append(taken, strconv.Itoa(port))
		return net.JoinHostPort(host, strconv.Itoa(port))
	}
	const loopback = "127.0.0.1"
	p.API, p.Admin, p.Temporal = next(loopback, defaults.API.Listen), next(loopback, defaults.Gateway.AdminListen), next(loopback, defaults.Temporal.Listen)
	// In a container, a listener is only as public as the port that Compose publishes for it.
	listen := func(host string) string {
		if p.InCompose {
			host = ""
		}
		return next(host, defaults.Gateway.Listen)
	}
	for i, s := range p.Services {
		if s.Releasable() && s.Published != "" {
			p.Services[i].Listener, p.Services[i].Address = "for-"+s.Name, listen(s.publishedHost())
			if p.Public == "" {
				p.Services[i].Listener, p.Public = config.PublicListener, p.Services[i].Address
			}
		}
	}
	if p.Public == "" {
		p.Public = listen(loopback)
	}
	if p.Internal = ":80"; !p.InCompose {
		p.Internal = listen(loopback)
	}
	for i, s := range p.Services {
		if s.Releasable() && s.Published == "" {
			p.Services[i].Listener, p.Services[i].Address = internalListener, p.Internal
		}
	}
}

// Releasable lists the services that the gateway will front, the published ones first.
func (p *Proposal) Releasable() []Service {
	services := slices.DeleteFunc(slices.Clone(p.Services), func(s Service) bool { return !s.Releasable() })
	slices.SortStableFunc(services, func(a, b Service) int { return before(a.Published != "", b.Published != "") })
	return services
}

// Networks lists the Compose networks that a gateway in the project must join, by their keys in its file.
func (p *Proposal) Networks() (keys []string) {
	for _, s := range p.Releasable() {
		for _, network := range s.Networks {
			keys = append(keys, strings.TrimPrefix(network, s.Project+"_"))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// WriteConfig writes the commented sluice.yaml.
func (p *Proposal) WriteConfig(w io.Writer) error {
	return templates.ExecuteTemplate(w, "sluice.yaml.tmpl", p)
}

// WriteSteps says what was found, how to put the gateway in front, and how to undo that.
func (p *Proposal) WriteSteps(w io.Writer) error {
	return templates.ExecuteTemplate(w, "steps.tmpl", p)
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }
