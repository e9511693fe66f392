package harness

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
)

// Engine is a second Docker engine, in network and mount namespaces of its own.
type Engine struct {
	// Socket is a path, and IP its address as seen from this host.
	Socket, IP string
	// CertFile and KeyFile serve both ends of mutual TLS, on its port 2376.
	CertFile, KeyFile string
	// Stop ends the daemon and its containers. Start runs it again, in new namespaces as after a reboot.
	Stop, Start func()
}

// StartEngine runs another dockerd, joined to this host by a veth pair. It needs root.
func StartEngine(t T) Engine {
	t.Helper()
	dir, n := TempDir(t), rand.N(250)
	// The range is the one reserved for benchmarks, so it hides no real network.
	link, subnet := fmt.Sprint("sluice", n), fmt.Sprintf("198.18.%d.", n)
	e := Engine{Socket: filepath.Join(dir, "docker.sock"), IP: subnet + "2"}
	e.CertFile, e.KeyFile = Certificate(t, e.IP)
	// A private /run hides the first engine's containerd and its state. The pair dies with the namespace.
	daemon := NewProcess(t, "", "unshare", "--net", "--mount", "sh", "-ec", `mount -t tmpfs none /run; ip link set lo up; echo {} > "$0/daemon.json"
exec dockerd --config-file "$0/daemon.json" --host "unix://$1" --data-root "$0/root" --storage-driver vfs --iptables=false --cgroup-parent "$2" --shutdown-timeout 1 \
	--host tcp://0.0.0.0:2376 --tlsverify --tlscacert "$3" --tlscert "$3" --tlskey "$4"`, dir, e.Socket, link, e.CertFile, e.KeyFile)
	t.Cleanup(daemon.Stop) // unlike a kill, this ends its containers too
	e.Stop, e.Start = daemon.Stop, func() {
		daemon.Start()
		e.join(t, daemon, link, subnet)
	}
	e.Start()
	return e
}

func (e Engine) join(t T, daemon *Process, link, subnet string) {
	t.Helper()
	Eventually(t, func() error {
		info := Run(t, "", nil, "docker", "--host", "unix://"+e.Socket, "version")
		return Unless(info.Code == 0, "%s", info.Output())
	})
	joined := Run(t, "", nil, "sh", "-ec", `ip link delete "$0" 2>/dev/null || true
ip link add "$0" type veth peer name uplink netns "$1"
ip address add "${2}1/30" dev "$0"; ip link set "$0" up
nsenter --net --target "$1" sh -ec "ip address add ${2}2/30 dev uplink; ip link set uplink up"`, link, strconv.Itoa(daemon.PID()), subnet)
	Must(t, Unless(joined.Code == 0, "%s", joined.Output()))
}

// Sandbox makes a sandbox on the engine. All of it goes with the engine.
func (e Engine) Sandbox(t T, like *Sandbox) *Sandbox {
	t.Helper()
	b := &Sandbox{Name: like.Name, Label: like.Label, t: t, host: []string{"--host", "unix://" + e.Socket}}
	b.Docker("network", "create", b.Name)
	return b
}
