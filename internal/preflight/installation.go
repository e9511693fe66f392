package preflight

import (
	"context"
	"net/netip"
	"os"
	"strings"

	"sluice/internal/fleet"
	"sluice/internal/plain"
)

// checkInstallation warns of trouble with the gateways, the ledger and the list of services.
func (k *Checker) checkInstallation(ctx context.Context, c *checklist) {
	conditions, _ := k.Fleet.Conditions(ctx) // each service reports a gateway that does not answer
	for _, gateway := range conditions {
		warnOfDroppedHeaders(c, gateway)
	}
	lostFile := k.Roster.Config().LedgerLostFile()
	if _, err := os.Stat(lostFile); err == nil {
		c.warn("ledger", "the ledger had gone when sluiced started, so earlier blocks and history are lost. "+
			"Restore a backup, or accept that with: rm %s", lostFile)
	}
	for _, gateway := range conditions {
		warnOfGatewayState(c, gateway)
	}
	for _, name := range k.Roster.Unlisted() {
		c.warn("services", "%s is missing from sluice.yaml. It keeps serving, and cannot be released. "+
			"Put it back and send sluiced SIGHUP or, to let it go: sluice forget %[1]s", name)
	}
}

// warnOfDroppedHeaders names the likely proxies whose forwarding headers a gateway drops.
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

// warnOfGatewayState reports damage that a gateway has set aside, and what keeps it from serving without sluiced.
func warnOfGatewayState(c *checklist, g fleet.Condition) {
	if len(g.Damaged) > 0 {
		outcome := "It lost nothing"
		if g.Lost {
			outcome = "It lost some services, which sluiced registers again; repeat any weights that were set by hand"
		}
		c.warn("gateway", "gateway %s found its state damaged, and set that aside. %s. Check the disk, and then on its host run: rm %s",
			g.Gateway, outcome, strings.Join(g.Damaged, " "))
	}
	if len(g.Unfollowed) > 0 {
		c.warn("gateway", "gateway %s cannot follow the containers of %s to a new address, so after a restart they serve only "+
			"once sluiced has seen it. Publish a fixed port, or set address: name with the gateway on their network",
			g.Gateway, plain.Clip(strings.Join(g.Unfollowed, ", "), 200))
	}
}
