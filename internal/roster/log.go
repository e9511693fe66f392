package roster

import "context"

// CanaryLog returns the last lines of a running release's first canary, with secrets masked. It is "" if there is no canary.
func (r *Roster) CanaryLog(ctx context.Context, service, release string) (string, error) {
	p := r.Latest(service)
	if p.Release == nil || p.Release.ID != release || len(p.Canaries) == 0 {
		return "", nil
	}
	log, err := p.Canaries[0].LastLines(ctx)
	return r.fleet.Mask(ctx, service, p.Service.Routing, log), err
}
