package server

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func (s *server) blocks(c call) ([]release.Block, error) {
	filter, err := s.listing(c, 0)
	if err != nil {
		return nil, err
	}
	if filter.Limit < 0 {
		return nil, refuse(http.StatusBadRequest, "the limit must be a number of blocks, or 0 for all")
	}
	return s.Ledger.ListBlocks(c.Context(), filter)
}

func (s *server) blockChange(c call) (service string, change api.BlockChange, err error) {
	service = c.PathValue("service")
	if change, err = decode[api.BlockChange](c); err != nil {
		return service, change, err
	}
	texts := release.Command{Actor: change.Actor, Reason: change.Reason}
	if err := errors.Join(release.CheckName("version", change.Version), texts.Validate("")); err != nil {
		return service, change, badRequest(err)
	}
	change.Actor = release.Actor(c.caller.Name, change.Actor)
	return service, change, s.known(c, service, http.StatusNotFound)
}

func (s *server) block(c call) (release.Block, error) {
	service, change, err := s.blockChange(c)
	if err != nil {
		return release.Block{}, err
	}
	defer s.BlocksChanged(service)
	reason := cmp.Or(change.Reason, "blocked by "+change.Actor)
	if err := s.Ledger.BlockName(c.Context(), service, change.Version, change.Actor, reason); err != nil {
		return release.Block{}, err
	}
	blocks, err := s.Ledger.Blocks(c.Context(), service)
	if i := slices.IndexFunc(blocks, func(b release.Block) bool { return b.Version.Name == change.Version }); i >= 0 {
		return blocks[i], nil
	}
	return release.Block{}, cmp.Or(err, refuse(http.StatusConflict, "%s %s was unblocked at the same moment", service, change.Version))
}

func (s *server) unblock(c call) (api.BlockChange, error) {
	service, change, err := s.blockChange(c)
	if err != nil {
		return change, err
	}
	defer s.BlocksChanged(service)
	return change, s.Ledger.Unblock(c.Context(), ledger.Unblocking{
		Service: service, Version: change.Version, Actor: change.Actor, Reason: change.Reason, FalseAlarm: change.FalseAlarm,
	})
}
