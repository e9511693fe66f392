//go:build interop

package compose

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

// runOptions holds the ways to write each option of docker run. DIR is a folder, and NAME the stack's name.
var runOptions = [][]string{
	{"-e A=1 -e EMPTY= -e EQUALS=a=b", "--env-file DIR/env", "-e FROM_IMAGE=mine", "-e FROM_IMAGE"},
	{"-v DIR:/bound", "-v DIR:/bound/:ro", "--mount type=bind,src=DIR,dst=/bound,readonly,bind-propagation=rprivate"},
	{"-v NAME-data:/named", "--mount src=NAME-data,dst=/named/,volume-nocopy", "-v NAME-data:/named:ro,z"},
	{"-v /anonymous", "--mount type=volume,dst=/anonymous/", "--volumes-from NAME-lender", "--volumes-from NAME-lender:ro"},
	{"", "-v NAME-data:/declared", "--tmpfs /declared", "-v /declared"},
	{"--tmpfs /scratch:size=1m,noexec", "--mount type=tmpfs,dst=/scratch,tmpfs-size=1048576", "--shm-size 8m"},
	{"-u 1234", "--user 1234:99 --group-add 55", "-w /elsewhere"},
	{"-h api", "--hostname api --domainname shop.test", "--hostname api.shop.test"},
	{"--add-host db:127.0.0.9", "--dns 127.0.0.9 --dns-search shop.test --dns-option ndots:2", "--link NAME-lender:friend"},
	{"--network-alias web", "--network-alias web --network-alias www"},
	{"-p 127.0.0.1::8080", "--expose 7000-7002", "--expose 53/udp"},
	{"-m 64m --memory-swap 128m --memory-reservation 32m", "--cpus 0.5 --cpu-shares 512", "--cpuset-cpus 0 --pids-limit 99"},
	{"--ulimit nofile=512:1024", "--sysctl net.core.somaxconn=99", "--oom-score-adj 200"},
	{"--cap-drop ALL", "--cap-add NET_ADMIN --security-opt no-new-privileges", "--read-only", "--device /dev/null:/dev/void"},
	{"--restart always", "--restart on-failure:2", "--rm", "--init"},
	{"--stop-signal SIGINT --stop-timeout 3", "--log-opt max-size=1m", "--log-driver none"},
	{"-l team=shop -l bare", "-t", "-i", "--entrypoint /demoapp", "--no-healthcheck"},
}

// composeOptions does the same for a Compose service.
var composeOptions = [][]string{
	{"environment: [A=1, EMPTY=, PRICE=$$5]", "environment: {FROM_IMAGE: default, N: 1}", "env_file: DIR/env"},
	{`volumes: ["DIR:/bound:ro", /anonymous]`, "volumes: [{type: volume, target: /anonymous}, {type: tmpfs, target: /t}]", `volumes: ["data:/declared"]`},
	{"hostname: api", "domainname: shop.test", "container_name: NAME-web-1", `mac_address: "02:00:00:00:00:09"`},
	{"networks: [default, back]", "networks: {default: {aliases: [www]}}", "links: [db]", "depends_on: [db]"},
	{"user: '1234'", "working_dir: /elsewhere", "entrypoint: [/demoapp]", "tmpfs: /scratch"},
	{"mem_limit: 64m", "deploy: {resources: {limits: {memory: 64m}}}", "ulimits: {nofile: {soft: 512, hard: 1024}}"},
	{"healthcheck: {test: [CMD, /demoapp, healthcheck], interval: 200ms}", "healthcheck: {disable: true}", "init: true"},
	{`extra_hosts: ["db2:127.0.0.9", "db3:127.0.0.8"]`, "labels: {team: shop}", "secrets: [key]", "volumes_from: [db]"},
	{"stop_grace_period: 3s", "restart: unless-stopped", `ports: ["127.0.0.1::8080"]`, "cap_drop: [ALL]"},
}

// combinations deals the spellings out at random, so that each is in at least one of the results.
func combinations(options [][]string, seed uint64) (all [][]string) {
	random := rand.New(rand.NewPCG(seed, 0))
	all = make([][]string, 5)
	for _, spellings := range options {
		for i, at := range random.Perm(len(all))[:len(spellings)] {
			all[at] = append(all[at], spellings[i])
		}
	}
	return all
}

// portrait is a container's inspection and what its process sees, by topic, without what no two containers share.
type portrait map[string]string

func portray(t *testing.T, b *harness.Sandbox, name string) portrait {
	var c container.InspectResponse
	require.NoError(t, json.Unmarshal([]byte(b.Inspect(name, "{{json .}}")), &c))
	p := portrait{"name": c.Name}
	list := func(topic string, items []string) { p[topic] = strings.Join(slices.Sorted(slices.Values(items)), "\n") }
	for _, pair := range c.Config.Env {
		variable, _, _ := strings.Cut(pair, "=")
		p["env "+variable] = pair
	}
	for label, value := range c.Config.Labels {
		p["label "+label] = "=" + value
	}
	for _, m := range c.Mounts {
		p["mount "+m.Destination] = fmt.Sprint(m.Type, m.Source, m.RW)
	}
	for network, e := range c.NetworkSettings.Networks {
		list("network "+network, append(e.Links, "joined"))
		list("aliases on "+network, slices.DeleteFunc(e.Aliases, func(alias string) bool { return alias == c.ID[:12] }))
		p["fixed MAC on "+network] = fmt.Sprint(e.MacAddress == "02:00:00:00:00:09")
	}
	c.Config.Env, c.Config.Labels, c.Config.Image, c.HostConfig.Mounts = nil, nil, "", nil // a volume is now mounted by name
	for _, part := range []any{c.Config, c.HostConfig} {
		encoded, err := json.Marshal(part)
		require.NoError(t, err)
		var fields map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(encoded, &fields))
		for field, value := range fields {
			p[field] = regexp.MustCompile(`^(null|\[]|\{}|false)$`).ReplaceAllString(string(value), "")
		}
	}
	lines := func(file, pattern string) []string {
		content, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(c.State.Pid), file))
		require.NoError(t, err, "this test reads /proc, which needs root")
		return regexp.MustCompile(pattern).FindAllString(string(content), -1)
	}
	list("seen variables", slices.DeleteFunc(lines("environ", "[^\x00]+"), regexp.MustCompile("^(HOSTNAME|APP_VERSION)=").MatchString))
	list("seen command", lines("cmdline", ".+"))
	list("seen limits", lines("limits", ".+"))
	list("seen rights", lines("status", `(?m)^(Uid|Gid|Groups|CapBnd|NoNewPrivs|Seccomp|Cpus_allowed):.*`))
	list("seen hosts", lines("root/etc/hosts", `(?m)^127.*`))
	list("seen resolver", lines("root/etc/resolv.conf", `(?m)^[^#].*`))
	var mounts []string
	for _, line := range lines("mountinfo", ".+") {
		mounts = append(mounts, strings.Join(strings.Fields(line)[4:6], " "))
	}
	list("seen mounts", mounts)
	for topic, value := range p {
		p[topic] = strings.ReplaceAll(value, c.ID[:12], "ID")
	}
	return p.without(`^(env APP_VERSION|label sluice\.|label com.docker.compose.(config-hash|image|project.config_files)$)`)
}

func (p portrait) without(topics string) portrait {
	p, pattern := maps.Clone(p), regexp.MustCompile(topics)
	maps.DeleteFunc(p, func(topic, value string) bool { return value == "" || pattern.MatchString(topic) })
	return p
}

const identity = `^(name$|Hostname|MacAddress|fixed MAC|aliases on|PortBindings|AutoRemove|label com.docker.compose)`

// releaseFaithfully releases an image, and compares the canary and the replacement with the original.
func releaseFaithfully(t *testing.T, s *harness.Stack, name, image string) {
	t.Helper()
	original := portray(t, s.Sandbox, name)
	id := s.Start(image)
	s.AwaitPhase(id, release.Baking)
	canary := portray(t, s.Sandbox, s.Containers("label=sluice.role=canary", "ancestor="+image)[0])
	assert.Equal(t, original.without(identity), canary.without(identity), "the canary")
	assert.Equal(t, `"ID"`, canary["Hostname"], "the network's DNS would answer to a chosen hostname")
	assert.Empty(t, canary["PortBindings"]+canary["aliases on "+s.Name]+canary["aliases on "+s.Name+"_default"])
	s.Do("promote", harness.Service)
	s.AwaitOutcome(id, release.Promoted)
	assert.Equal(t, original, portray(t, s.Sandbox, name), "the replacement")
}

// cloneImages makes two versions whose images have a variable and a volume, and a folder to mount.
func cloneImages(t *testing.T, b *harness.Sandbox) (v1, v2 string, fill *strings.Replacer) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "env"), []byte("FROM_FILE=a b\n"), 0o644))
	image := func(tag string) string {
		return b.Import(b.Name+":"+tag, "demoapp", "ENV APP_VERSION="+tag, "ENV FROM_IMAGE=default", "VOLUME /declared", "EXPOSE 8080")
	}
	return image("v1"), image("v2"), strings.NewReplacer("DIR", dir, "NAME", b.Name)
}

const clonePlan = "{steps: [{percent: 50, bake: 1h}], hold: 0s}"

func TestClonesOfDockerRunDifferOnlyInVersionAndIdentity(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "-", Plan: clonePlan, Service: "share_mounts: true"})
	v1, v2, fill := cloneImages(t, s.Sandbox)
	s.Docker("volume", "create", "--label", s.Label, s.Name+"-data")
	s.Run("lender", v1, "-v", "/lent")
	s.Baseline, s.Options.Baseline = []string{s.Run("web", v1)}, ""
	s.Up()
	for _, seed := range seeds() {
		for _, options := range combinations(runOptions, seed) {
			t.Log(options)
			s.Docker("rm", "--force", "--volumes", s.Baseline[0])
			s.Run("web", v1, strings.Fields(fill.Replace(strings.Join(options, " ")))...)
			releaseFaithfully(t, s, s.Baseline[0], v2)
		}
	}
}

func TestClonesOfComposeServicesDifferOnlyInVersionAndIdentity(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		v1, _, fill := cloneImages(t, p.Sandbox)
		p.Options.Plan, p.Options.Service = clonePlan, "share_mounts: true"
		p.start(webAlone)
		for _, seed := range seeds() {
			for i, options := range combinations(composeOptions, seed) {
				t.Log(options)
				p.compose("down", "--volumes")
				from := fmt.Sprintf("%s-%d-%d", v1, seed, i) // an edit of the image ends the last pin
				p.Docker("tag", v1, from)
				p.write("compose.yaml", fill.Replace("services:\n  web:\n    image: "+from+"\n    "+strings.Join(options, "\n    ")+`
  db: {image: "NAME:v1", volumes: [/lent]}
volumes: {data: {}}
networks: {back: {}}
secrets: {key: {file: DIR/env}}
`))
				p.compose("up", "-d")
				p.awaitVersion("v1", "v2")
				releaseFaithfully(t, p.Stack, p.Containers("label=com.docker.compose.service=web")[0], p.Name+":v2")
				p.upChangesNothing()
			}
		}
	})
}

func TestClonesHaveWhatOnlyComposeKnowsOf(t *testing.T) {
	t.Parallel()
	p := newProject(t, newCompose) // Compose 1 has none of these
	p.Image("v1")
	p.Options.Plan = clonePlan
	p.write(".env", "KEY=hunter22\n")
	p.start(webAlone + `    secrets: [{source: key, uid: "12", gid: "34", mode: 0o400}]
    configs: [{source: motd, target: /etc/shop/motd}]
    post_start: [{command: [/demoapp, exit, "0"]}]
    pre_stop: [{command: [/demoapp, exit, "0"]}]
secrets: {key: {environment: KEY}}
configs: {motd: {content: "costs $$5"}}
`)
	name := p.Name + "-web-1"
	files := func(container string) string {
		root := "/proc/" + p.Inspect(container, "{{.State.Pid}}") + "/root"
		return harness.Run(t, root, nil, "sh", "-c", `stat -c '%u %g %a' run/secrets/key etc/shop/motd; cat run/secrets/key etc/shop/motd`).Output()
	}
	original := files(name)
	require.Contains(t, original, "hunter22costs $5")
	for _, version := range []string{"v2", "v3"} { // the second is cloned from a clone
		old, since := p.Inspect(name, "{{.Id}}"), p.Docker("info", "--format", "{{.SystemTime}}")
		hooks := func(container string) int {
			until := p.Docker("info", "--format", "{{.SystemTime}}")
			return strings.Count(p.Docker("events", "--since", since, "--until", until, "--filter", "container="+container), "exec_start")
		}
		id := p.Start(p.Image(version))
		p.AwaitPhase(id, release.Baking)
		assert.Equal(t, original, files(p.Canaries()[0]))
		assert.Equal(t, 1, hooks(p.Canaries()[0]))
		p.Do("promote", harness.Service)
		p.AwaitOutcome(id, release.Promoted)
		assert.Equal(t, original, files(name))
		assert.Equal(t, 1, hooks(p.Inspect(name, "{{.Id}}")), "post_start")
		assert.Equal(t, 1, hooks(old), "pre_stop")
		p.upChangesNothing()
	}

	p.write(".env", "KEY='rotated$1'\n")
	p.Options.Plan = instantPlan
	p.Sluiced.Stop()
	p.WriteConfig()
	p.Sluiced.Start()
	assert.Contains(t, p.sluiceUp(release.Promoted), "settings that change: file /run/secrets/key\n")
	assert.Equal(t, strings.Replace(original, "hunter22", "rotated$1", 1), files(name))
}

func TestASidecarThatWouldBeCutOffIsNamedAtPreflight(t *testing.T) {
	t.Parallel()
	s := harness.New(t, harness.Options{Run: []string{"--ipc", "shareable"}})
	v2 := s.Image("v2")
	for _, flag := range []string{"--network", "--pid", "--ipc"} {
		sidecar := s.Name + "-sidecar"
		s.Docker("run", "--detach", "--name", sidecar, "--env", "PORT=9000", flag, "container:"+s.Baseline[0], s.Name+":v1")
		assert.Regexp(t, sidecar+" shares the .*"+flag[2:], s.AwaitOutcome(s.Start(v2), release.Refused).Reason)
		s.Docker("rm", "--force", sidecar)
	}
}
