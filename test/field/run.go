package field

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/internal/gate"
	gatewayapi "sluice/internal/gateway/api"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/test/field/shop"
	"sluice/test/harness"
)

// Options adjusts a run. The zero value tells each story once, with Sluice's defaults.
type Options struct {
	// Repeat tells each story so many times, at varied rates and with one replica or two.
	Repeat int
	// Plan and Gates are YAML values, in place of the defaults.
	Plan, Gates string
	// Pace multiplies how often users act, and shortens their time before and after the release to match.
	Pace float64
	// Ended, if set, hears of each result as it comes.
	Ended func(Result)
}

const (
	// A browser views a page about once in each viewPeriod.
	viewPeriod = 10 * time.Second
	// Users arrive leadIn before the release, and stay for leadOut after it.
	leadIn, leadOut = 40 * time.Second, 15 * time.Second
	// warmingRequests are sent to each baseline on a real runtime beforehand.
	warmingRequests = 900
	// stagger spreads the starts of the releases, which would otherwise starve a small machine's gateway.
	stagger = time.Second
	// overrun is how long a release may last beyond its plan before it counts as undecided.
	overrun = 5 * time.Minute
)

// telling is one story as one service.
type telling struct {
	Result
	rate       float64
	image      string
	containers []string
}

type run struct {
	*harness.Stack
	t       harness.T
	options Options
}

// Run releases the stories all at once, each as a service of one gateway and one sluiced.
func Run(t harness.T, stories []Story, options Options) []Result {
	t.Helper()
	options.Pace = cmp.Or(options.Pace, 1)
	r := &run{Stack: harness.Prepare(t, harness.Options{Plan: options.Plan}), t: t, options: options}
	var tellings []*telling
	for _, story := range stories {
		tellings = append(tellings, r.prepare(story)...)
	}
	r.Up()
	var wg sync.WaitGroup
	for _, telling := range tellings {
		if telling.Ending == "" {
			wg.Go(func() { r.tell(telling) })
			sleep(t.Context(), stagger)
		}
	}
	wg.Wait()
	var results []Result
	for _, telling := range tellings {
		results = append(results, telling.Result)
	}
	return results
}

// prepare starts a story's baselines, and adds their services to the configuration.
func (r *run) prepare(story Story) (tellings []*telling) {
	old, image := r.images(story)
	for i := range max(r.options.Repeat, 1) {
		tl := &telling{Result: Result{Story: story, Service: fmt.Sprint(story.Name, "-", i+1)}, image: image, rate: story.rate}
		tellings = append(tellings, tl)
		if story.rate > 1 {
			tl.rate *= []float64{1, 1.2, 0.9}[i%3]
		}
		replicas := 1 + i%2
		if story.lone {
			replicas = 1
		}
		for n := range replicas {
			tl.containers = append(tl.containers, r.Run(fmt.Sprint(tl.Service, "-", n+1), old))
		}
		r.addService(tl)
	}
	return tellings
}

func (r *run) images(story Story) (old, released string) {
	if story.build != nil {
		old = story.build(r.t, r.Sandbox)
		return old, unchanged(r.Sandbox, story.Name+"-new", old)
	}
	return r.shopImage(story.Name+"-old", story.shared), r.shopImage(story.Name+"-new", slices.Concat(story.shared, story.added))
}

func (r *run) shopImage(tag string, traits []shop.Trait) string {
	var names []string
	for _, trait := range traits {
		names = append(names, string(trait))
	}
	return r.Import(r.Name+":"+tag, "demoapp", `CMD ["shop"]`, "ENV APP_VERSION="+tag, "ENV TRAITS="+strings.Join(names, ","))
}

// addService ends a telling whose settings the programs refuse, so that the others can go on.
func (r *run) addService(tl *telling) {
	keys := []string{
		fmt.Sprintf("hosts: [%s.localhost, %[1]s.test], port: 8080, health_path: /healthz", tl.Service),
		fmt.Sprintf("container: [%s]", strings.Join(tl.containers, ", ")),
	}
	if r.options.Plan != "" {
		keys = append(keys, "plan: test")
	}
	if gates := cmp.Or(tl.Story.Gates, r.options.Gates); gates != "" {
		keys = append(keys, "gates: "+gates)
	}
	before := r.Options.Top
	r.Options.Top += fmt.Sprintf("  %s: {%s}\n", tl.Service, strings.Join(append(keys, tl.Story.settings), ", "))
	if tl.Story.settings == "" {
		return
	}
	r.WriteConfig()
	if check := harness.Run(r.t, r.Dir, nil, harness.Binary(r.t, "sluiced"), "check"); check.Code != 0 {
		r.Options.Top = before
		tl.Ending, tl.Explanation = Ending(release.Refused), strings.TrimSpace(check.Output())
	}
}

func (r *run) tell(tl *telling) {
	r.awaitBaseline(tl)
	ctx, leave := context.WithCancel(r.t.Context())
	defer leave()
	paced := func(d time.Duration) time.Duration { return time.Duration(float64(d) / r.options.Pace) }
	users := newUsers(strings.TrimPrefix(r.URL, "http://"))
	origins := []string{"http://" + tl.Service + ".localhost", "http://" + tl.Service + ".test"}
	users.browse(ctx, origins, tl.Story.browsers, paced(viewPeriod))
	if tl.rate > 0 {
		users.callAPI(ctx, origins[1], tl.Story.paths, tl.rate*r.options.Pace)
	}
	sleep(ctx, paced(leadIn))

	started, err := r.API().Start(ctx, release.Request{Service: tl.Service, Image: tl.image})
	harness.Must(r.t, err)
	rested := r.awaitRest(started.ID)
	tl.Ending, tl.Explanation, tl.Took = explain(rested)
	sleep(ctx, paced(leadOut))
	leave()
	tl.Experience = users.wait()
	if rested.Outcome == "" {
		r.Sluice("abort", tl.Service) // it may have ended meanwhile
	}
	if r.options.Ended != nil {
		r.options.Ended(tl.Result)
	}
}

// awaitBaseline waits until the gateway serves from every replica, and makes them old.
func (r *run) awaitBaseline(tl *telling) {
	harness.Eventually(r.t, func() error {
		status, err := r.Admin().Service(r.t.Context(), tl.Service)
		healthy := slices.DeleteFunc(status.Instances, func(in gatewayapi.InstanceStatus) bool { return in.Health != gatewayapi.Healthy })
		return cmp.Or(err, harness.Unless(len(healthy) == len(tl.containers), "%s has %d healthy instances", tl.Service, len(healthy)))
	})
	for _, container := range tl.containers {
		// The shop can be told that it is old. A real runtime has to serve its way there.
		method, paths := http.MethodPost, []string{"/age"}
		if tl.Story.build != nil {
			method, paths = http.MethodGet, slices.Repeat(tl.Story.paths, warmingRequests/len(tl.Story.paths))
		}
		url := r.Sandbox.URL(container)
		for _, path := range paths {
			reply := harness.Fetch(r.t.Context(), method, url+path, "")
			harness.Must(r.t, harness.Unless(reply.Status == http.StatusOK, "ageing %s: %v", container, reply))
		}
	}
}

// awaitRest waits until a release has ended, has paused, or has overrun its plan.
func (r *run) awaitRest(id string) api.Release {
	for {
		var now api.Release
		harness.Eventually(r.t, func() (err error) {
			now, err = r.API().Release(r.t.Context(), id, 0, 0)
			return err
		})
		planned := now.Plan.BakeTime() + now.Plan.HoldTime()
		if slices.ContainsFunc(now.Events, func(e release.Event) bool { return e.Kind == release.EventTraffic && e.Percent == 100 }) {
			planned *= 2 // trouble at 100% has the step baked again
		}
		late := time.Since(now.StartedAt) > planned+overrun
		if now.Outcome != "" || now.Phase == release.Paused || late {
			return now
		}
		sleep(r.t.Context(), 3*time.Second)
	}
}

// explain reads from a release's timeline how it came to rest, why, and how long after the canary's start.
func explain(r api.Release) (ending Ending, why string, took time.Duration) {
	began, ended := r.StartedAt, time.Now()
	why = r.Reason
	for _, event := range r.Events {
		switch {
		case event.Kind == release.EventCanaryStarted && began.Equal(r.StartedAt):
			began = event.At
		case event.Kind == release.EventPaused && r.Outcome == "":
			why, ended = event.Message, event.At
		case event.Kind == release.EventAborting || event.Kind == release.EventPromoting:
			ended = event.At
		}
	}
	switch {
	case r.Outcome != "":
		ending = Ending(r.Outcome)
	case r.Phase == release.Paused:
		ending = paused
	default:
		ending, why = undecided, fmt.Sprintf("it is %s, and needs %q", r.State(), r.Progress.Needs)
	}
	for _, report := range r.Progress.Gates {
		if report.Verdict == gate.Fail && !strings.Contains(why, report.Detail) {
			why += "; " + report.Detail
		}
	}
	return ending, why, ended.Sub(began)
}
