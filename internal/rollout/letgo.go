package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
)

// letGoDocument marks a service that the upkeep must leave alone, until the ledger's record of it goes.
const letGoDocument = "let-go"

func (s Systems) letGoOf(ctx context.Context, service string) (gone bool, err error) {
	_, err = s.Ledger.Document(ctx, service, letGoDocument, &gone)
	return gone, err
}

// LetGo removes a service's pins, and the tags that Sluice gave its images. It returns what the owner should
// know: that their files do not describe what runs.
func (s Systems) LetGo(ctx context.Context, p roster.Pool) (notes []string, err error) {
	if err := s.review(ctx, p.Name); err != nil && len(p.Own) > 0 { // it takes over a pin of the first format
		return nil, err
	}
	defer takeTurn(p.Name)()
	defer holdPins(p.Name)()
	if err := s.Ledger.SetDocument(ctx, p.Name, letGoDocument, true); err != nil {
		return nil, err
	}
	pins, err := s.Ledger.Pins(ctx, p.Name)
	if err != nil {
		return nil, err
	}
	for _, pin := range pins {
		if pin.Hidden != "" || len(pin.Env) > 0 {
			notes = append(notes, goingBack(pin, p.State.Live))
		}
		pin.KeepFile, pin.Written = pin.KeepFile && pin.File == p.Service.Compose.PinFile, nil
		if err := writePin(pin); err != nil {
			return nil, err
		}
	}
	all, err := s.composedIn(ctx, p)
	for _, c := range all {
		err = errors.Join(err, c.discardSample(ctx))
	}
	if err := errors.Join(err, s.untag(ctx, p, pins, all)); err != nil {
		return nil, err
	}
	return notes, s.Ledger.SetPins(ctx, p.Name, nil)
}

func goingBack(pin ledger.Pin, live release.Version) string {
	note := fmt.Sprintf("the files of Compose service %s do not describe %s, so Compose may undo it.", pin.Service, live.Name)
	if pin.Hidden != "" {
		note += " To keep it, " + makeAgree(pin, live) + "."
	}
	if len(pin.Env) > 0 {
		note += " Set " + strings.Join(slices.Sorted(maps.Keys(pin.Env)), ", ") + " as in the containers."
	}
	return note
}

// untag removes Sluice's tags from every version that the service has had, unless another service has it too.
func (s Systems) untag(ctx context.Context, p roster.Pool, pins []ledger.Pin, all []composed) error {
	needed, err := s.neededImages(ctx, p.Name)
	if err != nil {
		return err
	}
	for _, c := range all { // a pin of the first format may have been written into the owner's own file
		if written, _ := c.written(); docker.IsKeptTag(written.Image) {
			image, _ := c.engine().Image(ctx, written.Image) // one that is missing needs no keeping
			needed[image.ID] = true
		}
	}
	history, err := s.Ledger.History(ctx, ledger.Filter{Services: []string{p.Name}})
	if err != nil {
		return err
	}
	versions := append(slices.Clone(p.State.Past), p.State.Live)
	for _, r := range history {
		versions = append(versions, r.Baseline, r.Canary)
	}
	for _, pin := range pins {
		versions = append(versions, release.Version{Image: pin.Ref})
	}
	for _, engine := range s.Roster.Engines(p.Service) {
		if err := engine.ForgetAllBut(ctx, versions, needed); err != nil {
			return err
		}
	}
	return nil
}
