package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"sluice/internal/auth"
	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
	"sluice/internal/server/pages"
)

const (
	// servicePageRows is how far back a service's page goes.
	servicePageRows = 50
	// answerWait is how long an action waits to show its effect.
	answerWait = 2 * time.Second
	// extrasTimeout bounds the calls to Docker and the gateways. The buttons matter most when those hang.
	extrasTimeout = 2 * time.Second
)

func (s *server) addPages() {
	service := pages.ServicePath("{service}")
	s.mux.Handle("GET /{$}", http.RedirectHandler(api.PagesPath, http.StatusFound))
	s.mux.HandleFunc("GET "+pages.LoginPath, s.loginByLink)
	s.mux.HandleFunc("POST "+pages.LoginPath, s.loginByToken)
	s.mux.HandleFunc("POST "+pages.LogoutPath, s.logout)
	s.page("GET "+api.PagesPath+"{$}", s.overviewPage)
	s.page("GET "+service, s.servicePage)
	s.page("GET "+api.ReleasePage("{target}"), s.releasePage)
	s.action(api.ReleasePage("{target}")+"/{signal}", action{s.askSignal, s.doSignal})
	s.action(service+"/rollback", action{s.askRollback, s.doRollback})
	s.action(service+"/unblock/{version}", action{s.askUnblock, s.doUnblock})
	if s.TemporalUI != nil {
		s.mux.HandleFunc(api.TemporalUIPath+"/", s.temporalUI)
	}
}

// browse adds a route for signed-in browsers. Its errors are shown as pages.
func (s *server) browse(pattern string, answer func(call, pages.Frame) error) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		visitor, err := s.visitor(r)
		if err == nil {
			err = answer(call{r, visitor, w}, pages.Frame{
				Now: time.Now(), Visitor: visitor.Name, Operator: visitor.Has(auth.Operate), Temporal: s.temporalURL(visitor.Services),
			})
		}
		if err != nil {
			errorPage(w, r, err, r.URL.EscapedPath())
		}
	})
}

func (s *server) page(pattern string, render func(call, pages.Frame) (pages.HTML, error)) {
	s.browse(pattern, func(c call, frame pages.Frame) error {
		page, err := render(c, frame)
		if err == nil {
			write(c.writer, http.StatusOK, page)
		}
		return err
	})
}

// errorPage explains a refusal. If signing in would help, it offers that, and leads on to next.
func errorPage(w http.ResponseWriter, r *http.Request, err error, next string) {
	refusal := refusalFor(r, err)
	write(w, refusal.Status, pages.Error(refusal, next))
}

// temporalURL is the namespace's home in the Temporal UI, if there is one that the visitor can use.
func (s *server) temporalURL(limitedTo []string) string {
	cfg := s.Config().Temporal
	switch {
	case s.TemporalUI != nil && len(limitedTo) == 0:
		return api.TemporalUIPath + "/namespaces/default"
	case s.TemporalUI == nil && cfg.UIURL != "":
		return strings.TrimSuffix(cfg.UIURL, "/") + "/namespaces/" + url.PathEscape(cmp.Or(cfg.Namespace, "default"))
	default:
		return ""
	}
}

func (s *server) temporalUI(w http.ResponseWriter, r *http.Request) {
	visitor, err := s.visitor(r)
	if err != nil {
		errorPage(w, r, err, r.URL.EscapedPath())
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	s.TemporalUI(w, r, visitor)
}

func (s *server) overviewPage(c call, frame pages.Frame) (pages.HTML, error) {
	services, err := s.services(c)
	if err != nil {
		return nil, err
	}
	return pages.Overview(frame, services)
}

func (s *server) servicePage(c call, frame pages.Frame) (pages.HTML, error) {
	service, err := s.summary(c)
	if err != nil {
		return nil, err
	}
	ctx := c.Context()
	releases, releasesErr := s.Ledger.History(ctx, ledger.Filter{Services: []string{service.Name}, Limit: servicePageRows})
	standing, standingErr := s.standing(c, service.Name)
	audit, auditErr := s.Ledger.AuditLog(ctx, service.Name, servicePageRows)
	if err := errors.Join(releasesErr, standingErr, auditErr); err != nil {
		return nil, err
	}
	return pages.Service(frame, pages.ServiceData{Service: service, Releases: releases, Standing: standing, Audit: audit})
}

func (s *server) releasePage(c call, frame pages.Frame) (pages.HTML, error) {
	r, err := s.target(c)
	if err != nil {
		return nil, err
	}
	events, eventsErr := s.Ledger.Events(c.Context(), r.ID, 0)
	samples, samplesErr := s.Ledger.Samples(c.Context(), r.ID)
	if err := errors.Join(eventsErr, samplesErr); err != nil {
		return nil, err
	}
	data := pages.ReleaseData{Release: r, Events: events, Samples: samples}
	// A release outlives its service's place in the configuration, and then has no choices.
	if s.known(c, r.Service, http.StatusNotFound) == nil {
		if data.Standing, err = s.standing(c, r.Service); err != nil {
			return nil, err
		}
	}
	s.addLiveDetails(c.Context(), &data)
	return pages.Release(frame, data)
}

// addLiveDetails adds what only Docker and the gateways know.
func (s *server) addLiveDetails(ctx context.Context, data *pages.ReleaseData) {
	ctx, cancel := context.WithTimeout(ctx, extrasTimeout)
	defer cancel()
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		// The counts are those of the latest guard. If a gateway does not answer, the page does without them.
		guards, err := s.Fleet.Guards(ctx, data.Service, 0)
		if err != nil || len(guards) == 0 || guards[0].Release != data.ID {
			return
		}
		if routes, err := s.Fleet.Routes(ctx, data.Service); err == nil {
			data.Routes = routes
		}
	})
	if data.Phase == release.Ended {
		return
	}
	log, err := s.CanaryLog(ctx, data.Service, data.ID)
	data.CanaryLog = cmp.Or(log, data.CanaryLog)
	if err != nil {
		data.LogProblem = err.Error()
	}
}

func (s *server) savedReleasePage(c call) (pages.HTML, error) {
	return s.releasePage(c, pages.Frame{Now: time.Now(), Saved: true})
}

func (s *server) savedOverview(c call) (pages.HTML, error) {
	return s.overviewPage(c, pages.Frame{Now: time.Now(), Saved: true})
}
