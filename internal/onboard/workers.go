package onboard

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	workerName = regexp.MustCompile(
		`(^|[-_.])(workers?|queue|jobs?|scheduler|beat|cron|clock|consumer|celery\w*|sidekiq|horizon)([-_.]|\d*$)`)
	workerWord = regexp.MustCompile(`^(celery|sidekiq|rq|rqworker|rqscheduler|huey\w*|run_huey|dramatiq|qcluster|good_job|horizon|crond?|` +
		`supercronic|(worker|scheduler|consumer|jobs)(\.\w+)?|(queue|schedule|jobs|resque|solid_queue|messenger):\w+)$`)
)

// looksLikeWorker reports whether nothing leads to the service, and its name or command is a worker's.
func (s Service) looksLikeWorker() bool {
	words := strings.Fields(strings.Join(s.facts.Command, " "))
	runsWorker := slices.ContainsFunc(words, func(word string) bool { return workerWord.MatchString(path.Base(word)) })
	return !s.reached() && (runsWorker || workerName.MatchString(s.Name))
}

// reached reports whether a published port or a front proxy leads to the service.
func (s Service) reached() bool { return s.Published != "" || len(s.Upstreams) > 0 }

// worksFor reports whether the service runs a web service's code without serving HTTP itself.
func (s Service) worksFor(web Service) bool {
	if s.Project != web.Project || s.facts.Build != web.facts.Build && s.Image != web.Image {
		return false
	}
	// A second web server that is still starting is deaf too, but has the first one's command.
	silent := (s.Port == 0 || s.facts.Deaf) && !slices.Equal(s.facts.Command, web.facts.Command)
	return s.looksLikeWorker() || !s.reached() && silent && (web.reached() || !web.facts.Deaf)
}

// findWorkers gives each worker to the web service whose code it runs.
func findWorkers(services []Service) {
	var webs []*Service
	for i, s := range services {
		if s.Releasable() && !s.looksLikeWorker() {
			webs = append(webs, &services[i])
		}
	}
	slices.SortStableFunc(webs, func(a, b *Service) int { return before(a.reached(), b.reached()) })
	for i := range services {
		s := &services[i]
		if s.Singleton != "" {
			continue
		}
		owner := slices.IndexFunc(webs, func(web *Service) bool { return web != s && web.WorkerOf == "" && s.worksFor(*web) })
		switch {
		case owner >= 0:
			s.WorkerOf = webs[owner].Name
			webs[owner].Workers = append(webs[owner].Workers, s.dockerName())
		case s.looksLikeWorker() && s.facts.Deaf:
			s.LeftOut = "it looks like a worker, and nothing listens on its port"
		}
	}
}
