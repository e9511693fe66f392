package gateway

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sluice/internal/gateway/api"
	"sluice/internal/gateway/proxy"
)

// checkHabits is what health checks have learnt about a service's app.
type checkHabits struct {
	// Host is the last that the app accepted, if it refused the first choice.
	Host string `json:"host,omitempty"`
	// Redirect is how the baseline's check last redirected, or "" if it did not.
	Redirect string `json:"redirect,omitempty"`
}

// checkHosts lists the values of Host to try, the likeliest first. "" stands for the instance's own address.
func checkHosts(spec api.Service, accepted, asked string) (hosts []string) {
	if spec.HealthHost != "" {
		return []string{spec.HealthHost}
	}
	offer := func(host string) {
		if !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	if accepted != "" {
		offer(accepted)
	}
	const mostListed = 4
	for _, host := range spec.Hosts {
		if !strings.HasPrefix(host, "*") && len(hosts) < mostListed {
			offer(host)
		}
	}
	offer("")
	offer(asked)
	for _, host := range spec.Hosts {
		if domain, wild := strings.CutPrefix(host, "*."); wild {
			offer("www." + domain)
			break
		}
	}
	offer("localhost")
	return hosts
}

// refusesHost knows how apps turn away a name: Django and ASP.NET with 400, Rails with 403, others with 404 or 421.
func refusesHost(status int) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMisdirectedRequest}, status)
}

// probe checks an instance, and returns the status that it answered with, if any.
func (s *service) probe(ctx context.Context, in *instance, upstream *proxy.Upstream, spec api.Service) (int, error) {
	s.mu.Lock()
	hosts := checkHosts(spec, s.habits.Host, *cmp.Or(s.AskedHost.Load(), new("")))
	s.mu.Unlock()
	var refusal int
	for i, host := range hosts {
		answer, err := upstream.Probe(ctx, host, spec.HealthPath)
		switch {
		case err != nil:
			return 0, err
		case refusesHost(answer.Status):
			refusal = cmp.Or(refusal, answer.Status)
			continue
		case answer.Status >= http.StatusBadRequest:
			return answer.Status, fmt.Errorf("GET %s answered %d", spec.HealthPath, answer.Status)
		}
		s.WantsHost.Store(false)
		return answer.Status, s.passed(in, i > 0, host, redirectOf(answer, cmp.Or(host, in.url.Host)))
	}
	s.WantsHost.Store(true)
	return refusal, fmt.Errorf("GET %s answered %d with Host %s. Correct health_path or, if the app accepts only certain names, "+
		"set health_host to one", spec.HealthPath, refusal, cmp.Or(hosts[0], in.url.Host))
}

// redirectOf describes a redirect without the parts that differ between instances or requests.
func redirectOf(answer proxy.Answer, host string) string {
	if answer.Status < http.StatusMultipleChoices {
		return ""
	}
	to, err := url.Parse(answer.Location)
	if err != nil || answer.Location == "" {
		return fmt.Sprint(answer.Status)
	}
	if own := (url.URL{Host: host}); to.Hostname() == own.Hostname() {
		to.Host = "HOST"
	}
	return fmt.Sprintf("%d to %.200s", answer.Status, &url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path})
}

// passed learns from a check that the app answered. It fails a canary that redirects where the baseline does not,
// since an app that redirects everything answers its health path that way too.
func (s *service) passed(in *instance, newHost bool, host, redirect string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instances[in.id] != in {
		return nil
	}
	was := s.habits
	if newHost {
		s.habits.Host = host
	}
	in.redirect = redirect
	if !s.onTrial(in.id) {
		s.habits.Redirect = redirect
	}
	if s.habits != was {
		s.gateway.storeSoon(s.Name)
	}
	if redirect == "" || redirect == s.habits.Redirect {
		return nil
	}
	baseline := false
	for id, other := range s.instances {
		if !s.onTrial(id) && other.redirect == redirect {
			return nil
		}
		baseline = baseline || !s.onTrial(id)
	}
	if !baseline {
		return nil
	}
	return fmt.Errorf("GET %s answered %s, unlike the baseline. If that is meant, set health_path to one that answers 200",
		s.record.Spec.HealthPath, redirect)
}

// onTrial reports whether an instance is a canary. One is registered with weight 0 before its guard is armed.
// The caller holds s.mu.
func (s *service) onTrial(id string) bool {
	stored := s.record.Instances[id]
	if s.guard != nil && s.guard.Spec().Canary == stored.Version {
		return s.View().State != api.Committed
	}
	return stored.Weight != nil && *stored.Weight == 0
}
