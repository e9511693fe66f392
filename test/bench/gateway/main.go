// Command gateway measures sluice-gateway beside nginx, HAProxy and Caddy on loopback, and prints
// the results as Markdown. Each proxy has one core; the upstreams and the load share another.
// It needs Linux, two cores, Caddy, and Debian's nginx, haproxy, wrk and nghttp2-client.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// row is one kind of load.
type row struct {
	name     string
	path     string
	post     int
	http2    bool
	services int
	// oneBusy sends all the load to the first service. Only the gateway runs such a row.
	oneBusy bool
	// browsers sends 20 headers, with cookies, to 50 routes.
	browsers bool
	// calm is set if no release is in progress.
	calm bool
	// replay turns it on.
	replay bool
}

const missingPath = "/missing"

var (
	smallGET     = row{name: "Small GET", path: "/small", services: 1}
	manyServices = row{name: "1,000 services, all busy", path: "/small", services: 1000}
	idleServices = row{name: "1,000 services, one busy", path: "/small", services: 1000, oneBusy: true}
	browsing     = row{name: "Browsers", path: "/small", services: 1, browsers: true}
	replaying    = row{name: "Browsers, with replay", path: "/small", services: 1, browsers: true, replay: true}
	missing      = row{name: "All 404", path: missingPath, services: 1}
	allRows      = []row{
		smallGET, idleServices, manyServices,
		{name: "Small GET, no release", path: "/small", services: 1, calm: true},
		browsing, missing,
		{name: "16 KB POST", path: "/small", post: 16 << 10, services: 1},
		{name: "1 MB response", path: "/large", services: 1},
		{name: "TLS with HTTP/2", path: "/small", http2: true, services: 1},
	}
)

type options struct {
	duration             time.Duration
	rounds, idle         int
	rows, proxies, costs *regexp.Regexp
	binary, against      string
}

func main() {
	o := options{rows: regexp.MustCompile(""), proxies: regexp.MustCompile(""), costs: regexp.MustCompile("")}
	flag.DurationVar(&o.duration, "duration", 2*time.Second, "length of each measurement, in whole seconds")
	flag.IntVar(&o.rounds, "rounds", 5, "measurements of each cell; the median is reported")
	flag.IntVar(&o.idle, "idle", 10000, "idle connections for the memory figure; 0 skips it")
	flag.TextVar(o.rows, "rows", o.rows, "run only the rows that match this regular expression")
	flag.TextVar(o.proxies, "proxies", o.proxies, "run only the proxies that match this regular expression")
	flag.StringVar(&o.binary, "binary", "", "sluice-gateway to measure (default: build one)")
	flag.TextVar(o.costs, "costs", o.costs, "measure only the features' costs that match this regular expression")
	flag.StringVar(&o.against, "against", "", "another sluice-gateway: print only what each row costs beyond it")
	flag.Parse()
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench-gateway:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	rows := slices.DeleteFunc(slices.Clone(allRows), func(r row) bool { return !o.rows.MatchString(r.name) })
	proxies := slices.DeleteFunc(slices.Clone(allProxies), func(p proxy) bool { return !o.proxies.MatchString(p.name) })
	if o.duration < time.Second || o.rounds < 1 || len(proxies) == 0 {
		return errors.New("ask for at least one proxy, one round and one second")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(ctx, o.binary, proxies)
	if err != nil {
		return err
	}
	defer l.close()

	other, err := newLab(ctx, cmp.Or(o.against, l.binary), nil)
	if err != nil {
		return err
	}
	defer other.close()
	if o.against != "" {
		var costs []cost
		for _, r := range rows {
			costs = append(costs, cost{r.name, r, r})
		}
		return printCosts(ctx, other, l, costs, o)
	}

	results := results{}
	for round := range o.rounds {
		for _, r := range rows {
			// Rotating the order keeps a drift in the machine's speed from favouring one proxy.
			for i := range proxies {
				p := proxies[(i+round)%len(proxies)]
				if r.oneBusy && p.name != sluice {
					continue
				}
				m, err := l.measure(ctx, p, r, o.duration)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", r.name, p.name, err)
				}
				fmt.Fprintf(os.Stderr, "round %d, %s, %s: %.0f requests/s, %.1f µs each\n", round+1, r.name, p.name, m.rate, m.cpu)
				results.add(r, p, m)
			}
		}
	}
	results.print(rows, proxies)
	costs := slices.DeleteFunc(slices.Clone(featureCosts), func(c cost) bool { return !o.costs.MatchString(c.name) })
	if err := printCosts(ctx, other, l, costs, o); err != nil {
		return err
	}
	if o.idle > 0 {
		return l.printIdle(ctx, proxies, o.idle)
	}
	return nil
}
