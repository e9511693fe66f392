package admission

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/prometheus/procfs"
)

// Capacity is how much the gateway takes on. What it leaves over is for the admin listener, the store and health checks.
type Capacity struct {
	// Requests may be open at once, each with a connection to an instance.
	Requests int64
	// Clients may be connected at once. They outnumber Requests, so that the excess can be told to come back.
	Clients int64
	// Admins is the number of connections to the admin listener beyond which idle ones are closed.
	Admins int64
}

// bytesPerDescriptor allows for a connection's buffers, TLS state and goroutines, and for garbage not yet collected.
const bytesPerDescriptor = 64 << 10

func capacityFor(descriptors, memory, instances int64) Capacity {
	descriptors = min(descriptors, memory/bytesPerDescriptor)
	admins := 32 + descriptors/64
	// Each instance may hold one for its check and one for its container's process.
	const files = 48
	usable := max(descriptors-admins-files-2*instances, descriptors/4, 4)
	requests := usable * 15 / 32
	return Capacity{Requests: requests, Clients: usable - requests, Admins: admins}
}

// Measure reads this process's limits. That on descriptors can be changed while it runs.
func Measure(instances int64) Capacity {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return capacityFor(int64(min(limit.Cur, math.MaxInt32)), Memory(), instances)
}

// Memory is the most that this process may use: the machine's, or the tightest limit on its cgroup.
var Memory = sync.OnceValue(func() int64 {
	least := int64(math.MaxInt64)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return least
	}
	if info, err := proc.Meminfo(); err == nil && info.MemTotalBytes != nil {
		least = int64(*info.MemTotalBytes)
	}
	self, err := proc.Self()
	if err != nil {
		return least
	}
	cgroups, _ := self.Cgroups() // without them there is no limit
	for _, cgroup := range cgroups {
		root, file := "/sys/fs/cgroup", "memory.max"
		if slices.Contains(cgroup.Controllers, "memory") {
			root, file = "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if cgroup.HierarchyID != 0 {
			continue
		}
		for dir, last := cgroup.Path, ""; dir != last; dir, last = filepath.Dir(dir), dir {
			text, _ := os.ReadFile(filepath.Join(root, dir, file))
			limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // "max" or no file gives 0
			least = min(least, cmp.Or(limit, least))
		}
	}
	return least
})
