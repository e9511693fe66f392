// Command gates simulates releases through the production gates, beside four common rollback rules.
// It prints Markdown tables, and exits 1 if a row misses its target.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/sim"
	"sluice/internal/gateway/api"
	"sluice/internal/plain"
)

func main() {
	b := bench{out: os.Stdout, only: new(regexp.Regexp)}
	flag.IntVar(&b.bakes, "bakes", 1000, "releases to simulate for each row; rows near their limit take more")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the random traffic")
	flag.TextVar(b.only, "only", regexp.MustCompile(""), "run just the rows whose \"table: name\" matches this regular expression")
	flag.BoolVar(&b.verbose, "v", false, "say why each release that ran through the guard was stopped")
	flag.Parse()
	if b.bakes < 1 {
		fmt.Fprintln(os.Stderr, "-bakes must be at least 1")
		os.Exit(2)
	}
	started := time.Now()
	missed := b.run()
	fmt.Printf("Seed %d, %s on %d cores.\n", b.seed, plain.Span(time.Since(started)), runtime.GOMAXPROCS(0))
	if len(missed) > 0 {
		fmt.Fprintf(os.Stderr, "Missed targets:\n  %s\n", strings.Join(missed, "\n  "))
		os.Exit(1)
	}
}

type bench struct {
	out     io.Writer
	bakes   int
	seed    uint64
	only    *regexp.Regexp
	verbose bool
}

func (b bench) run() (missed []string) {
	for _, t := range tables() {
		header := []string{t.title, "Bakes"}
		if t.peers {
			for _, p := range peers {
				header = append(header, p.name)
			}
		}
		header = append(header, "Sluice", "Target")
		started := false
		for _, r := range t.rows {
			if !b.only.MatchString(t.title + ": " + r.name) {
				continue
			}
			if !started {
				b.line(header)
				b.line(strings.Split(strings.Repeat("--- ", len(header)-1)+"---", " "))
				started = true
			}
			cells, met := b.measure(t, r)
			b.line(cells)
			if !met {
				missed = append(missed, t.title+": "+r.name)
			}
		}
		if started {
			_, _ = fmt.Fprintln(b.out)
		}
	}
	return missed
}

func (b bench) line(cells []string) {
	_, _ = fmt.Fprintf(b.out, "| %s |\n", strings.Join(cells, " | "))
}

func (b bench) measure(t table, r row) (cells []string, met bool) {
	bakes := b.bakes * max(r.times, 1)
	cells = []string{r.name, fmt.Sprint(bakes)}
	if seen := r.Scenario; t.peers {
		seen.Regression = cmp.Or(r.seenAs, seen.Regression)
		for _, p := range peers {
			cells = append(cells, r.target.show(b.repeat(b.bakes, func(rng *rand.Rand) sim.Outcome { return p.bake(seen, rng) })))
		}
	}
	if b.verbose {
		r.explain = explain
	}
	summary := b.repeat(bakes, r.bake)
	met = r.target.met(summary)
	target := r.target.text
	if !met {
		target += " **missed**"
	}
	return append(cells, r.target.show(summary), target), met
}

func explain(at time.Duration, status api.GuardStatus) {
	for _, r := range status.Gates {
		if r.Verdict == gate.Fail {
			fmt.Fprintf(os.Stderr, "%s %s: %s (canary %s, baseline %s)\n", plain.Span(at), r.Name, r.Detail, r.Canary, r.Baseline)
		}
	}
}

// repeat seeds each bake by its number, so that the result does not depend on the cores.
func (b bench) repeat(bakes int, bake func(*rand.Rand) sim.Outcome) sim.Summary {
	outcomes := make([]sim.Outcome, bakes)
	var workers sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for core := range cores {
		workers.Go(func() {
			for i := core; i < bakes; i += cores {
				outcomes[i] = bake(rand.New(rand.NewPCG(b.seed, uint64(i)*0x9e3779b97f4a7c15)))
			}
		})
	}
	workers.Wait()
	return sim.Summarise(outcomes)
}

type target struct {
	text string
	show func(sim.Summary) string
	met  func(sim.Summary) bool
}

var healthy = target{
	text: "≤ 1%",
	show: func(s sim.Summary) string { return gate.Percent(s.RolledBack) },
	met:  func(s sim.Summary) bool { return s.RolledBack <= 0.01 },
}

// undisturbed also shows how often a gate still lacked evidence when the bake ended, which only lengthens it.
var undisturbed = target{
	text: "≤ 1%, ≤ 2%",
	show: func(s sim.Summary) string {
		text := gate.Percent(s.RolledBack)
		if s.Paused > 0 {
			text += ", " + gate.Percent(s.Paused)
		}
		if s.Held > 0 {
			text += " (" + gate.Percent(s.Held) + " ran over)"
		}
		return text
	},
	met: func(s sim.Summary) bool { return s.RolledBack <= 0.01 && s.Paused <= 0.02 },
}

// stoppedAfter limits the mean harm of releases of which nearly all must be rolled back, paused or kept waiting.
func stoppedAfter(limit float64) target {
	return target{
		text: fmt.Sprint("≤ ", limit),
		show: func(s sim.Summary) string {
			text := fmt.Sprintf("%.1f (%s rolled back", s.Harm, gate.Percent(s.RolledBack))
			if s.Paused > 0 {
				text += ", " + gate.Percent(s.Paused) + " paused"
			}
			if s.Held > 0 {
				text += ", " + gate.Percent(s.Held) + " held"
			}
			return text + ")"
		},
		met: func(s sim.Summary) bool { return s.RolledBack+s.Paused+s.Held >= 0.95 && s.Harm <= limit },
	}
}

func harmAtMost(limit float64) target {
	return target{
		text: fmt.Sprint("≤ ", limit),
		show: func(s sim.Summary) string {
			switch {
			case s.RolledBack == 0:
				return "never fires"
			case s.Harm >= 100:
				return fmt.Sprintf("%.0f", s.Harm)
			}
			return fmt.Sprintf("%.1f", s.Harm)
		},
		met: func(s sim.Summary) bool { return s.RolledBack > 0 && s.Harm <= limit },
	}
}

// caughtWithin limits the median time to a rollback, counted from a moment in the bake.
func caughtWithin(limit, from time.Duration) target {
	return target{
		text: "≤ " + plain.Span(limit),
		show: func(s sim.Summary) string {
			if s.Median == 0 {
				return gate.Percent(s.RolledBack) + " caught"
			}
			return fmt.Sprintf("%s (%s caught)", plain.Span(s.Median-from), gate.Percent(s.RolledBack))
		},
		met: func(s sim.Summary) bool { return s.RolledBack >= 0.95 && s.Median-from <= limit },
	}
}
