package gateway

import "sync"

// The tests drive a gateway through its API, whose package imports this one. They reach the rest through these.

type Record = record

var Vet, RedirectOf = vet, redirectOf

func (g *Gateway) SetBoot(boot string)       { g.boot = boot }
func (g *Gateway) Writes() *sync.Mutex       { return &g.writes }
func (g *Gateway) Stored() map[string][]byte { return g.store.Records() }
