package traffic

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/proxy"
)

// maxUntrustedPeers bounds the list, since anyone on the internet can send a forwarding header.
const maxUntrustedPeers = 16

// UntrustedPeers counts the requests whose forwarding headers were dropped. Many from one peer
// mean a proxy that is missing from trusted_proxies.
type UntrustedPeers struct {
	mu    sync.Mutex
	total int64
	peers map[string]api.UntrustedPeer
}

func mostRequestsFirst(a, b api.UntrustedPeer) int {
	return cmp.Or(cmp.Compare(b.Requests, a.Requests), b.Last.Compare(a.Last))
}

// Count adds a request from a peer.
func (u *UntrustedPeers) Count(address string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	peer, known := u.peers[address]
	if !known && len(u.peers) >= maxUntrustedPeers {
		delete(u.peers, slices.MaxFunc(slices.Collect(maps.Values(u.peers)), mostRequestsFirst).Address)
	}
	if u.peers == nil {
		u.peers = map[string]api.UntrustedPeer{}
	}
	u.peers[address] = api.UntrustedPeer{Address: address, Requests: peer.Requests + 1, Last: time.Now()}
	u.total++
}

// Report leaves out the peers that a reload has since made trusted.
func (u *UntrustedPeers) Report(front *proxy.Front) (total int64, peers []api.UntrustedPeer) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.peers, func(address string, _ api.UntrustedPeer) bool { return front.Trusts(address) })
	return u.total, slices.SortedFunc(maps.Values(u.peers), mostRequestsFirst)
}
