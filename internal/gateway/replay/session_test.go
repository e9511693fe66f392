package replay

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/gate"
	"sluice/internal/gateway/proxy"
	"sluice/internal/gateway/route"
)

var epoch = time.Unix(1e9, 0)

func recorded(t testing.TB, routeName, target string, headers ...string) *Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	var x proxy.Exchange
	require.NoError(t, x.Open(httptest.NewRecorder(), r, &proxy.Front{}))
	defer x.Close()
	return &Request{Recording: x.Record(), Route: routeName, At: epoch, Took: 10 * time.Millisecond}
}

func TestABusyRouteLeavesRoomForARareOneWithinTheBudget(t *testing.T) {
	var s Sample
	busy, rare := &route.Route{Slot: 0}, &route.Route{Slot: 1}
	const budget = 10_000
	s.Add(rare, recorded(t, "rare", "/rare"), budget)
	for i := 0; s.Wants(busy, epoch); i++ {
		s.Add(busy, recorded(t, "busy", fmt.Sprint("/busy/", i)), budget)
		s.Add(busy, recorded(t, "busy", "/busy/monitor"), budget)
		s.Add(busy, recorded(t, "busy", "/busy/huge", "Cookie", strings.Repeat("x", MaxRequest)), budget)
	}
	assert.True(t, s.Wants(rare, epoch))
	assert.True(t, s.Wants(busy, epoch.Add(refreshEvery)))
	requests, routes := s.Size()
	assert.Equal(t, [2]int{11, 2}, [2]int{requests, routes})
	assert.LessOrEqual(t, s.bytes, budget)
	assert.Equal(t, "/rare", s.Rounds()[0][1].Path())

	s.Forget(func(r *Request) bool { return r.Route == "busy" }, budget)
	assert.Equal(t, [][]*Request{{s.routes["rare"].requests[0]}}, s.Rounds())
}

func TestARehearsalHurriesOnlyForManyRoutes(t *testing.T) {
	for routes, want := range map[int]int64{5: 50, 400: 50, 1000: 20, 4000: 10} {
		s := &Session{Sample: sampleOf(t, routes, 1)}
		require.NotNil(t, s.Next(epoch, false))
		assert.Equal(t, want, s.Pace().Milliseconds(), "%d routes", routes)
	}
}

func TestARouteIsStillOwedItsTurnAfterAFluke(t *testing.T) {
	slow, flukes := fine(), 0
	slow.Took = time.Second
	w := func(arm int, r *Request, _ time.Duration) Answer {
		if arm == 1 || r.Route != "GET /r99" {
			return fine()
		}
		if flukes++; flukes == 1 {
			return failed()
		}
		return slow
	}
	found, at, _ := simulate(sampleOf(t, 100, 2), w, 0, rand.New(rand.NewPCG(1, 1)))
	require.NotNil(t, found)
	assert.Less(t, at, 45*time.Second, "in the rehearsal")
	assert.Equal(t, gate.ReplayLatency, found.Gate)
}

func TestARequestDoesNotPrintItsCredentials(t *testing.T) {
	r := recorded(t, "GET /", "/?key=hunter2", "Authorization", "hunter2")
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", r, *r, *r), "hunter2")
}

// world gives one arm's answer at a moment of a simulated release. Arm 0 is the canary.
type world func(arm int, r *Request, at time.Duration) Answer

func fine() Answer {
	return Answer{Result: gate.Result{Status: http.StatusOK, ContentType: "application/json"}, Took: 10 * time.Millisecond}
}

func failed() Answer {
	return Answer{Result: gate.Result{Status: http.StatusInternalServerError}, Fails: true}
}

func sampleOf(t testing.TB, routes, each int) *Sample {
	s := &Sample{}
	for i := range routes * each {
		s.Add(&route.Route{Slot: i % routes}, recorded(t, fmt.Sprint("GET /r", i%routes), fmt.Sprint("/r", i%routes, "/", i)), math.MaxInt)
	}
	return s
}

// simulate runs a rehearsal, and then a quiet step of 15 minutes in which users meet the canary at some rate. It returns the
// first finding, when that came, and whether the step could have passed on replays.
func simulate(sample *Sample, w world, liveRate float64, random *rand.Rand) (found *gate.Finding, at time.Duration, passes bool) {
	const bake, wanted = 15 * time.Minute, 300
	s, all := &Session{Sample: sample}, sample.Rounds()[0]
	var began, nextLive time.Duration
	for served := 0; !s.Rehearsed || at < began+bake; {
		now := epoch.Add(at)
		if !s.Rehearsed {
			began, nextLive = at, at
		}
		for ; s.Rehearsed && liveRate > 0 && nextLive <= at; nextLive += time.Duration(random.ExpFloat64() / liveRate * float64(time.Second)) {
			if r := all[random.IntN(len(all))]; w(0, r, at).Fails && w(1, r, at).good() {
				s.Suspect(now, r)
			}
		}
		at += 100 * time.Millisecond
		if r := s.Next(now, float64(served) < wanted*float64(at-began)/float64(bake*8/10) && served < wanted); r != nil {
			p := Pair{Canary: w(0, r, at), Old: w(1, r, at), Controlled: true}
			at += p.Canary.Took + p.Old.Took
			if s.Answered(epoch.Add(at), r, p, 100*time.Millisecond) && s.Rehearsed {
				served++
			}
		} else {
			at += 100 * time.Millisecond
		}
		if _, findings := s.Report(epoch.Add(at)); len(findings) > 0 {
			return &findings[0], at, false
		}
		passes = served >= wanted && !s.Doubtful()
	}
	return nil, at, passes
}

// stalls makes each arm, on its own, go wrong for some seconds every few minutes.
func stalls(random *rand.Rand, length time.Duration, wrong Answer) world {
	var next [2]time.Duration
	gap := func() time.Duration { return time.Duration(random.ExpFloat64() * float64(3*time.Minute)) }
	next[0], next[1] = gap(), gap()
	return func(arm int, _ *Request, at time.Duration) Answer {
		for at > next[arm]+length {
			next[arm] += length + gap()
		}
		if at >= next[arm] {
			return wrong
		}
		return fine()
	}
}

func TestHealthyReleasesAreHardlyEverStopped(t *testing.T) {
	random, sample := rand.New(rand.NewPCG(1, 1)), sampleOf(t, 12, 8)
	sometimes := func(rate float64, odd Answer) func() world {
		return func() world {
			return func(int, *Request, time.Duration) Answer {
				if random.Float64() < rate {
					return odd
				}
				return fine()
			}
		}
	}
	slow, empty := fine(), fine()
	slow.Took, empty.Empty = time.Second, true
	whole, part := answer(t, strings.NewReader(`{"a":1,"b":2}`)), answer(t, strings.NewReader(`{"a":1}`))
	releases, err := strconv.Atoi(cmp.Or(os.Getenv("REPLAY_RELEASES"), "100"))
	require.NoError(t, err)
	for name, newWorld := range map[string]func() world{
		"1% fail": sometimes(0.01, failed()), "20% fail": sometimes(0.2, failed()), "half fail": sometimes(0.5, failed()),
		"a tenth are slow": sometimes(0.1, slow), "a fifth are empty": sometimes(0.2, empty),
		"failing for 3 s": func() world { return stalls(random, 3*time.Second, failed()) },
		"slow for 5 s":    func() world { return stalls(random, 5*time.Second, slow) },
		"an optional field": func() world {
			return func(int, *Request, time.Duration) Answer { return []Answer{whole, part}[random.IntN(2)] }
		},
	} {
		var rolledBack, paused, held int
		*random = *rand.New(rand.NewPCG(1, uint64(len(name))))
		for range releases {
			switch found, _, passes := simulate(sample, newWorld(), []float64{0.02, 5}[random.IntN(2)], random); {
			case found != nil && found.Gate == gate.ReplayErrors:
				rolledBack++
			case found != nil:
				paused++
			case !passes:
				held++
			}
		}
		t.Logf("%s: of %d releases, %d rolled back, %d paused, %d not yet passed", name, releases, rolledBack, paused, held)
		assert.LessOrEqual(t, rolledBack+paused, releases/1000, name)
	}
}

func TestWhatFollowsTheVersionIsFoundAndNamed(t *testing.T) {
	random, sample := rand.New(rand.NewPCG(2, 2)), sampleOf(t, 40, 4)
	slow, html, signedOut := fine(), fine(), fine()
	slow.Took, html.ContentType, signedOut.Status = 1200*time.Millisecond, "text/html", http.StatusUnauthorized
	onRoute := func(rate float64, odd Answer) world {
		return func(arm int, r *Request, _ time.Duration) Answer {
			if arm == 0 && r.Route == "GET /r7" && random.Float64() < rate {
				return odd
			}
			return fine()
		}
	}
	for want, w := range map[string]world{
		"on GET /r7 the canary answers 500":                                            onRoute(1, failed()),
		"on GET /r7 the canary takes 1.2s in place of 10ms":                            onRoute(1, slow),
		"on GET /r7 the canary answers 200 text/html in place of 200 application/json": onRoute(1, html),
		"on GET /r7 the canary answers 401 in place of 200 application/json":           onRoute(1, signedOut),
	} {
		found, at, _ := simulate(sample, w, 0, random)
		require.NotNil(t, found, want)
		assert.Equal(t, want, found.Detail)
		assert.Less(t, at, time.Minute, want)
	}

	expired := func(int, *Request, time.Duration) Answer { return signedOut }
	found, _, passes := simulate(sample, expired, 0, random)
	assert.Nil(t, found)
	assert.False(t, passes, "expired credentials are no evidence either way")

	*random = *rand.New(rand.NewPCG(3, 3))
	for _, rate := range []float64{0.05, 0.1, 0.3} {
		var caught, passed int
		for range 100 {
			found, _, passes := simulate(sample, func(arm int, _ *Request, _ time.Duration) Answer {
				if arm == 0 && random.Float64() < rate {
					return failed()
				}
				return fine()
			}, 0, random)
			if found != nil {
				caught++
			} else if passes {
				passed++
			}
		}
		t.Logf("of 100 canaries that fail %s of all reads, %d are rolled back and %d pass", gate.Percent(rate), caught, passed)
		assert.LessOrEqual(t, passed, 3)
	}
}

func TestWhatAnAppLogsOfAReplayIsMasked(t *testing.T) {
	var sent Sent
	sent.Add(recorded(t, "GET /", "/orders?page=2&key=a%2Fsecret",
		"Cookie", "theme=dark; session=0123456789", "Authorization", "Basic YW5uOmh1bnRlcjI="))
	assert.Equal(t, "GET /orders?[replayed]&[replayed] 500: [replayed], [replayed] and [replayed] in session, page 2",
		sent.Mask("GET /orders?page=2&key=a%2Fsecret 500: a/secret, 0123456789 and hunter2 in session, page 2"))
}
