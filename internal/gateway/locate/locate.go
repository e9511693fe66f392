// Package locate finds the present address of a container on this host, without asking Docker.
//
// Linux shows every user which cgroup a process is in, and engines name cgroups after their containers.
// It also shows the addresses of a process's network namespace. So an unprivileged gateway can follow a
// container through restarts and reboots, and can tell when its old address has passed to another.
package locate

import (
	"cmp"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// ErrGone means that no process of the container has an address in its subnet.
var ErrGone = errors.New("its container is not running")

const (
	// A container that stays away costs a scan of all processes this often at most, and a twentieth of a core.
	scanPause = 25 * time.Millisecond
	scanShare = 20
)

var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// Host is this machine's processes.
type Host struct {
	// Proc is where the proc file system is mounted.
	Proc string

	mu       sync.Mutex
	nextScan time.Time
	// pids lists each container's processes at the last scan.
	pids map[string][]int
	// owners holds the containers that each process was found in, if any.
	owners map[int][]string
}

// Container follows one container's address in one subnet.
type Container struct {
	host   *Host
	id     string
	subnet netip.Prefix

	mu sync.Mutex
	// process is the /proc directory of the one last found. Unlike a pid, it can never come to mean another.
	process *os.Root
	seen    bool
}

// Container looks for nothing yet.
func (h *Host) Container(id string, subnet netip.Prefix) *Container {
	return &Container{host: h, id: id, subnet: subnet}
}

// Sees reports whether the container can be found now.
func (h *Host) Sees(id string, subnet netip.Prefix) (bool, error) {
	c := h.Container(id, subnet)
	defer c.Close()
	// A container that has just started is nearly always among the new processes, which are few.
	h.mu.Lock()
	err := h.scan(h.owners)
	h.mu.Unlock()
	if err == nil {
		_, err = c.Locate()
	}
	if errors.Is(err, ErrGone) {
		h.mu.Lock()
		h.nextScan = time.Time{}
		h.mu.Unlock()
		_, err = c.Locate()
	}
	if errors.Is(err, ErrGone) {
		return false, nil
	}
	return err == nil, err
}

// Locate returns the address that the container has at this moment.
func (c *Container) Locate() (netip.Addr, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil {
		if address, err := c.addressOf(c.process); !errors.Is(err, ErrGone) {
			return address, err
		}
		c.forget()
	}
	for _, rescan := range []bool{false, true} {
		pids, err := c.host.processes(c.id, rescan)
		if err != nil {
			return netip.Addr{}, err
		}
		for _, pid := range pids {
			if address, err := c.adopt(pid); !errors.Is(err, ErrGone) {
				return address, err
			}
		}
	}
	return netip.Addr{}, ErrGone
}

// Seen reports whether Locate has ever found the container.
func (c *Container) Seen() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seen
}

// Close frees a descriptor, until the next Locate.
func (c *Container) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget()
}

func (c *Container) forget() {
	if c.process != nil {
		_ = c.process.Close()
		c.process = nil
	}
}

// adopt keeps a process if it is still the container's, and is inside the container's network.
func (c *Container) adopt(pid int) (address netip.Addr, err error) {
	process, err := os.OpenRoot(filepath.Join(c.host.Proc, strconv.Itoa(pid)))
	if err != nil {
		return address, goneUnlessOurs(err)
	}
	defer func() {
		if err != nil {
			_ = process.Close()
		}
	}()
	cgroups, err := process.ReadFile("cgroup")
	if err != nil || !strings.Contains(string(cgroups), c.id) {
		return address, goneUnlessOurs(err)
	}
	if address, err = c.addressOf(process); err != nil {
		return address, err
	}
	// The runtime's helpers are in the container's cgroup but the host's network, which has the bridge's address.
	own, err := os.ReadFile(filepath.Join(c.host.Proc, "self/net/fib_trie"))
	if err != nil || slices.Contains(localAddresses(string(own)), address) {
		return address, goneUnlessOurs(err)
	}
	c.process, c.seen = process, true
	return address, nil
}

func (c *Container) addressOf(process *os.Root) (netip.Addr, error) {
	routes, err := process.ReadFile("net/fib_trie")
	addresses := localAddresses(string(routes))
	if i := slices.IndexFunc(addresses, c.subnet.Contains); i >= 0 {
		return addresses[i], nil
	}
	return netip.Addr{}, goneUnlessOurs(err)
}

// goneUnlessOurs takes a failure to read a process for its end, unless this process lacks the means to look.
func goneUnlessOurs(err error) error {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
		return err
	}
	return ErrGone
}

// localAddresses reads a fib_trie file, in which each address is followed by lines that say what it is.
func localAddresses(routes string) (addresses []netip.Addr) {
	leaf := ""
	for line := range strings.Lines(routes) {
		line = strings.TrimSpace(line)
		if rest, isLeaf := strings.CutPrefix(line, "|-- "); isLeaf {
			leaf = rest
		} else if line == "/32 host LOCAL" {
			address, _ := netip.ParseAddr(leaf) // no subnet contains the zero value
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// processes lists a container's, the oldest first, since a younger one may have made a network of its own.
func (h *Host) processes(id string, rescan bool) ([]int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return nil, goneUnlessOurs(err)
	}
	if began := time.Now(); rescan && began.After(h.nextScan) {
		if err := h.scan(nil); err != nil {
			return nil, err
		}
		h.nextScan = time.Now().Add(max(scanPause, scanShare*time.Since(began)))
	}
	started := map[int]uint64{}
	for _, pid := range h.pids[id] {
		if p, err := proc.Proc(pid); err == nil {
			stat, _ := p.Stat() // one that has ended is passed over later
			started[pid] = stat.Starttime
		}
	}
	return slices.SortedStableFunc(slices.Values(h.pids[id]), func(a, b int) int { return cmp.Compare(started[a], started[b]) }), nil
}

// scan lists the processes, and reads which container each is in unless that is known.
func (h *Host) scan(known map[int][]string) error {
	proc, err := procfs.NewFS(h.Proc)
	if err != nil {
		return goneUnlessOurs(err)
	}
	all, err := proc.AllProcs()
	if err != nil {
		return goneUnlessOurs(err)
	}
	pids, owners := map[string][]int{}, map[int][]string{}
	for _, p := range all {
		ids, read := known[p.PID]
		if !read {
			cgroups, err := fs.ReadFile(os.DirFS(h.Proc), strconv.Itoa(p.PID)+"/cgroup")
			if err := goneUnlessOurs(err); !errors.Is(err, ErrGone) {
				return err
			}
			ids = slices.Compact(slices.Sorted(slices.Values(containerID.FindAllString(string(cgroups), -1))))
		}
		owners[p.PID] = ids
		for _, id := range ids {
			pids[id] = append(pids[id], p.PID)
		}
	}
	h.pids, h.owners = pids, owners
	return nil
}
