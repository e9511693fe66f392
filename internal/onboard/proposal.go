package onboard

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/kballard/go-shellquote"

	"sluice/internal/config"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": strconv.Quote,
	"shell": shellquote.Join,
	"port":  portOf,
	"join":  strings.Join,
	"local": func(address string) string { return config.LocalURL(address, config.ServerTLS{}) },
}).ParseFS(files, "*.tmpl"))

const (
	internalListener = "internal"
	// gatewayName is the gateway's service in a Compose project.
	gatewayName = "sluice-gateway"
)

// Proposal is a configuration, and the steps that put it to work.
type Proposal struct {
	Services []Service
	// InCompose runs the gateway as a service of the project, where siblings can reach it by name.
	InCompose bool
	// ByName has that gateway call containers by name. Left alone, sluiced would give it ports on the host's loopback.
	ByName bool
	// Existing is the configuration that the proposal adds to, if there is one.
	Existing *config.Config
	// ConfigFile, DataDir and PipelineToken are absolute paths.
	ConfigFile, DataDir, PipelineToken string
	// Elsewhere is set if the CLI would not find ConfigFile by itself.
	Elsewhere bool
	// GatewayProgram is the path of a sluice-gateway that can run in a container, or "".
	GatewayProgram string
	// Packaged is set if Sluice was installed from its .deb or .rpm.
	Packaged bool

	API, Admin, Temporal, Public, Internal string
}

// Place decides where the gateway runs, unless the owner has. A proxy in a container cannot reach the host's
// loopback, so the gateway then joins the proxy's project.
func (p *Proposal) Place(chosen bool) error {
	oneProject := !slices.ContainsFunc(p.Services, func(s Service) bool { return s.Project == "" || s.Project != p.Services[0].Project })
	if !chosen {
		p.InCompose = oneProject && slices.ContainsFunc(p.Services, func(s Service) bool {
			return s.Releasable() && len(s.Upstreams) > 0 || s.Name == gatewayName
		})
	}
	if p.InCompose && !oneProject {
		return errors.New("--in-compose is for one Compose project: choose it with --project")
	}
	return nil
}

// AddTo narrows the proposal to the services that a configuration lacks.
func (p *Proposal) AddTo(existing *config.Config) {
	p.Existing = existing
	p.Services = slices.DeleteFunc(p.Services, func(s Service) bool {
		for _, known := range existing.Services {
			composed := s.Project != "" && known.Compose.Project == s.Project && known.Compose.Service == s.ComposeName
			if composed || slices.Contains(known.Containers, s.facts.Name) {
				return true
			}
		}
		return s.Name == gatewayName
	})
	taken := func(name string) bool {
		_, listed := existing.Services[name]
		return listed
	}
	for i, s := range p.Services {
		for taken(p.Services[i].Name) {
			p.Services[i].Name = cmp.Or(s.Project, "other") + "-" + p.Services[i].Name
		}
	}
}

// Assign gives the daemons and each service an address that free accepts, starting from those of settings.
//
// A service that takes requests from outside has a listener of its own, so that it gets each Host as the client
// sent it. No service becomes more public than it was.
func (p *Proposal) Assign(settings *config.Config, free func(address string) bool) {
	ports := &portPicker{free: free}
	const loopback = "127.0.0.1"
	if p.Existing == nil {
		p.API, p.Admin = ports.next(loopback, settings.API.Listen), ports.next(loopback, settings.Gateway.AdminListen)
		p.Temporal = ports.next(loopback, settings.Temporal.Listen)
	} else {
		p.Public, p.Admin = settings.Gateway.Listen, settings.Gateway.AdminListen
		ports.taken = []string{portOf(settings.API.Listen), portOf(p.Admin), portOf(settings.Temporal.Listen)}
		for _, listener := range settings.Gateway.AllListeners() {
			ports.taken = append(ports.taken, portOf(listener.Address))
		}
	}
	// In a container, a listener is only as public as the port that Compose publishes for it.
	listen := func(host string) string {
		if p.InCompose {
			host = ""
		}
		return ports.next(host, settings.Gateway.Listen)
	}
	if _, has := settings.Gateway.Listeners[internalListener]; p.InCompose && !has {
		p.Internal = ":80"
	}
	slices.SortStableFunc(p.Services, func(a, b Service) int {
		return before(a.Releasable() && a.reached(), b.Releasable() && b.reached())
	})
	for i := range p.Services {
		s := &p.Services[i]
		switch {
		case !s.Releasable():
			continue
		case p.InCompose && !s.reached():
			s.Listener, s.Address = internalListener, ":80"
			continue
		case s.Published == "":
			s.Address = listen(loopback)
		default:
			s.Address = listen(s.publishedHost())
		}
		s.Listener = "for-" + s.Name
		if p.Public == "" {
			s.Listener, p.Public = config.PublicListener, s.Address
		}
	}
	if p.Public == "" {
		p.Public = listen(loopback)
	}
}

type portPicker struct {
	free  func(address string) bool
	taken []string
}

// next returns the host with the first port, from that of an address on, that is free and not yet picked.
func (pp *portPicker) next(host, from string) string {
	port, _ := strconv.Atoi(portOf(from)) // validated on load
	for ; port < 1<<16-1; port++ {
		if !slices.Contains(pp.taken, strconv.Itoa(port)) && pp.free(net.JoinHostPort(host, strconv.Itoa(port))) {
			break
		}
	}
	pp.taken = append(pp.taken, strconv.Itoa(port))
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// Config is the commented sluice.yaml.
func (p *Proposal) Config() ([]byte, error) {
	var file bytes.Buffer
	err := templates.ExecuteTemplate(&file, "sluice.yaml.tmpl", p)
	return file.Bytes(), err
}

// WriteSteps says what was found, how to put the gateway in front, and how to undo that.
func (p *Proposal) WriteSteps(w io.Writer) error {
	return templates.ExecuteTemplate(w, "steps.tmpl", p)
}
