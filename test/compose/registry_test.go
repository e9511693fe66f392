//go:build interop

package compose

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"sluice/internal/release"
	"sluice/test/harness"
)

func TestPullsFromAPrivateRegistry(t *testing.T) {
	t.Parallel()
	dir, host := t.TempDir(), harness.FreeAddress(t)
	write := func(name, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	}
	login := func(password string) string {
		return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("shop:"+password)))
	}
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	require.NoError(t, err)
	write("htpasswd", "shop:"+string(hash))
	write("registry.yml", fmt.Sprintf("version: 0.1\nlog: {level: error}\nstorage: {filesystem: {rootdirectory: %s/store}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}\n", dir, host))
	write("builder/config.json", login("right"))
	write("bin/docker-credential-test", "#!/bin/sh\necho '{\"Username\": \"shop\", \"Secret\": \"right\"}'\n")
	harness.NewProcess(t, "http://"+host+"/", "docker-registry", "serve", filepath.Join(dir, "registry.yml")).Start()

	repository := host + "/shop/app"
	s := harness.Prepare(t, harness.Options{Service: "images: [" + repository + "]"})
	s.Sluiced.Env = []string{"DOCKER_CONFIG=" + dir, "PATH=" + dir + "/bin:" + os.Getenv("PATH")}
	s.Up()
	load := s.Load(100)
	publish := func(version, tag string, env ...string) string {
		return publish(s.Sandbox, []string{"--config", filepath.Join(dir, "builder")}, repository+":"+tag, version, env...)
	}
	present := func(id string) bool { return strings.Contains(s.Docker("images", "--quiet", "--no-trunc"), id) }

	v1, v2 := s.Inspect(s.Name+":v1", "{{.Id}}"), publish("v2", "latest")
	write("config.json", login("wrong"))
	assert.Regexp(t, "cannot pull.*docker login", s.AwaitOutcome(s.Start(repository), release.Refused).Reason)
	write("config.json", login("right"))
	assert.Equal(t, "latest", s.AwaitOutcome(s.Start(repository), release.Promoted).Canary.Name)

	write("config.json", login("expired"))
	assert.Contains(t, s.AwaitOutcome(s.Start(repository), release.Refused).Reason, "cannot pull", "the host's tag may be stale")
	s.Docker("tag", v2, repository+":kept-by-the-owner")

	write("config.json", fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, host))
	bad := publish("bad", "latest", "STARTUP=1h")
	id := s.Start(repository)
	assert.Equal(t, "latest-"+bad[7:15], s.AwaitPhase(id, release.Starting).Canary.Name, "the tag is pulled again, because it may have moved")
	s.Do("abort", "app")
	s.AwaitOutcome(id, release.RolledBack)
	assert.Equal(t, v2, s.Inspect(repository, "{{.Id}}"), "the baseline's tag must not come to mean a blocked image")
	assert.Contains(t, s.AwaitOutcome(s.Start(repository), release.Refused).Reason, "is blocked")

	var ids []string
	for _, version := range []string{"v3", "v4", "v5"} {
		ids = append(ids, publish(version, version))
		s.AwaitOutcome(s.Start(repository+":"+version), release.Promoted)
	}
	assert.True(t, present(ids[0]) && present(ids[1]), "two rollbacks' worth of images stay")
	assert.False(t, present(bad), "older images that Sluice pulled go")
	assert.Equal(t, "["+repository+":kept-by-the-owner]", s.Inspect(v2, "{{.RepoTags}}"), "only the names that Sluice gave go")
	assert.True(t, present(v1), "an image that Sluice did not pull stays")

	// The engine answers 200 before it finds that a layer is corrupt.
	broken := s.Import(repository+":broken", "sluice")
	layer := s.Inspect(broken, "{{.Id}}")
	s.Docker("--config", filepath.Join(dir, "builder"), "push", broken)
	s.Docker("rmi", broken)
	blobs, err := filepath.Glob(dir + "/store/docker/registry/v2/blobs/sha256/*/*/data")
	require.NoError(t, err)
	for _, blob := range blobs {
		if info, err := os.Stat(blob); err == nil && info.Size() > 1<<20 {
			require.NoError(t, os.WriteFile(blob, make([]byte, info.Size()), 0o600))
		}
	}
	assert.Regexp(t, "cannot pull.*(verification failed|unexpected commit digest)", s.AwaitOutcome(s.Start(broken), release.Refused).Reason)
	assert.False(t, present(layer))
	load.StopWhole()
}
