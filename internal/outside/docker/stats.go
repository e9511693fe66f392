package docker

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

// Stats is what a container takes from its host.
type Stats struct {
	// CPU is all that it has used since it started.
	CPU time.Duration
	// Memory is what it holds, and Limit what it or else its host allows, in bytes.
	Memory, Limit int64
}

// Stats reads a running container's statistics.
func (c Container) Stats(ctx context.Context) (Stats, error) {
	var reported container.StatsResponse
	reply, err := c.Engine.api.ContainerStatsOneShot(ctx, c.ID())
	if err == nil {
		defer reply.Body.Close()
		err = json.NewDecoder(reply.Body).Decode(&reported)
	}
	stats := statsOf(reported)
	if err == nil && stats.Memory == 0 {
		err = errors.New("it has stopped, or Docker has no memory cgroup for it")
	}
	return stats, c.Engine.explain("reading the statistics of "+c.Name(), err)
}

// statsOf leaves out the files that the kernel has cached, which grow with any log and are given back on demand.
func statsOf(reported container.StatsResponse) Stats {
	detail := reported.MemoryStats.Stats
	held := reported.MemoryStats.Usage
	if rss, v1 := detail["total_rss"]; v1 {
		held = rss + detail["total_shmem"] + detail["total_swap"]
	} else if anon, v2 := detail["anon"]; v2 {
		held = anon + detail["shmem"]
	}
	return Stats{CPU: time.Duration(reported.CPUStats.CPUUsage.TotalUsage), Memory: int64(held), Limit: int64(reported.MemoryStats.Limit)}
}

// Memory returns how many bytes the host has, and how many of them new containers could take.
func (e *Engine) Memory(ctx context.Context) (total, available int64, err error) {
	info, err := e.api.Info(ctx)
	if err != nil {
		return 0, 0, e.explain("reading the engine's settings", err)
	}
	// An engine in a virtual machine, as Docker Desktop's is, has another total than this kernel.
	if own, err := ownMemory(); err == nil && e.Local() && int64(*own.MemTotalBytes) == info.MemTotal {
		return info.MemTotal, int64(*own.MemAvailableBytes), nil
	}
	// Elsewhere, only what the containers hold can be seen.
	running, err := e.Running(ctx)
	var held atomic.Int64
	group := &errgroup.Group{}
	group.SetLimit(32)
	for _, c := range running {
		group.Go(func() error {
			stats, _ := c.Stats(ctx) // one that has stopped holds nothing
			held.Add(stats.Memory)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
	return info.MemTotal, info.MemTotal - held.Load(), err
}

func ownMemory() (procfs.Meminfo, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return procfs.Meminfo{}, err
	}
	memory, err := proc.Meminfo()
	if err == nil && (memory.MemTotalBytes == nil || memory.MemAvailableBytes == nil) {
		err = errors.New("/proc/meminfo has no MemAvailable")
	}
	return memory, err
}
