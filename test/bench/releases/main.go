// Command releases times releases, aborts, restarts, and every read that users make, and prints Markdown.
package main

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"time"

	"sluice/test/harness"
)

func main() {
	services := flag.Int("services", 0, "release this many services at once, in place of timing one")
	ledger := flag.Int("ledger", 0, "time the reads with this many releases in the ledger and 500 services")
	aborts := flag.Int("aborts", 100, "how many aborts of one service to time")
	apps := flag.Bool("features", false, "time routes, replay, logs and workers, on a small app and a large one")
	long := flag.Duration("soak", 0, "follow the programs' memory through a bake this long")
	flag.Parse()
	harness.Main(func(t harness.T) {
		switch {
		case *services > 0:
			many(t, *services)
		case *ledger > 0:
			large(t, *ledger)
		case *apps:
			features(t)
		case *long > 0:
			soak(t, *long)
		default:
			one(t, *aborts)
		}
	})
}

// timings are the measurements of one thing.
type timings []time.Duration

func (d timings) quantile(q float64) time.Duration {
	sorted := slices.Sorted(slices.Values(d))
	return sorted[int(math.Ceil(q*float64(len(d))))-1].Round(100 * time.Microsecond)
}

func heading(title string) {
	fmt.Printf("\n| %s | Runs | Median | p99 |\n|---|---:|---:|---:|\n", title)
}

func (d timings) print(name string) {
	fmt.Printf("| %s | %d | %s | %s |\n", name, len(d), d.quantile(0.5), d.quantile(0.99))
}

func repeat(n int, act func()) (d timings) {
	for range n {
		began := time.Now()
		act()
		d = append(d, time.Since(began))
	}
	return d
}
