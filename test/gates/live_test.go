package gates_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/api"
)

var stories = map[string]func(*testing.T, *rig){
	"a shared outage does not trip": func(_ *testing.T, r *rig) {
		r.endure(oneIn(5, status(500)), oneIn(5, status(500)))
	},
	"nor does one that the canary feels 5 s sooner": func(_ *testing.T, r *rig) {
		r.endure(after(5*time.Second, status(504)), status(500))
	},
	"a shared slowdown does not trip": func(_ *testing.T, r *rig) {
		r.endure(after(150*time.Millisecond, well), after(150*time.Millisecond, well))
	},
	"errors on the canary alone trip": func(_ *testing.T, r *rig) {
		r.canary.become(oneIn(5, status(500)))
		r.awaitTrip("^errors$")
	},
	"streams that break trip": func(t *testing.T, r *rig) {
		r.canary.become(func(w http.ResponseWriter, req *http.Request) {
			well(w, req)
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		assert.LessOrEqual(t, report(r.awaitTrip("^errors$"), gate.Errors).Canary.Bad, int64(30))
	},
	"a canary that hangs trips while its requests are open": func(t *testing.T, r *rig) {
		r.canary.become(after(time.Hour, well))
		assert.Zero(t, r.awaitTrip("^latency-").CanaryTraffic.Errors)
	},
	"a slow tail trips": func(_ *testing.T, r *rig) {
		r.canary.become(oneIn(4, after(2*time.Second, well)))
		r.awaitTrip("^latency-p9")
	},
	"one render_error in a trailer trips": func(t *testing.T, r *rig) {
		var once sync.Once
		r.canary.become(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Trailer", "X-Sluice-Outcome")
			well(w, req)
			once.Do(func() { w.Header().Set("X-Sluice-Outcome", "render_error") })
		})
		assert.EqualValues(t, 1, report(r.awaitTrip("^render_error$"), "render_error").Canary.Bad)
	},
	"a canary that answers 404 to everything cannot be committed": func(t *testing.T, r *rig) {
		r.canary.become(status(404))
		s := r.await("client-errors to fail", func(s api.GuardStatus) bool { return report(s, gate.ClientErrors).Verdict == gate.Fail })
		assert.Equal(t, api.Suspended, s.State)
		r.requireCanaryCutOff()
		_, err := r.admin.Commit(t.Context(), service, 1)
		assert.True(t, api.Is(err, api.CodeSuspended), "got %v", err)
	},
	"failures at 100% send traffic back to the split, where the comparison trips": func(t *testing.T, r *rig) {
		require.NoError(t, r.admin.SetWeights(t.Context(), []api.Weight{{Service: service, Version: "v1"}, {Service: service, Version: "v2", Weight: 100}}))
		r.canary.become(status(500))
		assert.True(t, r.awaitTrip("^errors$").FellBack)
	},
}

func TestLiveTraffic(t *testing.T) {
	// The stories mostly wait, so they all run at once, whatever -parallel says.
	var running sync.WaitGroup
	for name, story := range stories {
		running.Go(func() { t.Run(name, func(t *testing.T) { story(t, start(t)) }) })
	}
	running.Wait()
}
