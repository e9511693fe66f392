package traffic

import (
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/replay"
	"sluice/internal/gateway/route"
	"sluice/internal/gateway/series"
)

// Service is what requests read and count of one service. It outlasts every change to its settings.
type Service struct {
	Name    string
	Traffic series.Traffic
	Routes  route.Table
	// Versions is read with LiveVersions.
	Versions series.Versions
	// Sample outlasts releases, and Sent holds what has been replayed of it.
	Sample replay.Sample
	Sent   replay.Sent
	// LastDown is when a container that is expected back stopped serving, or nil.
	LastDown atomic.Pointer[time.Time]
	// AskedHost is a recent request's Host. It is kept only while WantsHost says that the app refuses the checks' own.
	WantsHost atomic.Bool
	AskedHost atomic.Pointer[string]

	router *Router
	view   atomic.Pointer[View]
	// suspects passes on the reads that a canary has failed.
	suspects chan *replay.Request
	// searchedAt is when one of the canary's pages was last searched for missing files, in Unix nanoseconds.
	searchedAt atomic.Int64
}

// NewService returns a service that has no view and no address yet.
func (r *Router) NewService(name string) *Service {
	s := &Service{Name: name, router: r, suspects: make(chan *replay.Request, 8)}
	s.Traffic.Sample(time.Now())
	return s
}

// View returns the last one that was published, or nil.
func (s *Service) View() *View { return s.view.Load() }

// Publish completes a view, and gives it to the requests that follow. Calls must not overlap. Secret signs the
// cookies, unless the release has its own.
func (s *Service) Publish(v *View, secret string) {
	var release api.Guard
	if v.Guard != nil {
		release = v.Guard.Spec()
	}
	v.files, v.stickiness = s.sourcesOfFiles(v, release), s.stickiness(v, release, secret)
	s.Routes.Use(v.Spec.Routes)
	s.view.Store(v)
}

// LiveVersions returns the series of the versions that have an instance, or lately had one.
func (s *Service) LiveVersions() map[series.Key]*series.Version {
	return s.Versions.Live(func(version *series.Version) bool {
		return slices.ContainsFunc(s.View().Targets, func(t *Target) bool { return t.Version == version })
	})
}

// noteHost offers a client's Host to checks that have found none which the app accepts.
func (s *Service) noteHost(host string) {
	if s.WantsHost.Load() && len(host) <= api.MaxTextLength && httpguts.ValidHostHeader(host) {
		s.AskedHost.Store(new(host))
	}
}
