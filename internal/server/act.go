package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"sluice/internal/auth"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/internal/server/pages"
)

// pageActor follows the token's name in the record, as in "on-call for the web page".
const pageActor = "the web page"

var errMovedOn = refuse(http.StatusConflict,
	"Nothing was done, because things changed while this page was open. Read it again before you confirm.")

// action is something that an operator can do from a page.
type action struct {
	// ask describes it as things stand.
	ask func(call) (pages.Confirmation, error)
	// do carries it out through the API's own verb, and returns the page to go to.
	do func(call, pages.Answer) (next string, err error)
}

// action adds a confirmation page, and the form post that answers it.
func (s *server) action(path string, a action) {
	ask := func(c call) (pages.Confirmation, error) {
		if err := c.caller.Allow(auth.Operate, c.PathValue("service")); err != nil {
			return pages.Confirmation{}, err
		}
		return a.ask(c)
	}
	s.page("GET "+path, func(c call, frame pages.Frame) (pages.HTML, error) {
		asked, err := ask(c)
		if err != nil {
			return nil, err
		}
		return pages.Confirm(frame, asked)
	})
	s.browse("POST "+path, func(c call, frame pages.Frame) error {
		asked, err := ask(c)
		if err != nil {
			return err
		}
		form, err := c.form()
		if err != nil {
			return err
		}
		asked.Answer = pages.Answer{Reason: strings.Join(strings.Fields(form.Get("reason")), " "), Option: form.Has("option")}
		next, err := a.confirm(c, asked, form.Get("seen"))
		if err == nil {
			http.Redirect(c.writer, c.Request, next, http.StatusSeeOther)
			return nil
		}
		// The form comes back with what was typed, so that a retry is one press.
		refusal := refusalFor(c.Request, err)
		asked.Problem = refusal.Message
		page, err := pages.Confirm(frame, asked)
		if err == nil {
			write(c.writer, refusal.Status, page)
		}
		return err
	})
}

func (a action) confirm(c call, asked pages.Confirmation, seen string) (next string, err error) {
	switch {
	case seen != asked.Seen:
		return "", errMovedOn
	case asked.Answer.Reason == "":
		return "", refuse(http.StatusBadRequest, "Give a reason. It is kept in the record, for whoever looks at this next.")
	}
	return a.do(c, asked.Answer)
}

func (c call) form() (url.Values, error) {
	body, err := c.body(maxBody)
	if err != nil {
		return nil, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, badRequest(err)
	}
	return form, nil
}

// invoke calls a verb of the API with a body, so that a page passes exactly the checks that the API does.
func invoke[Body, Reply any](c call, verb func(call) (Reply, error), body Body) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	c.Request = c.Clone(c.Context())
	c.Body = io.NopCloser(bytes.NewReader(encoded))
	return verb(c)
}

func (s *server) askSignal(c call) (pages.Confirmation, error) {
	signal := release.Signal(c.PathValue("signal"))
	if !pages.Offers(signal) {
		return pages.Confirmation{}, refuse(http.StatusNotFound, "The pages have no action %.60q.", signal)
	}
	r, events, err := s.signalTarget(c, signal)
	if err != nil {
		return pages.Confirmation{}, err
	}
	return pages.ReleaseData{Release: r, Events: events}.AskSignal(signal), nil
}

func (s *server) doSignal(c call, answer pages.Answer) (string, error) {
	abort := release.Signal(c.PathValue("signal")) == release.SignalAbort
	sent, err := invoke(c, s.signal, release.Command{Actor: pageActor, Reason: answer.Reason, NoBlock: abort && answer.Option})
	if err != nil {
		return "", err
	}
	if sent.Warning != "" {
		return "", refuse(http.StatusServiceUnavailable, "Only part of this is done: %s", sent.Warning)
	}
	// The next page should show what the release made of the signal. If it is slow to answer, the page refreshes itself.
	_ = s.awaitEvent(c, sent.Release, sent.After, answerWait)
	return api.ReleasePage(sent.Release), nil
}

func (s *server) askRollback(c call) (pages.Confirmation, error) {
	standing, err := s.standing(c, c.PathValue("service"))
	if err != nil {
		return pages.Confirmation{}, err
	}
	if standing.Previous.Name == "" {
		return pages.Confirmation{}, refuse(http.StatusConflict, "%s has no earlier version that it can go back to.", standing.Service)
	}
	return standing.AskRollback(), nil
}

func (s *server) doRollback(c call, answer pages.Answer) (string, error) {
	started, err := invoke(c, s.start, release.Request{
		Service: c.PathValue("service"), Rollback: true, Actor: pageActor, Reason: answer.Reason, NoBlock: answer.Option,
	})
	return api.ReleasePage(started.ID), err
}

func (s *server) askUnblock(c call) (pages.Confirmation, error) {
	standing, err := s.standing(c, c.PathValue("service"))
	if err != nil {
		return pages.Confirmation{}, err
	}
	block := standing.BlockOf(c.PathValue("version"))
	if block == nil {
		return pages.Confirmation{}, refuse(http.StatusNotFound, "%s %.60q is not blocked.", standing.Service, c.PathValue("version"))
	}
	return pages.AskUnblock(*block), nil
}

func (s *server) doUnblock(c call, answer pages.Answer) (string, error) {
	_, err := invoke(c, s.unblock, api.BlockChange{
		Version: c.PathValue("version"), Actor: pageActor, Reason: answer.Reason, FalseAlarm: answer.Option,
	})
	return pages.ServicePath(c.PathValue("service")), err
}

// standing reads what a configured service runs, and what an operator could go back to.
func (s *server) standing(c call, name string) (pages.Standing, error) {
	if err := s.known(c, name, http.StatusNotFound); err != nil {
		return pages.Standing{}, err
	}
	service, serviceErr := s.Ledger.Service(c.Context(), name)
	blocks, blocksErr := s.Ledger.Blocks(c.Context(), name)
	standing := pages.Standing{Service: name, Live: service.Live, Blocked: blocks, Running: service.Holder}
	standing.Previous, _ = service.Previous(blocks)
	return standing, errors.Join(serviceErr, blocksErr)
}
