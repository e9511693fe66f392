package docker

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMemoryLeavesOutCachedFilesOnBothCgroups(t *testing.T) {
	for name, detail := range map[string]string{
		"v1": `{"total_rss": 300, "total_cache": 700, "total_inactive_file": 100, "total_active_file": 600}`,
		"v2": `{"anon": 280, "shmem": 20, "file": 720, "inactive_file": 100, "active_file": 600}`,
	} {
		var reported container.StatsResponse
		require.NoError(t, json.Unmarshal([]byte(`{"cpu_stats": {"cpu_usage": {"total_usage": 2000000000}},
			"memory_stats": {"usage": 1000, "limit": 4000, "stats": `+detail+`}}`), &reported))
		assert.Equal(t, Stats{CPU: 2 * time.Second, Memory: 300, Limit: 4000}, statsOf(reported), name)
	}
}
