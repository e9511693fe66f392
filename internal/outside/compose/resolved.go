package compose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Resolved is a service as Compose makes it out from the files and their variables. It holds secrets.
type Resolved struct {
	// Image is the reference that Compose runs, and that a build writes.
	Image, ContainerName, PullPolicy string
	Built                            bool
	Env                              Variables
	Copies                           []Copy
	PreStart, PostStart, PreStop     []Hook
	// Unset lists the variables that the files use and that have no value here.
	Unset []string

	project  Project
	service  string
	document []byte
}

// Hook is a lifecycle hook.
type Hook struct {
	Command     []string
	User        string
	Privileged  bool
	WorkingDir  string `yaml:"working_dir"`
	Environment Variables
}

type resolvedFile struct {
	Services         map[string]yaml.Node
	Secrets, Configs map[string]fileSource
}

type resolvedService struct {
	Image            string
	ContainerName    string `yaml:"container_name"`
	PullPolicy       string `yaml:"pull_policy"`
	Build            yaml.Node
	Environment      Variables
	Secrets, Configs []fileUse
	PreStart         []Hook `yaml:"pre_start"`
	PostStart        []Hook `yaml:"post_start"`
	PreStop          []Hook `yaml:"pre_stop"`
}

// Resolve asks Compose about a service.
func (p Project) Resolve(ctx context.Context, service string) (r Resolved, err error) {
	args, separator := []string{"config", service}, "-"
	if p.Legacy() {
		args, separator = []string{"config"}, "_"
	}
	r = Resolved{project: p, service: service}
	if r.document, r.Unset, err = p.run(ctx, call{args: args}); err != nil {
		return r, err
	}
	var file resolvedFile
	var s resolvedService
	unreadable := fmt.Errorf("compose config describes no service %s", service) // the parser's error may quote a secret
	// The document is made to be read again, so each $ in it is doubled.
	if yaml.Unmarshal([]byte(strings.ReplaceAll(string(r.document), "$$", "$")), &file) != nil {
		return r, unreadable
	}
	if node, found := file.Services[service]; !found || node.Decode(&s) != nil {
		return r, unreadable
	}
	r.Image, r.Built = cmp.Or(s.Image, p.Name+separator+service), !s.Build.IsZero()
	r.ContainerName, r.PullPolicy, r.Env = s.ContainerName, s.PullPolicy, s.Environment
	r.PreStart, r.PostStart, r.PreStop = s.PreStart, s.PostStart, s.PreStop
	r.Copies = slices.Concat(copies(s.Secrets, file.Secrets, "/run/secrets"), copies(s.Configs, file.Configs, "/"))
	return r, nil
}

// Exists reports whether the engine has a network or a volume, by the section that defines those and its name.
type Exists func(section, name string) bool

// CreateSample has Compose create, and not start, one container with the service's settings. The container
// and its service are both called name, so that nothing takes it for a replica.
func (r Resolved) CreateSample(ctx context.Context, name, image string, exists Exists) error {
	document, err := r.sampleDocument(name, image, exists)
	if err != nil {
		return err
	}
	_, _, err = r.project.run(ctx, call{args: []string{"up", "--no-start", "--no-deps", "--no-build", name}, document: document})
	return err
}

type mapping = map[string]yaml.Node

func (r Resolved) sampleDocument(name, image string, exists Exists) ([]byte, error) {
	var top mapping
	if err := yaml.Unmarshal(r.document, &top); err != nil {
		return nil, err
	}
	services := entries(top["services"])
	sample := entries(services[r.service])
	for _, key := range []string{"build", "pull_policy", "scale", "profiles", "pre_start"} {
		delete(sample, key)
	}
	if deploy := entries(sample["deploy"]); len(deploy) > 0 {
		delete(deploy, "replicas")
		sample["deploy"] = node(deploy)
	}
	sample["image"], sample["container_name"] = node(image), node(name)
	services[name] = node(sample)
	top["services"] = node(services)

	// Compose 2 would recreate a network or volume whose definition has changed, and stop all that uses it.
	for _, section := range []string{"networks", "volumes"} {
		defined := entries(top[section])
		for key, definition := range defined {
			if actual := entries(definition)["name"]; !r.project.Legacy() && exists(section, actual.Value) {
				defined[key] = node(mapping{"name": actual, "external": node(true)})
			}
		}
		top[section] = node(defined)
	}
	return yaml.Marshal(top)
}

// hashDocument names other services' containers by their IDs, as up does before it takes the hash.
func (r Resolved) hashDocument(shared Shared) ([]byte, error) {
	var top mapping
	if err := yaml.Unmarshal(r.document, &top); err != nil {
		return nil, err
	}
	services := entries(top["services"])
	service := entries(services[r.service])
	for key, actual := range map[string]string{"ipc": shared.Ipc, "pid": shared.Pid} {
		if strings.HasPrefix(service[key].Value, "service:") && actual != "" {
			service[key] = node(actual)
		}
	}
	if lenders := service["volumes_from"].Content; len(lenders) == len(shared.VolumesFrom) {
		for i, id := range shared.VolumesFrom {
			lenders[i].SetString(id)
			if _, defined := services[id]; !defined { // Compose checks that each is a service
				services[id] = node(mapping{"image": node("none")})
			}
		}
	}
	services[r.service] = node(service)
	top["services"] = node(services)
	return yaml.Marshal(top)
}

// entries returns a mapping's entries, and none for anything else.
func entries(n yaml.Node) mapping {
	found := mapping{}
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		found[n.Content[i].Value] = *n.Content[i+1]
	}
	return found
}

func node[T string | bool | mapping](value T) (n yaml.Node) {
	_ = n.Encode(value) // these types always encode
	return n
}
