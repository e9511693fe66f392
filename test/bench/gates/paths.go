package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"sluice/internal/gateway/route"
)

const (
	// scanner is the route of a request for something that does not exist.
	scanner = -1
	// scanned is their share of the traffic.
	scanned = 0.05
	slugs   = 500
)

// A site has routes of Zipf popularity. A fifth of them end in a slug, and a fifth in a number.
type site struct {
	// upTo holds the running total of the routes' popularity, from 0 to 1.
	upTo   []float64
	paths  [][]string
	probes []string
}

func newSite(routes int) *site {
	s, total := &site{}, 0.0
	for i := range routes {
		total += 1 / float64(i+1)
		s.upTo = append(s.upTo, total)
		base := fmt.Sprintf("/api/part%d/verb%d", i/45, i%45)
		paths := []string{base}
		for n := 0; i%5 >= 3 && n < slugs/(1+i/20)+20; n++ {
			if paths = append(paths, fmt.Sprintf("%s/how-to-cook%d", base, n)); i%5 == 4 {
				paths[n+1] = fmt.Sprint(base, "/", n)
			}
		}
		s.paths = append(s.paths, paths[min(1, len(paths)-1):])
	}
	for i := range s.upTo {
		s.upTo[i] /= total
	}
	for n := range slugs {
		s.probes = append(s.probes, fmt.Sprintf("/admin%d/setup.php", n))
	}
	return s
}

// share is a route's part of all requests.
func (s *site) share(rank int) float64 { return (1 - scanned) * s.upTo[0] / float64(rank+1) }

func (s *site) draw(rng *rand.Rand) (rank int, r route.Request) {
	paths := s.probes
	if rank = scanner; rng.Float64() >= scanned {
		rank, _ = slices.BinarySearch(s.upTo, rng.Float64())
		paths = s.paths[rank]
	}
	return rank, route.Request{Method: http.MethodGet, Path: paths[rng.IntN(len(paths))]}
}

// visit finds a request's route as the gateway does, and learns it if it is new.
func (s *site) visit(rng *rand.Rand, table *route.Table) (rank int, known *route.Route) {
	rank, r := s.draw(rng)
	if known = table.Find(r); known != nil {
		known.Count()
	} else if rank != scanner {
		table.Learn(time.Time{}, r)
	}
	return rank, known
}
