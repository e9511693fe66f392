//go:build install

package install

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

// cleanDebian boots a machine that has what the tutorial asks for, and a user whose home no other may enter.
func cleanDebian(t *testing.T) harness.Machine {
	sandbox := harness.NewSandbox(t)
	m := sandbox.Machine()
	compose, err := exec.LookPath("docker-compose-5")
	require.NoError(t, err, "make test-install builds it")
	m.Do(`mkdir -p /usr/local/lib/docker/cli-plugins
		useradd --create-home --groups docker reader
		chmod 700 /home/reader
		echo 'reader ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/reader`)
	m.Put(compose, "/usr/local/lib/docker/cli-plugins/docker-compose")

	// The machine reaches no registry, so Debian's Python stands in for the tutorial's base image.
	python := sandbox.Debian("python", "python3")
	loaded := harness.Run(t, "", nil, "sh", "-ec", `docker save "$0" | docker exec --interactive "$1" docker load`, python, m.Name)
	require.Zero(t, loaded.Code, loaded.Output())
	m.Do("docker tag " + python + " python:3-slim")
	return m
}

// countRequests keeps asking the gateway, on new and on reused connections, until the file /srv/stop appears.
const countRequests = `(until [ -e /srv/stop ]; do
	curl --silent --output /dev/null --write-out '%{http_code}\n' 'http://127.0.0.1:8080/?[1-20]' || true
	sleep 0.05
done > /srv/statuses; touch /srv/stopped) >/dev/null 2>&1 &`

func TestThePackageFromTutorialToRemoval(t *testing.T) {
	first, second := dist(t, "v0.1.0"), dist(t, "v0.1.0-2-gabcdef")
	m, tutorial := cleanDebian(t), readTutorial(t)
	m.Put(first+".deb", "/home/reader/"+filepath.Base(first)+".deb")
	m.Put(second+".deb", "/srv/next.deb")
	last := len(tutorial) - 1
	follow(t, m, tutorial[:last]...)
	assert.Contains(t, m.Do("cat /usr/share/bash-completion/completions/sluice"), "__start_sluice")
	assert.Contains(t, m.Do("sluice __complete rollback ''"), "web")
	m.Do("docker load --input /usr/share/sluice/sluice-gateway.tar.gz")
	assert.Contains(t, m.Do("docker run --rm sluice-gateway --version"), "v0.1.0\n")

	t.Log("upgrading during a release")
	m.Do(`cd /home/reader/shop; docker build --quiet --tag shop:1.3 --build-arg PRICE=9.90 .
		sluice release web shop:1.3 --plan trial --detach`)
	m.Await("sluice status web | grep baking")
	m.Do(countRequests)
	m.Await("test -s /srv/statuses")
	assert.NotContains(t, m.Do("apt-get install --yes /srv/next.deb"), "did not take over")
	for _, unit := range []string{"sluice-gateway", "sluiced"} {
		m.Await(`/proc/$(systemctl show --property=MainPID --value ` + unit + `)/exe --version | grep gabcdef`)
	}
	m.Await("sluice status")
	assert.Contains(t, m.Do("sluice watch web"), "web 1.3: promoted")
	assert.Equal(t, "reader\n", m.Do("stat --format=%U /home/reader/shop/compose.override.yaml"), "the pin is the project owner's file")
	m.Do("touch /srv/stop")
	m.Await("test -e /srv/stopped")
	statuses := strings.Fields(m.Do("sort /srv/statuses | uniq --count"))
	t.Logf("requests by status during the upgrade: %q", statuses)
	assert.Equal(t, []string{"200"}, statuses[1:])
	assert.Equal(t, "0\n", m.Do("systemctl show --property=NRestarts --value sluice-gateway"))

	t.Log("removing, and installing again")
	m.Do("apt-get remove --yes sluice")
	assert.NotZero(t, m.Try("curl http://127.0.0.1:8080/").Code)
	m.Do("apt-get install --yes /srv/next.deb; systemctl enable --now sluice-gateway sluiced")
	m.Await("sluice blocked | grep 1.1 && curl --silent http://127.0.0.1:8080/checkout | grep 9.90")

	follow(t, m, tutorial[last])
	assert.Equal(t, "Dockerfile\napp.py\ncompose.yaml\nvisitors.pid\n", m.Do("ls --almost-all /home/reader/shop"))
	assert.NotContains(t, m.Do("docker images shop; docker ps --all; docker network ls"), "sluice")
	assert.Empty(t, m.Do(`find / -xdev -iname '*sluice*' -not -path '/home/reader/sluice-*.deb'
		grep -s sluice /etc/passwd /etc/group || true`))
}

// No Red Hat system can be built here, so this only reads the .rpm.
func TestTheRPMHoldsWhatTheDebDoes(t *testing.T) {
	name := dist(t, "v0.1.0")
	run := func(script string) string {
		result := harness.Run(t, "", nil, "sh", "-ec", script, name)
		require.Zero(t, result.Code, result.Output())
		return result.Stdout
	}
	inRPM := strings.Fields(run(`rpm --query --list --package "$0.rpm"`))
	inDeb := strings.Fields(run(`dpkg-deb --fsys-tarfile "$0.deb" | tar -t | grep -v '/$' |
		sed 's/^\.//; s/vendor-completions/site-functions/'`))
	assert.Contains(t, inDeb, "/usr/lib/systemd/system/sluiced.service")
	assert.Subset(t, inRPM, inDeb)
	assert.NotContains(t, inRPM, "/usr/bin", "directories of the system belong to other packages")
	assert.Contains(t, run(`rpm --query --scripts --package "$0.rpm"`), "USR2")
}
