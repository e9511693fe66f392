package gateway_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"sluice/internal/config"
	"sluice/internal/gateway"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/guard"
	"sluice/internal/gateway/routing"
	"sluice/internal/gateway/store"
	"sluice/internal/timespan"
)

func TestARestartedGatewayServesAtOnceAsItDidBefore(t *testing.T) {
	t.Parallel()
	spec := api.Service{Hosts: []string{"*"}, Paths: []string{}, HealthPath: "/ready", HealthTimeout: timespan.Duration(time.Minute)}
	r := newRig(t, spec)
	r.release(api.Guard{}, 0, 100)
	checks := make(chan struct{}, 1)
	checks <- struct{}{}
	r.add("slow", "v2", func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/ready" {
			_, _ = w.Write([]byte("slow"))
			return
		}
		select { // answers only its first check
		case <-checks:
		case <-req.Context().Done():
		}
	})
	_, err := r.admin.Drain(r.ctx, "shop", "new", 0)
	r.ok(err)
	r.tally(10)
	r.restart()
	assert.EqualValues(t, 10, r.guard().Served)
	assert.Equal(t, map[string]int{"slow": 20}, r.tally(20))
	status, err := r.admin.Service(r.ctx, "shop")
	r.ok(err)
	spec.Paths = nil
	assert.Equal(t, spec, status.Service, "no default is filled in")
}

func TestAFailedWriteChangesNothingExceptThatATripStillStopsTraffic(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.release(api.Guard{}, 0, 100)
	r.ok(r.gateway.Unlock())
	require.ErrorContains(t, r.admin.SetWeights(r.ctx, versionWeights(50, 50)), "cannot write")
	require.Error(t, r.admin.DeleteInstance(r.ctx, "shop", "old"))
	require.Error(t, r.admin.DeleteService(r.ctx, "shop"))
	_, err := r.admin.Commit(r.ctx, "shop", 1)
	require.Error(t, err)
	_, err = r.admin.Renew(r.ctx, "shop", 1)
	r.ok(err)
	assert.Equal(t, api.Watching, r.guard().State)
	assert.Equal(t, map[string]int{"old": 0, "new": 100}, r.weights())

	_, err = r.admin.Trip(r.ctx, "shop", api.Trip{})
	require.ErrorContains(t, err, "has been stopped")
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))
	r.ok(r.gateway.Relock())
	r.restart()
	assert.Equal(t, api.Tripped, r.guard().State)
}

func TestAWriteDoesNotGrowWithTheNumberOfServices(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{}, func(c *config.Config) {
		c.Gateway.Services = map[string]config.StaticService{}
		for i := range 2000 {
			c.Gateway.Services["s"+strconv.Itoa(i)] = config.StaticService{Routing: api.Service{Hosts: []string{"s" + strconv.Itoa(i)}}}
		}
	})
	pages := func(change func()) (changed int) {
		read := func() [][]byte {
			content, err := os.ReadFile(filepath.Join(r.cfg.DataDir, mainFile))
			r.ok(err)
			return slices.Collect(slices.Chunk(content, os.Getpagesize()))
		}
		before := read()
		change()
		for i, page := range read()[:len(before)] {
			if !bytes.Equal(page, before[i]) {
				changed++
			}
		}
		return changed
	}
	assert.InDelta(t, 5, pages(func() { r.split(90, 10) }), 4)
	assert.Zero(t, pages(func() { r.split(90, 10) }))
}

func TestASecondGatewayCannotUseTheDirectory(t *testing.T) {
	t.Parallel()
	_, err := gateway.Open(newRig(t, api.Service{}).cfg)
	require.ErrorContains(t, err, "another sluice-gateway is using")
}

func copySample(t *testing.T) *config.Config {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	require.NoError(t, os.CopyFS(cfg.DataDir, os.DirFS("testdata/format1")))
	return &cfg
}

// The sample is also a backup: a copy of the file, taken with the gateway stopped.
func TestTheSampleOfFormat1Opens(t *testing.T) {
	t.Parallel()
	// Reading the store directly keeps health checks away from the sample's addresses.
	st, err := store.Open(copySample(t).DataDir, gateway.Vet)
	require.NoError(t, err)
	defer func() { assert.NoError(t, st.Unlock()) }()
	var shop gateway.Record
	require.NoError(t, json.Unmarshal(st.Records()["shop"], &shop))
	assert.Equal(t, api.Service{Hosts: []string{"shop.example.com"}, HealthPath: "/healthz", Affinity: api.Affinity{Cookie: new(true)}}, shop.Spec)
	assert.Equal(t, routing.Overrides{{Version: "v1"}: 90, {Version: "v2"}: 10, {Version: "v1", Instance: "spare"}: 0}, shop.Overrides)
	assert.Equal(t, [2]int64{7, 3}, [2]int64{shop.Epoch, shop.Sequence})
	assert.Equal(t, "v2", shop.Instances["new"].Version)
	assert.Equal(t, api.Healthy, shop.Instances["new"].Health)
	assert.True(t, shop.Instances["spare"].Draining)
	restored, err := guard.Restore(time.Now(), *shop.Guard)
	require.NoError(t, err)
	status := restored.Status(time.Now())
	assert.Equal(t, api.Watching, status.State)
	assert.EqualValues(t, 200, status.BaselineTraffic.Requests+status.CanaryTraffic.Requests)
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	cfg := copySample(t)
	path := filepath.Join(cfg.DataDir, mainFile)
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte("3")) }))
	require.NoError(t, db.Close())
	before, _ := os.ReadFile(path)
	_, err = gateway.Open(cfg)
	require.ErrorContains(t, err, "has format 3 and this gateway reads format 2")
	after, _ := os.ReadFile(path)
	assert.Equal(t, digest(before), digest(after))
}
