//go:build interop

package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/harness"
)

const webAlone = "services:\n  web:\n    image: NAME:v1\n"

func TestThePinHoldsWithoutSluicedAndYieldsToAnEdit(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.start(webAlone)
		assert.Contains(t, p.promote(p.Image("v2")), "pinned v2 in")
		assert.Equal(t, p.written["compose.yaml"], p.files()["compose.yaml"])
		p.Sluiced.Stop()
		p.compose("down")
		p.compose("up", "-d")
		assert.Equal(t, []string{p.Name + ":v2\n"}, p.inspect("web", "{{.Config.Image}}"))
		p.Sluiced.Start()
		p.awaitVersion("v2")

		// Going back to what the file first said is an edit like any other.
		for _, versions := range [][2]string{{"v1", "v3"}, {"v3", "v1"}} {
			p.Image("v3")
			p.replace("compose.yaml", versions[0], versions[1])
			p.compose("up", "-d")
			p.awaitVersion(versions[1], "v2", "v3")
			assert.Equal(t, p.written, p.files())
		}
	})
}

func TestEachProjectOfAFolderHasItsOwnVersion(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.write(".env", "COMPOSE_FILE=compose.yaml\n")
		p.flags = []string{"-p", p.Name + "-staging"}
		p.manage(p.Name + "-staging")
		p.start(webAlone)
		assert.Contains(t, p.promote(p.Image("v2")), "still names "+p.Name+":v1")
		p.upChangesNothing()
		p.compose("down")
		p.compose("up", "-d")
		p.awaitVersion("v2")
		p.upChangesNothing()

		p.flags = []string{"-p", p.Name + "-prod"}
		p.Adopt("com.docker.compose.project=" + p.Name + "-prod")
		p.compose("up", "-d")
		assert.Equal(t, []string{p.Name + ":v1\n", p.Name + ":v2\n"}, p.inspect("web", "{{.Config.Image}}"))
		assert.Equal(t, p.written, p.files())
	})
}

func TestAServiceWithSeveralVolumesAndAnEnvFileIsLeftAlone(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.write("web.env", "PRICE='$5'\n")
		p.start(webAlone + `    env_file: web.env
  db:
    image: NAME:v1
    volumes: ["zz:/z", "aa:/a", "mm:/m"]
    dns: [127.0.0.9, 127.0.0.2]
    expose: ["9", "1"]
volumes: {zz: {}, aa: {}, mm: {}}
`)
		assert.NotContains(t, p.promote(p.Image("v2")), "edits")
		p.upChangesNothing()
	})
}

func TestPullAndBuildStillWork(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		repository := startRegistry(t)
		publish(p.Sandbox, nil, repository+":v1", "v1")
		p.start("services:\n  web:\n    image: " + repository + ":v1\n")

		// The registry has another image under the name of a local build.
		publish(p.Sandbox, nil, repository+":v2", "impostor")
		p.Docker("tag", p.Image("v2"), repository+":v2")
		p.promote(repository + ":v2")
		p.awaitVersion("v2")
		p.compose("pull")
		p.upChangesNothing()

		p.source("v3")
		p.write("compose.yaml", "services:\n  web:\n    image: "+repository+"\n    build: .\n")
		p.compose("build")
		p.compose("up", "-d")
		p.awaitVersion("v3", "v2")
		publish(p.Sandbox, nil, repository+":v4", "v4")
		p.promote(repository + ":v4")
		p.upChangesNothing()
		p.source("v5")
		p.compose("build")
		p.promote(repository)
		p.awaitVersion("v5")
		p.upChangesNothing()
	})
}

func TestABuildThatTookTheRunningImageIsReleased(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.source("v1")
		p.write("compose.yaml", "services:\n  web:\n    image: NAME\n    build: .\n    environment: [GREETING=hello]\n")
		p.compose("build")
		p.compose("up", "-d")
		p.source("v2")
		p.compose("build") // before sluiced has seen the image, and so kept it
		p.Up()
		p.promote(p.Name)
		p.awaitVersion("v2")
		assert.Equal(t, "hello", p.sees("GREETING"))
		p.upChangesNothing()
		p.compose("build")
		p.run(release.Unchanged, "release", harness.Service, p.Name)
	})
}

func TestDownInABakeEndsTheRelease(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.Options.Plan = harness.LongPlan
		p.start(webAlone)
		id := p.Start(p.Image("v2"))
		p.AwaitPhase(id, release.Baking)
		p.try("down") // it may find the canary still on its network
		assert.Contains(t, p.AwaitOutcome(id, release.Failed).Reason, "compose down")
		assert.Empty(t, p.Containers())
		assert.Empty(t, p.Docker("network", "ls", "--quiet", "--filter", "label=com.docker.compose.project="+p.Name))
		assert.NotContains(t, p.Do("blocked"), "v2")
	})
}

func TestAnOverrideFileThatTheOwnerAddsToKeepsTheirLines(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.start(webAlone)
		p.promote(p.Image("v2"))
		const theirs = "    environment:\n      GREETING:   hello # ours\n"
		override, err := os.OpenFile(filepath.Join(p.folder, "compose.override.yaml"), os.O_APPEND|os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = override.WriteString(theirs)
		require.NoError(t, err)
		require.NoError(t, override.Close())
		harness.Eventually(t, func() error {
			content := p.files()["compose.override.yaml"]
			return harness.Unless(strings.HasSuffix(content, "  web:\n"+theirs), "%s", content)
		})
		p.compose("up", "-d")
		harness.Eventually(t, func() error { return harness.Unless(p.sees("GREETING") == "hello", "the edit has not arrived") })
		p.awaitVersion("v2")
	})
}

func TestATagThatTwoProjectsShareDoesNotCarryARelease(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		repository := startRegistry(t)
		publish(p.Sandbox, nil, repository+":latest", "v1")
		p.start("services:\n  web:\n    image: " + repository + "\n")
		other := []string{"-p", p.Name + "-other", "up", "-d"}
		p.Adopt("com.docker.compose.project=" + other[1])
		p.compose(other...)
		publish(p.Sandbox, nil, repository+":latest", "v2")
		p.promote(repository)
		p.upChangesNothing()
		before := p.ids()
		p.compose(other...)
		assert.Equal(t, before, p.ids())
		p.compose("up", "-d", "--force-recreate")
		p.awaitVersion("v2")
		assert.Contains(t, p.Do("doctor"), "docker tag")
	})
}

func TestAnOverrideFileThatComposeSkipsIsGivenUp(t *testing.T) {
	eachCompose(t, func(t *testing.T, p *project) {
		p.Image("v1")
		p.start(webAlone)
		p.promote(p.Image("v2"))
		p.compose("-f", "compose.yaml", "up", "-d")
		p.awaitVersion("v2")
		harness.Eventually(t, func() error { return harness.Unless(len(p.files()) == 1, "the override file is still there") })
		p.awaitVersion("v2")
		p.upChangesNothing()
	})
}
