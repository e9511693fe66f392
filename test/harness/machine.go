package harness

import (
	"context"
	"os/exec"
	"testing/fstest"
)

// Machine is a container that stands for a Debian host: systemd is its first process, and it has a Docker engine of its
// own. It has no network beyond itself, and needs an engine that runs as root.
type Machine struct {
	// Name is the container's.
	Name string

	sandbox *Sandbox
}

// hostWide lists the units that would change the kernel or the consoles, which the container shares with the real host.
const hostWide = "systemd-sysctl.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount " +
	"systemd-modules-load.service modprobe@.service systemd-remount-fs.service systemd-pstore.service systemd-random-seed.service " +
	"systemd-journald-audit.socket systemd-logind.service getty.target console-getty.service fstrim.timer"

// boot makes the container's own control groups writable, since both systemd and Docker add to them.
const boot = `for dir in $(findmnt --types cgroup,cgroup2 --list --noheadings --output TARGET); do mount -o remount,bind,rw $dir; done; ` +
	`exec /lib/systemd/systemd`

// Machine boots one, and waits for its engine.
func (b *Sandbox) Machine() Machine {
	b.t.Helper()
	files := fstest.MapFS{"etc/docker/daemon.json": {Data: []byte(`{"iptables": false}`)}}
	image := b.Derive("machine", b.Debian("machine-root", "systemd", "docker.io", "ca-certificates", "curl", "sudo", "apt"), files,
		"RUN systemctl mask "+hostWide, "ENV container=docker", "STOPSIGNAL SIGRTMIN+3", "CMD "+boot)
	m := Machine{Name: b.Name + "-machine", sandbox: b}
	// The inner engine's storage cannot lie on the container's own layered file system.
	b.Docker("run", "--detach", "--name", m.Name, "--label", b.Label, "--hostname=localhost", "--network=none", "--cgroupns=private",
		"--cap-add=SYS_ADMIN", "--cap-add=NET_ADMIN", "--cap-add=SYS_PTRACE",
		"--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined", "--security-opt=systempaths=unconfined",
		"--tmpfs=/run:exec", "--tmpfs=/run/lock", "--volume=/var/lib/docker", "--volume=/var/lib/containerd", image)
	b.t.Cleanup(func() {
		if b.t.Failed() {
			b.t.Logf("the machine's journal ends:\n%s", lastWords(m.Name))
		}
	})
	m.Await("systemctl is-active docker && docker version")
	return m
}

// Try runs a shell script as root, and stops at the first command that fails.
func (m Machine) Try(script string) Result {
	m.sandbox.t.Helper()
	return Run(m.sandbox.t, "", nil, "docker", "exec", m.Name, "sh", "-ec", script)
}

// Do runs a script that must succeed, and returns its output.
func (m Machine) Do(script string) string {
	m.sandbox.t.Helper()
	result := m.Try(script)
	Must(m.sandbox.t, Unless(result.Code == 0, "%s\nexited %d:\n%s", script, result.Code, result.Output()))
	return result.Output()
}

// Await runs a script until it succeeds.
func (m Machine) Await(script string) {
	m.sandbox.t.Helper()
	Eventually(m.sandbox.t, func() error {
		result := m.Try(script)
		return Unless(result.Code == 0, "%s\nexited %d:\n%s", script, result.Code, result.Output())
	})
}

// Put copies a file of this host to a path on the machine, outside /run and /tmp.
func (m Machine) Put(file, path string) {
	m.sandbox.t.Helper()
	m.sandbox.Docker("cp", "--follow-link", file, m.Name+":"+path)
}

// Reboot shuts the machine down in good order, and boots it again.
func (m Machine) Reboot() {
	m.sandbox.t.Helper()
	m.sandbox.Docker("restart", "--time=120", m.Name)
	m.Await("systemctl is-active docker && docker version")
}

// lastWords does not use the test's context, which has ended by the time of a clean-up.
func lastWords(machine string) []byte {
	cmd := exec.CommandContext(context.Background(), "docker", "exec", machine, "journalctl", "--lines=60", "--no-pager")
	journal, _ := cmd.CombinedOutput()
	return journal
}
