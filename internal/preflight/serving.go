package preflight

import (
	"context"
	"os"
	"strings"

	"sluice/internal/plain"
)

// checkState reports damage that was set aside, and what keeps a gateway from serving by itself.
func (k *Checker) checkState(ctx context.Context, c *checklist) {
	cfg := k.Roster.Config()
	if _, err := os.Stat(cfg.LedgerLostFile()); err == nil {
		c.warn("ledger", "the ledger had gone when sluiced started, so earlier blocks and history are lost. "+
			"Restore a backup, or accept that with: rm %s", cfg.LedgerLostFile())
	}
	conditions, _ := k.Fleet.Conditions(ctx) // the services' checks report a gateway that is down
	for _, g := range conditions {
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
}
