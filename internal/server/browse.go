package server

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/server/api"
	"sluice/internal/server/pages"
)

// servicePageRows is how far back a service's page goes.
const servicePageRows = 50

// page adds a page for signed-in browsers.
func (s *server) page(pattern string, render func(call, pages.Frame) (pages.HTML, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		visitor, err := s.visitor(r)
		var page pages.HTML
		if err == nil {
			page, err = render(call{r, visitor, w}, pages.Frame{Now: time.Now(), Visitor: visitor.Name, Temporal: s.temporalURL(visitor.Services)})
		}
		if err != nil {
			errorPage(w, r, err)
			return
		}
		write(w, http.StatusOK, page)
	})
}

func errorPage(w http.ResponseWriter, r *http.Request, err error) {
	refusal := refusalFor(r, err)
	write(w, refusal.Status, pages.Error(refusal))
}

// temporalURL is the namespace's home in the Temporal UI, if there is one that the visitor can use.
func (s *server) temporalURL(limitedTo []string) string {
	cfg := s.Config.Temporal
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
		errorPage(w, r, err)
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
	blocks, blocksErr := s.Ledger.Blocks(ctx, service.Name)
	audit, auditErr := s.Ledger.AuditLog(ctx, service.Name, servicePageRows)
	if err := errors.Join(releasesErr, blocksErr, auditErr); err != nil {
		return nil, err
	}
	return pages.Service(frame, pages.ServiceData{Service: service, Releases: releases, Blocked: blocks, Audit: audit})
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
	return pages.Release(frame, pages.ReleaseData{Release: r, Events: events, Samples: samples})
}

func (s *server) savedReleasePage(c call) (pages.HTML, error) {
	return s.releasePage(c, pages.Frame{Now: time.Now(), Saved: true})
}

func (s *server) savedOverview(c call) (pages.HTML, error) {
	return s.overviewPage(c, pages.Frame{Now: time.Now(), Saved: true})
}
