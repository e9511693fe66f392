package vitals

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"sluice/internal/gate"
	"sluice/internal/gate/process"
	"sluice/internal/outside/docker"
	"sluice/internal/rollout"
	"sluice/internal/roster"
)

const (
	// mostLogs is how many of the canary's instances have their logs read.
	mostLogs = 4
	// A reading asks for three times as many lines as the last one found, within these bounds.
	fewestLines, mostLines = 200, 2000
	// A control that has had less than a quarter of a canary instance's requests says little of what the old version
	// logs. That happens when a few browsers are all the traffic, and is clear after so many requests.
	idleShare, enoughRequests = 4, 40
)

// marks are the containers' totals at the last reading, from which the next one counts.
type marks struct {
	At time.Time `json:"at"`
	// Containers is keyed by incarnation, since a restart resets the totals.
	Containers map[string]mark `json:"containers"`
}

type mark struct {
	Requests int64         `json:"requests"`
	CPU      time.Duration `json:"cpu,omitempty"`
	// Logged is the time of the last line read, and Reading is set if the last reading read the log.
	Logged  time.Time `json:"logged,omitzero"`
	Reading bool      `json:"reading,omitempty"`
	Lines   int       `json:"lines,omitempty"`
}

// look is a reading, with what the plots and the next reading need.
type look struct {
	reading process.Reading
	usage   gate.Usages
	marks   marks
}

// subject is a container, and what is read of it.
type subject struct {
	docker.Container
	// before is its mark at the last reading, if known is set.
	before, now mark
	known       bool

	wantStats, wantLog bool
	stats              docker.Stats
	excerpt            docker.Excerpt
	statsErr, logErr   error
}

func read(ctx context.Context, job rollout.Job, before marks) look {
	seen := look{marks: marks{At: time.Now(), Containers: map[string]mark{}}}
	pool := job.Roster.Latest(job.Service)
	gateways, err := job.Fleet.Services(ctx, job.Service)
	if err != nil {
		seen.marks.At = before.At // the bake itself reports a gateway that does not answer
		seen.marks.Containers = before.Containers
		return seen
	}
	requests := map[string]int64{}
	for _, g := range gateways {
		seen.reading.Rate += g.Rate
		for _, in := range g.Instances {
			requests[in.ID] += in.Requests
		}
	}
	subjects := func(containers []docker.Container, most int) (all []*subject) {
		containers = roster.Fit(containers)
		for _, c := range containers[:min(len(containers), most)] {
			s := &subject{Container: c, now: mark{Requests: requests[c.InstanceID()]}, wantStats: len(all) == 0}
			s.before, s.known = before.Containers[c.Incarnation()]
			all = append(all, s)
		}
		return all
	}
	canaries, control, baseline := subjects(pool.Canaries, mostLogs), subjects(pool.Controls, 1), subjects(pool.Baseline(), 1)
	if len(canaries) == 0 || len(baseline) == 0 {
		return seen
	}
	r, old := &seen.reading, control
	if served := canaries[0].now.Requests; len(control) == 0 || served > enoughRequests && idleShare*control[0].now.Requests < served {
		r.FromBaseline, old = true, baseline
	}
	logged, all := slices.Concat(canaries, old), slices.Concat(canaries, control, baseline)
	var wg sync.WaitGroup
	for _, s := range all {
		s.wantLog = slices.Contains(logged, s)
		wg.Go(func() { s.read(ctx) })
	}
	wg.Wait()

	for _, s := range all {
		seen.marks.Containers[s.Incarnation()] = s.now
		r.StatsError, r.LogsError = cmp.Or(r.StatsError, text(s.statsErr)), cmp.Or(r.LogsError, text(s.logErr))
	}
	// Until every container has been read twice, the arms' counts would cover different times.
	if slices.ContainsFunc(slices.Concat(canaries[:1], control, baseline), (*subject).fresh) {
		return seen
	}
	r.Elapsed, r.Replicas = seen.marks.At.Sub(before.At), len(roster.Fit(pool.Baseline()))
	r.Canary, seen.usage.Canary = canaries[0].since(r.Elapsed)
	r.Baseline, seen.usage.Baseline = baseline[0].since(r.Elapsed)
	if len(control) > 0 {
		r.Control, seen.usage.Control = control[0].since(r.Elapsed)
	}
	if old[0].before.Reading {
		span := commonSpan(logged)
		r.CanaryLog, r.OldLog = logOf(canaries, span), logOf(old, span)
		r.CanaryLog.Errors, r.OldLog.Errors = withoutReplayed(ctx, job, r.CanaryLog.Errors), withoutReplayed(ctx, job, r.OldLog.Errors)
	}
	return seen
}

func (s *subject) read(ctx context.Context) {
	if s.wantStats {
		s.stats, s.statsErr = s.Stats(ctx)
		s.now.CPU = cmp.Or(s.stats.CPU, s.before.CPU)
	}
	if s.wantLog {
		s.excerpt, s.logErr = s.LogAfter(ctx, s.before.Logged, min(max(3*s.before.Lines, fewestLines), mostLines))
		s.now.Lines = s.excerpt.Len()
		s.now.Logged, s.now.Reading = cmp.Or(s.excerpt.Last, s.before.Logged), s.logErr == nil
	}
}

// fresh reports whether there is nothing to count from, because the container or a gateway has just started.
func (s *subject) fresh() bool { return !s.known || s.now.Requests < s.before.Requests }

func (s *subject) since(elapsed time.Duration) (process.Instance, gate.Usage) {
	did := process.Instance{
		Requests: s.now.Requests - s.before.Requests, CPU: s.now.CPU - s.before.CPU, Memory: s.stats.Memory, Limit: s.stats.Limit,
	}
	return did, gate.Usage{Cores: did.CPU.Seconds() / elapsed.Seconds(), Memory: did.Memory}
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
