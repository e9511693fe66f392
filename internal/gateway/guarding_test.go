package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gateway/api"
	"sluice/internal/timespan"
)

func (r *rig) awaitState(state api.GuardState) {
	r.Helper()
	r.await("the guard is "+string(state), func() bool { return r.guard().State == state })
}

func TestABrokenCanaryIsCutOffWithNobodyWatching(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	_, canary := r.release(api.Guard{}, 90, 10)
	canary.status.Store(http.StatusInternalServerError)
	r.await("the guard trips", func() bool { r.tally(10); time.Sleep(10 * time.Millisecond); return r.guard().State == api.Tripped })
	assert.Equal(t, "errors", r.guard().Trip.Gate)
	assert.Less(t, canary.requests.Load(), int64(25))
	r.restart()
	assert.Equal(t, map[string]int{"old": 100, "new": 0}, r.weights())
	assert.Equal(t, map[string]int{"old": 50}, r.tally(50))
}

func TestATripIsFinalForItsEpoch(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	baseline, _ := r.release(api.Guard{Epoch: 2}, 0, 100)
	one := []api.Weight{{Service: "shop", Version: "v2", InstanceID: "new", Weight: 5}}
	r.ok(r.admin.SetWeights(r.ctx, one))
	assert.Contains(t, r.call("POST", "/services/shop/guard/trip", "").body, `"actor":"admin"`)
	assert.Equal(t, map[string]int{"old": 100, "new": 0}, r.weights())

	late := versionWeights(0, 100)
	for _, weights := range [][]api.Weight{one, late, late[:1]} {
		refusedWith(t, api.CodeTripped, r.admin.SetWeights(r.ctx, weights))
	}
	_, err := r.admin.Commit(r.ctx, "shop", 2)
	refusedWith(t, api.CodeTripped, err)
	_, err = r.admin.Arm(r.ctx, "shop", api.Guard{Release: "r0", Epoch: 1, Baseline: "v1", Canary: "v2"})
	refusedWith(t, api.CodeStale, err)
	assert.Equal(t, api.Tripped, r.arm(api.Guard{Epoch: 2, Sequence: 9}).State)

	r.split(100, 0)
	r.ok(r.admin.DeleteWeights(r.ctx, late))
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20, "X-Api-Version", "v2"))
	_, err = r.admin.Drain(r.ctx, "shop", "old", 0)
	r.ok(err)
	assert.Equal(t, http.StatusServiceUnavailable, r.get().status, "not even as the last version")

	r.ok(r.admin.Undrain(r.ctx, "shop", "old"))
	r.arm(api.Guard{Release: "r3", Epoch: 3, Canary: "v3"})
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20), "another version's release does not bring it back")
	r.arm(api.Guard{Release: "r4", Epoch: 4})
	r.trip()
	r.ok(r.admin.DeleteWeights(r.ctx, late))
	r.arm(api.Guard{Release: "r5", Epoch: 5})
	assert.Equal(t, map[string]int{"old": 100, "new": 0}, r.weights(), "another try starts from nothing")
	r.split(0, 100)
	baseline.kill()
	assert.Equal(t, "new", r.get().body)
}

func TestALateWriteCannotUndoANewerOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.add("new", "v2", nil)
	write := func(epoch, sequence int64, weight int) []api.Weight {
		return []api.Weight{{Service: "shop", Version: "v2", Weight: weight, Epoch: epoch, Sequence: sequence}}
	}
	r.ok(r.admin.SetWeights(r.ctx, write(2, 5, 50)))
	r.ok(r.admin.SetWeights(r.ctx, write(2, 5, 50)))
	r.restart()
	refusedWith(t, api.CodeStale, r.admin.SetWeights(r.ctx, write(2, 4, 10)))
	refusedWith(t, api.CodeStale, r.admin.SetWeights(r.ctx, write(1, 9, 10)))
	refusedWith(t, api.CodeStale, r.admin.DeleteWeights(r.ctx, write(1, 0, 0)))
	assert.Equal(t, map[string]int{"new": 50}, r.weights())
	r.ok(r.admin.SetWeights(r.ctx, write(3, 0, 1)))
	r.ok(r.admin.SetWeights(r.ctx, write(0, 0, 2)))
	r.ok(r.admin.DeleteWeights(r.ctx, write(3, 0, 0)))
	assert.Equal(t, map[string]int{"new": 100}, r.weights())
}

func TestALapsedCanaryServesOnlyIfNothingElseCan(t *testing.T) {
	t.Parallel()
	r := newRig(t, eager)
	baseline, _ := r.release(api.Guard{Lease: often}, 0, 100)
	r.awaitState(api.Lapsed)
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))
	reply, err := r.admin.Weights(r.ctx, "shop")
	r.ok(err)
	assert.Equal(t, [2]int{0, 100}, [2]int{reply.EffectiveWeights[0].EffectiveWeight, reply.EffectiveWeights[0].Assigned})

	baseline.health.Store(http.StatusInternalServerError)
	r.awaitHealth("old", api.Unhealthy)
	assert.Equal(t, map[string]int{"new": 20}, r.tally(20))
	_, err = r.admin.Trip(r.ctx, "shop", api.Trip{Automatic: true})
	refusedWith(t, api.CodeLastVersion, err)
	baseline.health.Store(http.StatusOK)
	r.awaitHealth("old", api.Healthy)
	assert.Equal(t, map[string]int{"old": 20}, r.tally(20))

	r.arm(api.Guard{Sequence: 1})
	assert.Equal(t, map[string]int{"new": 20}, r.tally(20))
}

func TestAfterACommitThePromotedVersionIsTheBaseline(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	_, canary := r.release(api.Guard{}, 0, 100)
	assert.Equal(t, "canary", r.get().header.Get("Variant"))
	_, err := r.admin.Commit(r.ctx, "shop", 1)
	r.ok(err)
	r.restart()
	canary.status.Store(http.StatusInternalServerError)
	assert.Equal(t, map[string]int{"new": 50}, r.tally(50))
	assert.Equal(t, "baseline", r.get().header.Get("Variant"))
	_, err = r.admin.Trip(r.ctx, "shop", api.Trip{})
	refusedWith(t, api.CodeCommitted, err)
	_, err = r.admin.Trip(r.ctx, "shop", api.Trip{Force: true})
	r.ok(err)
	assert.Equal(t, "old", r.get().body)
}

func TestFailingAtFullTrafficGoesBackToTheLastSplit(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	_, canary := r.release(api.Guard{}, 80, 20)
	r.arm(api.Guard{Sequence: 1})
	r.split(0, 100)
	canary.status.Store(http.StatusInternalServerError)
	r.await("it falls back", func() bool { r.get(); return r.guard().FellBack })
	refusedWith(t, api.CodeSuspended, r.admin.SetWeights(r.ctx, versionWeights(0, 100)))
	r.arm(api.Guard{Sequence: 2})
	reply, err := r.admin.Weights(r.ctx, "shop")
	r.ok(err)
	assert.Equal(t, [2]int{20, 80}, [2]int{reply.EffectiveWeights[0].Assigned, reply.EffectiveWeights[1].Assigned})
}

func TestOnlyRequestsDrawnBetweenTheArmsAreJudged(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.arm(api.Guard{Canary: "1.1"})
	r.add("old", "v1", nil)
	r.add("new", "1.1", nil)
	assert.Equal(t, map[string]int{"new": 10}, r.tally(10, "X-Api-Version", "1.1"))
	drawn := r.tally(60, "X-Api-Version", "v1")["new"]
	r.settle()
	require.Positive(t, drawn)
	assert.EqualValues(t, drawn, r.guard().Served)
}

func TestTimeWithoutTrafficForTheCanaryIsNotBake(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{DefaultVersion: "v1"})
	r.release(api.Guard{}, 90, 10)
	status, err := r.admin.Guard(r.ctx, "shop", r.guard().Revision, 300*time.Millisecond)
	r.ok(err)
	assert.Zero(t, status.Watched)
	r.ok(r.admin.PutService(r.ctx, "shop", api.Service{Hosts: []string{"*"}}))
	r.await("the bake runs", func() bool { return r.guard().Watched > timespan.Duration(0) })
}

func TestALongPollWakesAtAChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, api.Service{})
	r.release(api.Guard{}, 90, 10)
	revision := r.guard().Revision
	time.AfterFunc(30*time.Millisecond, func() { _, _ = r.admin.Trip(r.ctx, "shop", api.Trip{Reason: "by hand"}) })
	status, err := r.admin.Guard(r.ctx, "shop", revision, time.Minute)
	r.ok(err)
	assert.Equal(t, "by hand", status.Trip.Reason)
}
