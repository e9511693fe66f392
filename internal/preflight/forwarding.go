package preflight

import (
	"context"
	"net/netip"

	"sluice/internal/fleet"
)

// checkForwarding warns of proxies whose forwarding headers the gateways drop.
func (k *Checker) checkForwarding(ctx context.Context, c *checklist) {
	conditions, _ := k.Fleet.Conditions(ctx) // each service reports a gateway that does not answer
	for _, condition := range conditions {
		warnOfDroppedHeaders(c, condition)
	}
}

func warnOfDroppedHeaders(c *checklist, gateway fleet.Condition) {
	// Scanners on the internet send such headers too, so a public address must send many, as a CDN's does.
	const manyRequests = 100
	for _, peer := range gateway.UntrustedPeers {
		address, _ := netip.ParseAddr(peer.Address) // the gateway wrote it
		if address.IsLoopback() || address.IsPrivate() || peer.Requests >= manyRequests {
			c.warn("forwarding", "gateway %s has dropped the forwarding headers (X-Forwarded-For, X-Forwarded-Proto) "+
				"of %d requests from %s, so apps see that address as the client, and http as the scheme. If it is your proxy, "+
				"add it to gateway.trusted_proxies and send sluice-gateway SIGHUP", gateway.Gateway, peer.Requests, peer.Address)
		}
	}
}
