package locate

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	app, stranger = strings.Repeat("a", 64), strings.Repeat("b", 64)
	subnet        = netip.MustParsePrefix("172.18.0.0/16")
)

// run writes what Linux shows of a process. The fault suite has the real thing.
func run(t *testing.T, h *Host, pid, cgroup string, addresses ...string) {
	routes := []byte("Main:\n  +-- 0.0.0.0/0 3 0 4\n     |-- 172.18.0.0\n        /16 link UNICAST\n")
	for _, address := range addresses {
		routes = append(routes, "     |-- "+address+"\n        /32 host LOCAL\n"...)
	}
	require.NoError(t, os.MkdirAll(filepath.Join(h.Proc, pid, "net"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(h.Proc, pid, "cgroup"), []byte("0::"+cgroup+"\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(h.Proc, pid, "net/fib_trie"), routes, 0o600))
}

func TestAContainerIsFollowedAndNeverMistaken(t *testing.T) {
	h := &Host{Proc: t.TempDir()}
	run(t, h, "self", "/", "172.18.0.1")
	run(t, h, "9", "/machine.slice/libpod-conmon-"+app+".scope", "172.18.0.1")
	run(t, h, "10", "/system.slice/docker-"+app+".scope", "127.0.0.1", "172.17.0.2", "172.18.0.2")
	c := h.Container(app, subnet)
	defer c.Close()
	address, err := c.Locate()
	require.NoError(t, err)
	assert.Equal(t, "172.18.0.2", address.String())

	require.NoError(t, os.RemoveAll(filepath.Join(h.Proc, "10")))
	run(t, h, "10", "/docker/"+stranger, "172.18.0.2")
	_, err = c.Locate()
	require.ErrorIs(t, err, ErrGone, "the stranger has both the pid and the address")
	assert.True(t, c.Seen())

	run(t, h, "11", "/docker/"+app, "172.18.0.3")
	seen, err := h.Sees(app, subnet)
	require.NoError(t, err)
	assert.True(t, seen)
	address, err = c.Locate()
	require.NoError(t, err)
	assert.Equal(t, "172.18.0.3", address.String())
}
