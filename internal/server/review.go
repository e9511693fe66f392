package server

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"sluice/internal/ledger"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

// falseRollbackRate is the share of healthy releases that the statistical gates may roll back.
const falseRollbackRate = 0.01

func (s *server) review(c call) (api.Review, error) {
	now := time.Now()
	service, serviceErr := s.serviceFilter(c)
	since, sinceErr := parameter(c, "since", now.AddDate(0, 0, -90), parseTime)
	if err := errors.Join(serviceErr, sinceErr); err != nil {
		return api.Review{}, err
	}
	firings, firingsErr := s.Ledger.Firings(c.Context(), since)
	activity, activityErr := s.Ledger.Activity(c.Context(), since)
	services := s.visible(c)
	if service != "" {
		services = []string{service}
	}
	review := summarise(
		slices.DeleteFunc(firings, func(f release.Firing) bool { return !slices.Contains(services, f.Service) }),
		slices.DeleteFunc(activity, func(a ledger.Activity) bool { return !slices.Contains(services, a.Service) }), now)
	review.Since = since
	return review, errors.Join(firingsErr, activityErr)
}

func summarise(firings []release.Firing, activity []ledger.Activity, now time.Time) api.Review {
	review := api.Review{Firings: firings, Silent: []api.Silent{}}
	// The promise is per release, however many of its gates fired together.
	wronged := map[string]bool{}
	for _, f := range firings {
		if f.FalseAlarm {
			wronged[f.Release] = true
		}
	}
	for _, a := range activity {
		review.Releases += int(a.Baked)
		if quiet := cmp.Or(a.LastFiring, a.FirstRelease); !quiet.IsZero() && quiet.Before(now.AddDate(0, -6, 0)) {
			review.Silent = append(review.Silent, api.Silent{Service: a.Service, Since: quiet})
		}
	}
	review.FalseAlarms, review.Expected = len(wronged), float64(review.Releases)*falseRollbackRate
	return review
}
