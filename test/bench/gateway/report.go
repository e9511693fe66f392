package main

import (
	"context"
	"fmt"
	"slices"
)

type cell struct{ row, proxy string }

type results map[cell][]measurement

func (r results) add(row row, p proxy, m measurement) {
	r[cell{row.name, p.name}] = append(r[cell{row.name, p.name}], m)
}

// spread returns the lowest, median and highest of one figure over a cell's rounds.
func (r results) spread(c cell, figure func(measurement) float64) (low, median, high float64) {
	var values []float64
	for _, m := range r[c] {
		values = append(values, figure(m))
	}
	if len(values) == 0 {
		return 0, 0, 0
	}
	slices.Sort(values)
	return values[0], (values[(len(values)-1)/2] + values[len(values)/2]) / 2, values[len(values)-1]
}

func (r results) median(c cell, figure func(measurement) float64) float64 {
	_, median, _ := r.spread(c, figure)
	return median
}

func rate(m measurement) float64   { return m.rate }
func cpu(m measurement) float64    { return m.cpu }
func memory(m measurement) float64 { return m.memory }

func (r results) print(rows []row, proxies []proxy) {
	fmt.Println("| Load | Proxy | Requests/s | Range | CPU per request | p99 | Memory | Sluice's rate ÷ this |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|")
	for _, row := range rows {
		for _, p := range proxies {
			c, ratio := cell{row.name, p.name}, ""
			if len(r[c]) == 0 {
				continue
			}
			low, median, high := r.spread(c, rate)
			if ours := r.median(cell{row.name, sluice}, rate); ours > 0 && p.name != sluice {
				ratio = fmt.Sprintf("%.2f", ours/median)
			}
			fmt.Printf("| %s | %s | %.0f | %.0f–%.0f | %.1f µs | %.1f ms | %.0f MB | %s |\n", row.name, p.name, median, low, high, r.median(c, cpu),
				r.median(c, func(m measurement) float64 { return m.p99 }), r.median(c, memory), ratio)
		}
	}
	for _, row := range []row{idleServices, manyServices} {
		if one, many := (cell{smallGET.name, sluice}), (cell{row.name, sluice}); len(r[one]) > 0 && len(r[many]) > 0 {
			fmt.Printf("\nWith %s, Sluice keeps %.0f%% of its small-GET rate, at %.0f%% of the CPU per request.\n",
				row.name, 100*r.median(many, rate)/r.median(one, rate), 100*r.median(many, cpu)/r.median(one, cpu))
		}
	}
}

func (l *lab) printIdle(ctx context.Context, proxies []proxy, connections int) error {
	fmt.Printf("\n| Proxy | Memory with %d idle connections |\n|---|--:|\n", connections)
	for _, p := range proxies {
		megabytes, err := l.idleMemory(ctx, p, connections)
		if err != nil {
			return fmt.Errorf("idle connections, %s: %w", p.name, err)
		}
		fmt.Printf("| %s | %.0f MB |\n", p.name, megabytes)
	}
	return nil
}
