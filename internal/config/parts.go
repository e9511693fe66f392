package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// WatchTime is how long after a promotion a crash loop brings the previous version back.
func (s Service) WatchTime() time.Duration {
	if s.WatchAfterPromotion == nil {
		return 15 * time.Minute
	}
	return s.WatchAfterPromotion.Std()
}

// Worker names one worker's containers in the way that the service names its own.
func (s Service) Worker(name string) Service {
	if len(s.Containers) > 0 {
		return Service{DockerHosts: s.DockerHosts, Containers: []string{name}}
	}
	return Service{DockerHosts: s.DockerHosts, Compose: Compose{Project: s.Compose.Project, Service: name}}
}

func (s Service) checkParts() error {
	var errs []error
	if len(s.Migrate) == 1 && strings.ContainsAny(s.Migrate[0], " \t") {
		errs = append(errs, fmt.Errorf("migrate runs with no shell, so give each argument by itself: [%.200s]",
			strings.Join(strings.Fields(s.Migrate[0]), ", ")))
	}
	if len(s.Migrate) > 0 && s.Migrate[0] == "" {
		errs = append(errs, errors.New("migrate starts with an empty argument"))
	}
	for _, name := range s.Workers {
		if name == "" || strings.ContainsAny(name, " ,/") {
			errs = append(errs, fmt.Errorf("workers: %.60q is not one name; write a list, such as [worker, scheduler]", name))
		}
	}
	return errors.Join(errs...)
}

// checkWorkers refuses a worker that something else would replace too. It is given the owner of each baseline.
func (c *Config) checkWorkers(baselines map[hosted]string) error {
	follows := map[hosted]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Services)) {
		s := c.Services[name]
		for _, worker := range s.Workers {
			for _, place := range c.baselinesOf(s.Worker(worker)) {
				if owner, taken := baselines[place]; taken {
					return fmt.Errorf("services.%s.workers: %s is the baseline of service %s, and cannot be a worker too",
						name, worker, owner)
				}
				if owner, taken := follows[place]; taken {
					return fmt.Errorf("services.%s.workers: %s is already a worker of service %s", name, worker, owner)
				}
				follows[place] = name
			}
		}
	}
	return nil
}
