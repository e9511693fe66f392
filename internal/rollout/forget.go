package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"sluice/internal/ledger"
)

// Forget removes all that Sluice has made or recorded for a service. The owner's containers run on. It returns
// what the owner should know, and can be repeated after an error.
func (s Systems) Forget(ctx context.Context, name string) (notes []string, err error) {
	if open, err := s.Ledger.Unfinished(ctx, name); err != nil {
		return nil, err
	} else if len(open) > 0 {
		return nil, ledger.ErrBusy
	}
	p, err := s.Roster.Survey(ctx, name)
	if err := cmp.Or(err, p.Err()); err != nil {
		return nil, err
	}
	cfg := *s.Roster.Config()
	_, listed := cfg.Services[name]
	if listed {
		cfg.Services = maps.Clone(cfg.Services)
		delete(cfg.Services, name)
		if err := s.Roster.Reload(ctx, &cfg); err != nil {
			return nil, err
		}
	}
	if p.State.Live.Name != "" {
		if notes, err = s.LetGo(ctx, p); err != nil {
			return nil, err
		}
	}
	for _, c := range p.Kept {
		notes = append(notes,
			fmt.Sprintf("container %s was started by Sluice and is left running, since it is what serves %s", c.Name(), name))
	}
	if listed {
		notes = append(notes, "take "+name+" out of sluice.yaml, or sluiced adopts it again when it next reads the file")
	}
	return notes, s.Roster.Remove(name, func() error {
		if err := s.Fleet.Delete(ctx, name); err != nil {
			return err
		}
		for _, c := range p.Strays {
			if err := c.Discard(ctx); err != nil {
				return err
			}
		}
		return s.Ledger.Forget(ctx, name)
	})
}
