package gateway_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gateway"
	"sluice/internal/gateway/api"
	"sluice/internal/gateway/store"
	"sluice/internal/release"
	"sluice/test/damage"
)

// spoil changes the files of a stopped gateway, and starts it again.
func (r *rig) spoil(change func([]byte) []byte, files ...string) {
	r.Helper()
	r.stop()
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(r.cfg.DataDir, file))
		r.ok(err)
		r.ok(os.WriteFile(filepath.Join(r.cfg.DataDir, file), change(content), 0o600))
	}
	r.start()
}

func (r *rig) condition() api.Condition {
	r.Helper()
	condition, err := r.admin.Condition(r.ctx)
	r.ok(err)
	return condition
}

func replacing(from, to string) func([]byte) []byte {
	return func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(from), []byte(to)) }
}

func TestNoDamageToOneCopyChangesTheState(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	for i := range 60 {
		r.ok(r.admin.PutService(r.ctx, fmt.Sprint("s", i), api.Service{Hosts: []string{fmt.Sprint("s", i)}}))
	}
	r.release(api.Guard{}, 50, 50)
	r.trip()
	r.ok(r.gateway.Unlock())
	want, random := r.gateway.Stored(), rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		dir := t.TempDir()
		r.ok(os.CopyFS(dir, os.DirFS(r.cfg.DataDir)))
		file := filepath.Join(dir, []string{mainFile, mainFile, spareFile}[i%3])
		content, err := os.ReadFile(file)
		r.ok(err)
		content, how := damage.Random(random, content)
		r.ok(os.WriteFile(file, content, 0o600))

		st, err := store.Open(dir, gateway.Vet)
		require.NoError(t, err, how)
		require.True(t, assert.ObjectsAreEqual(want, st.Records()), "%s: %s", file, how)
		require.False(t, st.Lost, how)
		require.NoError(t, st.Write(map[string][]byte{"s1": nil}), how)
		r.ok(st.Unlock())
	}
}

func TestADamagedRecordIsMendedFromTheSpareAndReported(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.release(api.Guard{}, 50, 50)
	r.trip()
	r.restart()
	assert.Empty(t, r.condition().Damaged)
	r.spoil(replacing(`"v2"`, `"v3"`), mainFile)
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))
	assert.Equal(t, api.Tripped, r.guard().State)
	r.restart()
	require.Len(t, r.condition().Damaged, 1)
	assert.False(t, r.condition().Lost)
	r.ok(os.Remove(r.condition().Damaged[0]))
	assert.Empty(t, r.condition().Damaged)
}

func TestASpareThatMissedTheLastWriteToACrashStillMendsDamage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	st, err := store.Open(dir, gateway.Vet)
	require.NoError(t, err)
	require.NoError(t, st.Write(map[string][]byte{"shop": []byte(`{"is":"tripped"}`), "cart": []byte(`{"is":"old"}`)}))
	want := maps.Clone(st.Records())
	spare, err := os.ReadFile(filepath.Join(dir, spareFile))
	require.NoError(t, err)
	require.NoError(t, st.Write(map[string][]byte{"cart": []byte(`{"is":"new"}`)}))
	require.NoError(t, st.Unlock())
	main, err := os.ReadFile(filepath.Join(dir, mainFile))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, mainFile), replacing("tripped", "trapped")(main), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, spareFile), spare, 0o600))

	st, err = store.Open(dir, gateway.Vet)
	require.NoError(t, err)
	assert.Equal(t, want, st.Records())
	assert.False(t, st.Lost)
	require.NoError(t, st.Unlock())
}

func TestARecordLostFromBothCopiesCostsOnlyItsServiceAndEndsItsRelease(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{Hosts: []string{"shop.test"}})
	r.ok(r.admin.PutService(r.ctx, "cart", api.Service{Hosts: []string{"cart.test"}}))
	r.ok(r.admin.PutInstance(r.ctx, "cart", "a", api.Instance{Version: "v1", URL: newApp(t, "cart", nil).listenAt(t, "127.0.0.1:0").URL}))
	r.release(api.Guard{Sequence: 1}, 50, 50)
	r.trip()
	r.spoil(replacing("shop.test", "shoq.test"), mainFile, spareFile)
	r.await("the other service serves", func() bool { return r.get("Host", "cart.test").body == "cart" })
	assert.Equal(t, http.StatusNotFound, r.get("Host", "shop.test").status)
	r.restart()
	assert.True(t, r.condition().Lost)

	r.ok(r.admin.PutService(r.ctx, "shop", api.Service{Hosts: []string{"shop.test"}}))
	assert.Equal(t, release.Failed, r.arm(api.Guard{Sequence: 2}).Trip.Outcome)
	refusedWith(t, api.CodeTripped, r.admin.SetWeights(r.ctx, versionWeights(50, 50)))
	assert.Equal(t, api.Watching, r.arm(api.Guard{Epoch: 2, Sequence: 1}).State)
}

func TestFilesThatAreEmptiedUnderARunningGatewayAreWrittenAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.release(api.Guard{}, 50, 50)
	r.gateway.Writes().Lock()
	for _, file := range []string{mainFile, spareFile} {
		r.ok(os.Truncate(filepath.Join(r.cfg.DataDir, file), 0))
	}
	r.gateway.Writes().Unlock()
	r.trip()
	r.restart()
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))
	assert.Len(t, r.condition().Damaged, 2)
}

func TestMovingTheFileAwayOrRestoringItOverridesTheSpare(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	var backup []byte
	r.spoil(func(content []byte) []byte { backup = content; return content }, mainFile)
	r.release(api.Guard{}, 50, 50)
	r.spoil(func([]byte) []byte { return backup }, mainFile)
	assert.Empty(t, r.weights())

	r.stop()
	r.ok(os.Remove(filepath.Join(r.cfg.DataDir, mainFile)))
	r.start()
	assert.Equal(t, http.StatusNotFound, r.get().status)
	assert.Empty(t, r.condition().Damaged)
}

func TestNoDamageToAFileWithoutChecksumsIsFatal(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		file := filepath.Join(copySample(t).DataDir, mainFile)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		content, how := damage.Random(random, content)
		require.NoError(t, os.WriteFile(file, content, 0o600))
		st, err := store.Open(filepath.Dir(file), gateway.Vet)
		require.NoError(t, err, how)
		for name, stored := range st.Records() {
			require.NoError(t, gateway.Vet(name, stored), how)
		}
		assert.True(t, len(st.Records()) == 1 || st.Lost || strings.HasPrefix(how, "bytes"), how)
		require.NoError(t, st.Unlock())
	}
}
