//go:build interop

// Package compose tests Sluice on projects that the real Compose runs, in its oldest and newest forms.
package compose

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

const (
	oldCompose = "docker-compose"
	newCompose = "docker-compose-5"
	// instantPlan promotes as soon as the canary is ready.
	instantPlan = "{steps: [{percent: 50, bake: 100ms}], min_requests: 0, hold: 0s}"
)

// project is a Compose project beside a stack, with one Compose on the PATH of all who use it.
type project struct {
	*harness.Stack
	t    *testing.T
	tool string
	env  []string
	// folder holds the project, and flags go before each of Compose's commands.
	folder string
	flags  []string
	// written is each file as the owner last left it.
	written map[string]string
}

// thorough is how many seeds to try, when make test-sequences asks for more than the usual one.
var thorough, _ = strconv.Atoi(os.Getenv("SLUICE_TEST_SEEDS"))

// composes lists the Composes that go with the engine. Compose 1 cannot talk to Engine 29.
func composes(t *testing.T) []string {
	switch old := strings.HasPrefix(harness.Run(t, "", nil, "docker", "version", "--format={{.Server.Version}}").Stdout, "20."); {
	case old && thorough > 0:
		return []string{oldCompose, newCompose}
	case old:
		return []string{oldCompose}
	}
	return []string{newCompose}
}

func eachCompose(t *testing.T, test func(*testing.T, *project)) {
	t.Parallel()
	for _, name := range composes(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newProject(t, name))
		})
	}
}

// newProject makes an empty folder that has the stack's name, which Compose gives to the project.
func newProject(t *testing.T, compose string) *project {
	tool, err := exec.LookPath(compose)
	require.NoError(t, err, "run make test-interop, which installs it")
	s := harness.Prepare(t, harness.Options{Baseline: "-", Plan: instantPlan})
	p := &project{Stack: s, t: t, tool: tool, folder: filepath.Join(harness.TempDir(t), s.Name), written: map[string]string{}}
	require.NoError(t, os.Mkdir(p.folder, 0o700))
	bin := t.TempDir()
	require.NoError(t, os.Symlink(tool, filepath.Join(bin, "docker-compose")))
	p.env = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	p.Sluiced.Env = p.env
	p.manage(p.Name)
	return p
}

// manage makes the service web of a project the stack's service.
func (p *project) manage(name string) {
	p.Options.Baseline = "compose: {project: " + name + ", service: web}"
	p.Adopt("com.docker.compose.project=" + name)
}

func (p *project) try(args ...string) harness.Result {
	p.t.Helper()
	return harness.Run(p.t, p.folder, append(p.env, "PWD="+p.folder), slices.Concat([]string{p.tool}, p.flags, args)...)
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	result := p.try(args...)
	require.Zero(p.t, result.Code, "compose %q: %s", args, result.Output())
	return result.Stdout
}

var placeholder = regexp.MustCompile(`\bNAME\b`)

// write saves a file of the owner's, in which NAME stands for the stack's name.
func (p *project) write(file, content string) {
	p.t.Helper()
	p.written[file] = placeholder.ReplaceAllString(content, p.Name)
	require.NoError(p.t, os.WriteFile(filepath.Join(p.folder, file), []byte(p.written[file]), 0o644))
}

func (p *project) replace(file string, pairs ...string) {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(p.folder, file))
	require.NoError(p.t, err)
	p.write(file, strings.NewReplacer(pairs...).Replace(string(content)))
}

// files reads the project's folder.
func (p *project) files() map[string]string {
	found := map[string]string{}
	require.NoError(p.t, fs.WalkDir(os.DirFS(p.folder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(p.folder, path))
		found[path] = string(content)
		return err
	}))
	return found
}

// start writes the Compose file, brings the project up, and puts Sluice in front.
func (p *project) start(file string) {
	p.t.Helper()
	p.write("compose.yaml", file)
	if _, built := p.written["Dockerfile"]; built { // up alone would first try to pull the image
		p.compose("build")
	}
	p.compose("up", "-d")
	p.Up()
}

// inspect formats each container of a service.
func (p *project) inspect(service, format string) (all []string) {
	p.t.Helper()
	for _, name := range p.Containers("label=com.docker.compose.service="+service, "label=com.docker.compose.config-hash") {
		all = append(all, harness.Run(p.t, "", nil, "docker", "inspect", "--format", format, name).Stdout)
	}
	return all
}

func (p *project) ids() string {
	return p.Docker("ps", "--all", "--quiet", "--filter", "label="+p.Label)
}

// upChangesNothing runs compose up, which must leave every container alone.
func (p *project) upChangesNothing() {
	p.t.Helper()
	before := p.ids()
	output := p.try("up", "-d")
	require.Zero(p.t, output.Code, output.Output())
	require.Equal(p.t, before, p.ids(), output.Output())
}

// awaitVersion waits until a version answers and no container is being replaced. Only it and those that may
// be leaving can answer meanwhile.
func (p *project) awaitVersion(version string, leaving ...string) {
	p.t.Helper()
	harness.Eventually(p.t, func() error {
		reply := p.Get("/")
		served := reply.Header.Get("X-App-Version")
		require.Contains(p.t, append(leaving, version, ""), served)
		listing := strings.Join(p.Containers(), " ")
		return harness.Unless(served == version && !strings.Contains(listing, "retired"), "%v from %s", reply, listing)
	})
}

// run runs the CLI to a release's end, which must have an outcome, and returns what it printed.
func (p *project) run(outcome release.Outcome, args ...string) string {
	p.t.Helper()
	result := p.Sluice(args...)
	require.Equal(p.t, outcome.ExitCode(), result.Code, result.Output())
	history, err := p.API().History(p.t.Context(), harness.Service, 1)
	require.NoError(p.t, err)
	require.Equal(p.t, outcome, history[0].Outcome, result.Output())
	return result.Output()
}

func (p *project) promote(args ...string) string {
	p.t.Helper()
	return p.run(release.Promoted, append([]string{"release", harness.Service}, args...)...)
}

// sees returns a variable as the app has it.
func (p *project) sees(name string) string { return p.Get("/env?name=" + name).Body }

// source writes a Dockerfile, whose build is a version of the demo app.
func (p *project) source(version string, env ...string) {
	p.t.Helper()
	if _, known := p.written["Dockerfile"]; !known {
		binary, err := os.ReadFile(harness.Binary(p.t, "demoapp"))
		require.NoError(p.t, err)
		p.written["demoapp"] = string(binary)
		require.NoError(p.t, os.WriteFile(filepath.Join(p.folder, "demoapp"), binary, 0o755))
	}
	p.write("Dockerfile", fmt.Sprintf("FROM scratch\nLABEL %s\nCOPY demoapp /\nENTRYPOINT [\"/demoapp\"]\nEXPOSE 8080\nENV APP_VERSION=%s %s\n",
		p.Label, version, strings.Join(env, " ")))
}

// startRegistry runs a registry with no login, and returns a repository in it.
func startRegistry(t *testing.T) string {
	dir, host := t.TempDir(), harness.FreeAddress(t)
	config := fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %s/store}}\nhttp: {addr: %q}\n", dir, host)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "registry.yml"), []byte(config), 0o600))
	harness.NewProcess(t, "http://"+host+"/", "docker-registry", "serve", filepath.Join(dir, "registry.yml")).Start()
	return host + "/shop/app"
}

// publish leaves a version only in a registry, and the host's tag as it was.
func publish(b *harness.Sandbox, flags []string, ref, version string, env ...string) (id string) {
	local := b.Image(version, env...)
	id, old := b.Inspect(local, "{{.Id}}"), b.Docker("images", "--quiet", "--no-trunc", ref)
	if old != "" {
		b.Docker("tag", old, b.Name+":held")
	}
	b.Docker("tag", local, ref)
	b.Docker(append(flags, "push", ref)...)
	if old != "" {
		b.Docker("tag", old, ref)
		b.Docker("rmi", local, b.Name+":held")
	} else {
		b.Docker("rmi", local, ref)
	}
	return id
}

// forget has Sluice let go of the service, and checks that nothing of its making is left.
func (p *project) forget(repositories ...string) {
	p.t.Helper()
	config, err := os.ReadFile(p.ConfigFile)
	require.NoError(p.t, err)
	p.Edit(string(config[strings.Index(string(config), "services:"):]), "")
	harness.Eventually(p.t, func() error {
		result := p.Sluice("forget", harness.Service)
		return harness.Unless(result.Code == 0, "%s", result.Output())
	})
	assert.True(p.t, assert.ObjectsAreEqual(p.written, p.files()), "the folder is not as the owner left it: %.200q", p.files())
	for _, repository := range append(repositories, p.Name) {
		assert.NotContains(p.t, p.Docker("images", "--format", "{{.Tag}}", repository), "sluice-")
	}
	for _, name := range p.Containers() {
		assert.Regexp(p.t, `[-_](web|db)[-_]\d$`, name)
	}
}
