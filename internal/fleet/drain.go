package fleet

import "context"

// InFlight counts an instance's open requests on the gateways that answer.
func (f *Fleet) InFlight(ctx context.Context, service, id string) (open int64) {
	statuses, _ := f.Services(ctx, service)
	for _, status := range statuses {
		for _, in := range status.Instances {
			if in.ID == id {
				open += in.InFlight
			}
		}
	}
	return open
}
