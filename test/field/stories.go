// Package field releases lifelike versions of a web shop through the real programs, and judges what its users saw.
package field

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/internal/release"
	"sluice/test/field/shop"
	"sluice/test/harness"
)

// Story is one release, its users, and what is right.
type Story struct {
	Name, Summary string
	// Gates, if set, is a YAML value in place of the run's.
	Gates string
	// Both versions have the shared traits, and the new one has the added ones too.
	shared, added []shop.Trait
	// build, if set, makes the image of another app than the shop, of which users ask for some paths.
	build func(harness.T, *harness.Sandbox) string
	paths []string
	// settings are more keys of the service, in YAML's flow style.
	settings string
	// The users are API requests at a rate a second, or browsers.
	rate     float64
	browsers int
	// lone keeps the service at one replica in every repeat.
	lone bool
	right
}

// Ending is how a story's release came to rest: an outcome, a pause, or neither in time.
type Ending string

const (
	promoted   = Ending(release.Promoted)
	rolledBack = Ending(release.RolledBack)
	paused     = Ending(release.Paused)
	undecided  = Ending("undecided")
)

func traits(list ...shop.Trait) []shop.Trait { return list }

// Stories lists the healthy releases, and then the regressions.
func Stories() []Story {
	var (
		api     = traits(shop.Flaky)
		healthy = right{endings: []Ending{promoted}}
		stopped = []Ending{rolledBack, paused}
		pause   = []Ending{paused}
	)
	return append([]Story{
		{Name: "unchanged", Summary: "The API, unchanged", shared: api, rate: 50, right: healthy},
		{Name: "assets", Summary: "Every hashed asset's name changes", added: traits(shop.NewAssets), browsers: 100, right: healthy},
		{
			Name: "single-page", Summary: "The same, and an unknown file gets 200 with HTML",
			shared: traits(shop.SinglePage), added: traits(shop.NewAssets), browsers: 100, right: healthy,
		},
		{Name: "endpoint", Summary: "The new page calls a new endpoint", added: traits(shop.NewEndpoint), browsers: 100, right: healthy},
		{
			Name: "sessions", Summary: "Sessions live in the process", shared: traits(shop.Sessions), browsers: 100, lone: true,
			right: healthy,
		},
		{Name: "cache", Summary: "A cache in the process starts empty", shared: traits(shop.Flaky, shop.Cached), rate: 50, right: healthy},
		{
			Name: "runtime", Summary: "The runtime speeds up as it serves", shared: traits(shop.Flaky, shop.Warming), rate: 50,
			right: healthy,
		},
		{Name: "quiet", Summary: "One request every 5 s", settings: "replay: true", rate: 0.2, right: healthy},

		{
			Name: "rare-get", Summary: "A rare GET always answers 500", shared: api, added: traits(shop.BrokenInvoices), rate: 50,
			right: right{endings: []Ending{rolledBack}, harm: 8, names: "/api/invoices"},
		},
		{
			Name: "rare-post", Summary: "A rare POST always answers 500", shared: api, added: traits(shop.BrokenRefunds), rate: 50,
			right: right{endings: []Ending{rolledBack}, harm: 8, names: "/api/refunds"},
		},
		{
			Name: "rare-slow", Summary: "A rare route goes from 40 ms to 1.2 s", shared: api, added: traits(shop.SlowInvoices), rate: 50,
			right: right{endings: stopped, harm: 16},
		},
		{
			Name: "empty", Summary: "A route with 15% of the traffic answers an empty 200", shared: api, added: traits(shop.EmptyCarts),
			rate:  50,
			right: right{endings: pause, harm: 16},
		},
		{
			Name: "full-load", Summary: "Fine at 10%; at 100% slower, and shedding", shared: api, added: traits(shop.Overloaded),
			rate: 50, lone: true,
			right: right{endings: stopped, harmSeconds: 20},
		},
		{
			Name: "cpu", Summary: "Several times the CPU for each request", shared: traits(shop.Flaky, shop.Busy),
			added: traits(shop.Wasteful), rate: 50,
			right: right{endings: pause, names: "CPU"},
		},
		{
			Name: "leak", Summary: "Each request leaks 30 KB", shared: api, added: traits(shop.Leaky), rate: 50,
			right: right{endings: pause, names: "memory"},
		},
		{
			Name: "traceback", Summary: "Answers 200, and logs a new traceback on 3%", shared: api, added: traits(shop.Tracebacks),
			rate:  50,
			right: right{endings: pause, names: "KeyError"},
		},
		{
			Name: "lost-script", Summary: "The new version lacks its own script", added: traits(shop.NewAssets, shop.LostScript),
			browsers: 100,
			right:    right{endings: stopped, harm: 50},
		},
		{
			Name: "few-browsers", Summary: "Fails everything, with 30 browsers", added: traits(shop.Broken), browsers: 30,
			right: right{endings: stopped, harm: 20},
		},
		{
			Name: "few-affinity", Summary: "The same, with affinity.cookie", settings: "affinity: {cookie: true}",
			added: traits(shop.Broken), browsers: 30, right: right{endings: stopped, harm: 20},
		},
		{
			Name: "quiet-broken", Summary: "Fails everything, at one request every 5 s", settings: "replay: true",
			added: traits(shop.Broken), rate: 0.2, right: right{endings: []Ending{rolledBack}, within: time.Minute},
		},
	}, Replayed()...)
}

// Choose returns the stories with some names, runtimes among them, or the shop's for no names.
func Choose(names ...string) ([]Story, error) {
	if len(names) == 0 {
		return Stories(), nil
	}
	all := slices.Concat(Stories(), Runtimes())
	var known []string
	for _, story := range all {
		known = append(known, story.Name)
	}
	var chosen []Story
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no story %q; choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
