//go:build interop

package compose

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/harness"
)

// layout is a way in which owners name their image.
type layout struct {
	name string
	// built is set if Compose builds the image, and pulled if a registry has it.
	built, pulled bool
	// moves is set if every version comes under the tag latest.
	moves bool
	// flagged is set if the project is named with -p, where no override file can be used.
	flagged bool
}

var layouts = []layout{
	{name: "local versions"},
	{name: "built", built: true, moves: true},
	{name: "pulled latest", pulled: true, moves: true},
	{name: "pulled versions with -p", pulled: true, flagged: true},
}

// seeds are the same on every run.
func seeds() []uint64 {
	var all []uint64
	for seed := range max(thorough, 1) {
		all = append(all, uint64(seed+1))
	}
	return all
}

func TestTheLastChoiceServesAfterAnySequence(t *testing.T) {
	t.Parallel()
	tools := composes(t)
	for i, l := range layouts {
		for _, seed := range seeds() {
			tool := tools[(i/2+i+int(seed))%len(tools)]
			t.Run(fmt.Sprintf("%s/%s/seed %d", l.name, tool, seed), func(t *testing.T) {
				t.Parallel()
				o := newOwner(newProject(t, tool), l)
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				actions := o.actions()
				random.Shuffle(len(actions), func(a, b int) { actions[a], actions[b] = actions[b], actions[a] })
				o.play(actions...)
			})
		}
	}
}

func TestPulledVersionsOutlastAFailedReleaseAndAPrune(t *testing.T) {
	t.Parallel()
	o := newOwner(newProject(t, composes(t)[0]), layout{pulled: true, moves: true})
	o.play(action{"choose a version", o.choose}, action{"release, rolled back", o.rolledBack}, action{"up", o.up},
		action{"prune", o.prune}, action{"rollback", o.rollback})
}

// play checks what serves after each action, and that nothing of Sluice's is left at the end.
func (o *owner) play(actions ...action) {
	for _, a := range actions {
		o.t.Log(a.name)
		was := o.live
		a.do()
		o.awaitVersion(o.live, was)
		require.Equal(o.t, o.db, o.inspect("db", "{{.Id}}"), "another service was recreated")
	}
	o.up()
	o.awaitVersion(o.live, o.past...)
	o.forget(o.repository)
}

// owner acts on a project, and knows what should come of it.
type owner struct {
	*project
	layout
	repository string
	count      int

	// image and greeting are in the file.
	image, greeting string
	// live should serve, and past is what a rollback brings back.
	live string
	past []string
	// next is the version that the owner has asked for and not yet brought up. edited is set for any other such edit.
	next   string
	edited bool
	// prompt is the variable that releases change, as the live version should have it.
	prompt  string
	prompts map[string]string
	pruned  []string
	db      []string
}

const sequenceFile = `# Odd   spacing, which must survive.
services:

  web:
    image: %s
    %s
    environment: {GREETING: %s, PROMPT_VERSION: own}
  db:
    image: NAME:db
`

func newOwner(p *project, l layout) *owner {
	o := &owner{project: p, layout: l, repository: p.Name, greeting: "g0", prompt: "own", prompts: map[string]string{}}
	if l.pulled {
		o.repository = startRegistry(p.t)
	}
	if l.flagged {
		p.flags = []string{"-p", p.Name + "-prod"}
		p.manage(p.Name + "-prod")
	}
	p.Options.Service = "allowed_env: [PROMPT_VERSION]"
	p.Import(p.Name+":db", "demoapp")
	o.live, o.image = o.make()
	o.save()
	p.start(p.written["compose.yaml"])
	o.db = p.inspect("db", "{{.Id}}")
	return o
}

func (o *owner) save() {
	build := ""
	if o.built {
		build = "build: ."
	}
	o.write("compose.yaml", fmt.Sprintf(sequenceFile, o.image, build, o.greeting))
}

// make builds or publishes a new version.
func (o *owner) make(env ...string) (version, ref string) {
	o.count++
	version = fmt.Sprint("v", o.count)
	ref = o.repository + ":" + version
	if o.moves {
		ref = o.repository + ":latest"
	}
	switch {
	case o.built:
		o.image = ref
		o.save()
		o.source(version, env...)
		o.compose("build")
	case o.pulled:
		publish(o.Sandbox, nil, ref, version, env...)
	default:
		o.Image(version, env...)
	}
	return version, ref
}

func (o *owner) goLive(version string) {
	o.prompts[o.live] = o.prompt
	o.past = append([]string{o.live}, o.past...)[:min(len(o.past)+1, 2)]
	o.live, o.next = version, ""
}

func (o *owner) up() {
	if o.next == "" && !o.edited {
		o.upChangesNothing()
		return
	}
	o.compose("up", "-d")
	o.upped()
}

// upped checks that all that the owner asked for has come about.
func (o *owner) upped() {
	was := o.live
	if o.next != "" {
		o.goLive(o.next)
	}
	o.edited = false
	o.awaitVersion(o.live, was)
	harness.Eventually(o.t, func() error {
		seen := o.sees("GREETING") + " " + o.sees("PROMPT_VERSION")
		return harness.Unless(seen == o.greeting+" "+o.prompt, "the app sees %s", seen)
	})
	o.awaitVersion(o.live)
}

type action struct {
	name string
	do   func()
}

func (o *owner) actions() []action {
	up, promoted := action{"up", o.up}, action{"release, promoted", o.promoted}
	return []action{
		up, up, promoted, promoted,
		{"edit a variable", o.editVariable}, {"choose a version", o.choose}, {"down", o.down}, {"prune", o.prune},
		{"delete the service", o.deleteService}, {"release, rolled back", o.rolledBack}, {"rollback", o.rollback},
		{"pull and run", o.pullAndRun},
	}
}

func (o *owner) editVariable() {
	o.greeting, o.edited = o.greeting+"x", true
	o.save()
}

// choose edits, builds or pulls, whichever brings this owner a new version.
func (o *owner) choose() {
	o.next, o.image = o.make()
	o.save()
	if o.pulled {
		o.compose("pull", "web")
	}
}

func (o *owner) down() {
	o.compose("down")
	o.compose("up", "-d")
	o.db = o.inspect("db", "{{.Id}}")
	o.upped()
}

// prune removes the images that no container uses. A real prune upsets other tests' builds and pulls, so unless
// the test has the engine to itself, it is done by name.
func (o *owner) prune() {
	if o.next != "" { // the owner would lose the image that they have just asked for
		o.up()
	}
	o.pruned = append(o.pruned, o.past...)
	if os.Getenv("SLUICE_TEST_PRIVATE_ENGINE") != "" && thorough > 0 {
		o.Docker("image", "prune", "--all", "--force", "--filter", "label="+o.Label)
		return
	}
	used := strings.Join(slices.Concat(o.inspect("web", "{{.Image}}"), o.inspect("db", "{{.Image}}")), " ")
	for id := range strings.FieldsSeq(o.Docker("images", "--quiet", "--no-trunc", "--filter", "label="+o.Label)) {
		if !strings.Contains(used, id) {
			harness.Run(o.t, "", nil, "docker", "rmi", "--force", id) // it is listed once for each of its names
		}
	}
}

func (o *owner) deleteService() {
	o.write("compose.yaml", "services:\n  db:\n    image: NAME:db\n")
	o.compose("up", "-d", "--remove-orphans")
	require.Empty(o.t, o.inspect("web", "{{.Name}}"))
	if !o.pulled && !o.built && o.Docker("images", "--quiet", o.image) == "" { // the owner has pruned the image that the file named
		o.image = o.repository + ":" + o.live
	}
	o.save()
	o.compose("up", "-d")
	o.upped()
}

func (o *owner) promoted() {
	version, ref := o.make()
	prompt := o.prompt
	if o.count%2 == 0 {
		prompt = "for $" + version
	}
	output := o.promote(ref, "--env", "PROMPT_VERSION="+prompt)
	require.Equal(o.t, o.edited, strings.Contains(output, "leaves out: variable GREETING. To release them: sluice up"), output)
	o.goLive(version)
	o.prompt = prompt
	o.settled()
}

// settled checks that Compose has nothing to do after a release, unless the owner has given it something.
func (o *owner) settled() {
	if o.next == "" && !o.edited {
		o.upChangesNothing()
	}
}

func (o *owner) rolledBack() {
	if o.built { // the failed build takes the place of any other
		o.next = ""
	}
	_, ref := o.make("STARTUP=1h")
	id := o.Start(ref)
	o.Await(id, func(api.Release) bool { return len(o.Canaries()) > 0 })
	o.Do("abort", harness.Service)
	o.AwaitOutcome(id, release.RolledBack)
	require.Contains(o.t, o.run(release.Refused, "release", harness.Service, ref), "is blocked", "it is not live, so it is not unchanged")
	o.settled()
}

func (o *owner) rollback() {
	switch {
	case len(o.past) == 0:
		o.run(release.Refused, "rollback", harness.Service)
		return
	case slices.Contains(o.pruned, o.past[0]) && !o.pulled:
		require.Contains(o.t, o.Sluice("doctor").Output(), "a rollback cannot bring it back")
		require.Contains(o.t, o.run(release.Refused, "rollback", harness.Service), "has been deleted")
		return
	}
	o.run(release.Promoted, "rollback", harness.Service, "--no-block")
	o.live, o.past, o.next = o.past[0], o.past[1:], ""
	o.prompt = o.prompts[o.live]
	o.settled()
}

func (o *owner) pullAndRun() {
	if o.pulled && !o.moves { // a pull of latest is a choice of version
		o.compose("pull", "web")
	}
	o.compose("run", "--rm", "-T", "web", "exit", "0")
}
