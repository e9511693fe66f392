//go:build install

package install

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/harness"
)

const (
	setUp = `useradd --system sluice
mkdir -p /etc/sluice /srv/image
cp /usr/local/bin/demoapp /srv/image; tar -C /srv/image -c . | docker import --change 'ENTRYPOINT ["/demoapp"]' - app:v1
docker run --detach --name app --restart=always --env APP_VERSION=v1 app:v1
cat > /etc/sluice/sluice.yaml <<END
tokens: [{name: ci, file: /etc/sluice/ci.token, scopes: ["release:start"]}]
services: {app: {hosts: ["*"], container: app, port: 8080, health_path: /healthz}}
END`
	// Each unit fails well over the five times that systemd allows by default.
	busyPorts = `systemd-run --unit=busy1 /usr/local/bin/demoapp; systemd-run --unit=busy2 --setenv=PORT=8090 /usr/local/bin/demoapp
until curl --silent localhost:8080 localhost:8090 --fail-early; do sleep 0.1; done
systemctl enable --now sluice-gateway sluiced`
	triedOften = `for unit in sluice-gateway sluiced; do test $(systemctl show --property=NRestarts --value $unit) -gt 6; done`
	servesV1   = `curl --silent --fail --include localhost:8080 | grep 'X-App-Version: v1'`
	mainPID    = `systemctl show --property=MainPID --value sluice-gateway`
	restarts   = `systemctl show --property=NRestarts --value sluice-gateway`
)

func TestTheUnitsOutlastABusyPortAnUpgradeAndARebootWithoutSluiced(t *testing.T) {
	m := harness.NewSandbox(t).Machine()
	root, err := harness.Root()
	require.NoError(t, err)
	for _, program := range []string{"sluice", "sluiced", "sluice-gateway", "demoapp"} {
		m.Put(harness.Binary(t, program), "/usr/local/bin/"+program)
	}
	for _, unit := range []string{"sluiced.service", "sluice-gateway.service"} {
		m.Put(filepath.Join(root, "deploy/systemd", unit), "/etc/systemd/system/"+unit)
		assert.Empty(t, m.Do("systemd-analyze verify /etc/systemd/system/"+unit+" 2>&1 | grep sluice || true"))
	}
	m.Do(setUp)
	m.Do(busyPorts)
	m.Await(triedOften)
	m.Do("systemctl stop busy1 busy2")
	m.Await(servesV1)
	m.Await("test -s /etc/sluice/ci.token && /usr/local/bin/sluice doctor")

	before, restarted := m.Do(mainPID), m.Do(restarts)
	m.Do("systemctl kill --kill-whom=main --signal=USR2 sluice-gateway")
	m.Await(servesV1 + "; test $(" + mainPID + ") != " + before)
	assert.Equal(t, restarted, m.Do(restarts))
	m.Do("systemctl reload sluice-gateway; " + servesV1)

	// After the reboot another container has the app's address, and the gateway is not root.
	m.Do("systemctl disable sluiced; docker update --restart=no app; docker run --detach --restart=always --env APP_VERSION=stranger app:v1")
	m.Reboot()
	m.Await("systemctl is-active sluice-gateway; curl --silent 172.17.0.2:8080 --include | grep stranger")
	assert.NotContains(t, m.Try("curl --silent --include --max-time 1 localhost:8080").Output(), "stranger")
	m.Do("docker start app")
	m.Await(servesV1)
	assert.NotZero(t, m.Try("systemctl is-active sluiced").Code)
}
