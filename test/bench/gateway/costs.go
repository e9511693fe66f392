package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A cost is what one set-up of the gateway takes beyond another.
type cost struct {
	name          string
	without, with row
}

func calmed(r row) row {
	r.calm = true
	return r
}

var featureCosts = []cost{
	{"A release with every gate, on small GETs", calmed(smallGET), smallGET},
	{"A release with every gate, on 404s", calmed(missing), missing},
	{"A release with every gate, on browsers", calmed(browsing), browsing},
	{"Replay, on browsers", browsing, replaying},
	{"Nothing, to show the noise", smallGET, smallGET},
}

// printCosts runs two gateways at once on one core, each under its own load. A machine's speed drifts by a fifth
// from one run to the next, which would hide a small cost; this way the drift slows both alike.
func printCosts(ctx context.Context, without, with *lab, costs []cost, o options) error {
	fmt.Print("\n| Cost of | CPU per request without | With | Rate lost | Range | Memory gained |\n|---|--:|--:|--:|--:|--:|\n")
	for _, c := range costs {
		both, lost := results{}, []float64{}
		for range o.rounds {
			m, err := measurePair(ctx, [2]*lab{without, with}, [2]row{c.without, c.with}, o)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			both[cell{}], both[cell{row: c.name}] = append(both[cell{}], m[0]), append(both[cell{row: c.name}], m[1])
			lost = append(lost, 100*(1-m[0].cpu/m[1].cpu))
		}
		slices.Sort(lost)
		fmt.Printf("| %s | %.1f µs | %.1f µs | %.1f%% | %.1f%% to %.1f%% | %.0f MB |\n", c.name, both.median(cell{}, cpu), both.median(cell{row: c.name}, cpu),
			lost[len(lost)/2], lost[0], lost[len(lost)-1], both.median(cell{row: c.name}, memory)-both.median(cell{}, memory))
	}
	return nil
}

func measurePair(ctx context.Context, labs [2]*lab, rows [2]row, o options) (m [2]measurement, err error) {
	gateway := allProxies[0]
	var running [2]*process
	for i, l := range labs {
		if running[i], err = l.startProxy(ctx, gateway, rows[i]); err != nil {
			return m, err
		}
		defer running[i].stop()
	}
	var group errgroup.Group
	for i, l := range labs {
		group.Go(func() (err error) {
			m[i], err = l.load(ctx, running[i], gateway, rows[i], o.duration)
			return err
		})
	}
	err = group.Wait()
	return m, err
}
