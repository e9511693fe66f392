package fleet

import (
	"context"

	"sluice/internal/gateway/api"
)

// Condition is what one gateway has noticed about itself.
type Condition struct {
	api.Condition
	// Gateway is the URL of its admin listener.
	Gateway string
}

// Conditions reads the condition of each gateway that answers.
func (f *Fleet) Conditions(ctx context.Context) ([]Condition, error) {
	return gather(f, func(g *api.Client) (Condition, error) {
		condition, err := g.Condition(ctx)
		return Condition{condition, g.URL}, err
	})
}
