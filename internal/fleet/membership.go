package fleet

import (
	"context"

	"sluice/internal/gateway/api"
)

// Rename gives a service another name on every gateway that has it.
func (f *Fleet) Rename(ctx context.Context, from, to string) error {
	return f.each(func(g *api.Client) error {
		if err := g.RenameService(ctx, from, to); !api.Is(err, api.CodeNotFound) {
			return err
		}
		return nil
	})
}

// Delete takes a service off every gateway.
func (f *Fleet) Delete(ctx context.Context, service string) error {
	return f.each(func(g *api.Client) error { return g.DeleteService(ctx, service) })
}
