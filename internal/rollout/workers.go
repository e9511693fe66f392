package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/release"
	"sluice/internal/roster"
	"sluice/internal/timespan"
)

const (
	// stayUpFor is how long a new worker must run. Docker, too, takes ten seconds for a start that has succeeded.
	stayUpFor = 10 * time.Second
	// workersMemo holds how each old worker was found, since stopping it hides that.
	workersMemo = "workers-found"
)

// succession is a worker's container and the one that this release makes to follow it. Either may be missing.
type succession struct {
	name     string
	old, new *docker.Container
}

// WorkerName tells a worker from all others, before and after it is replaced.
func WorkerName(c docker.Container) string { return c.OwnName() + c.Engine.InstanceSuffix() }

func (j Job) successions(p roster.Pool) (all []*succession) {
	for _, c := range p.Workers {
		at := slices.IndexFunc(all, func(s *succession) bool { return s.name == WorkerName(c) })
		if at < 0 {
			at, all = len(all), append(all, &succession{name: WorkerName(c)})
		}
		if c.Label(docker.LabelRelease) == j.ID {
			all[at].new = &c
		} else {
			all[at].old = &c
		}
	}
	return all
}

// found is how a worker stood before the release touched it.
type found struct{ Halted, Healthy bool }

func (j Job) foundWorkers(ctx context.Context, all []*succession) (map[string]found, error) {
	stood := map[string]found{}
	memo, err := j.Ledger.Memo(ctx, workersMemo, j.ID)
	if err != nil || memo != "" {
		return stood, cmp.Or(err, json.Unmarshal([]byte(memo), &stood))
	}
	for _, s := range all {
		if s.old != nil {
			stood[s.name] = found{Halted: s.old.Halted(), Healthy: s.old.Fit() && s.old.Health() != ""}
		}
	}
	encoded, _ := json.Marshal(stood) // switches always encode
	return stood, j.Ledger.SetMemo(ctx, workersMemo, j.ID, string(encoded))
}

// MoveWorkers puts every worker on the new version, and waits to see them stay up. The old containers are kept,
// stopped, so that RestoreWorkers can bring them back.
func (j Job) MoveWorkers(ctx context.Context) error {
	defer takeTurn(j.Service)()
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil || p.Committed() {
		return err
	}
	all := j.successions(p)
	stood, err := j.foundWorkers(ctx, all)
	if err != nil {
		return err
	}
	// Going back would be worse than a broken worker in a rollback, and impossible without a baseline.
	final := j.Request.Rollback || len(roster.Fit(p.Baseline())) == 0
	// One failure ends the others' wait to stay up. It cancels nothing else, since a stop that was cut short would go on unseen.
	group, wanted := errgroup.WithContext(ctx)
	for _, s := range all {
		group.Go(func() error {
			fault, err := j.moveWorker(ctx, wanted, s, stood[s.name])
			if err != nil || fault == "" {
				return err
			}
			if err := j.setWorker(ctx, s.name, release.PartFailed, fault); err != nil {
				return err
			}
			if !final {
				return release.Fired(release.WorkerGate, s.name+" "+fault)
			}
			j.Mention(ctx, release.EventAlarm, fmt.Sprintf("worker %s %s, and %s goes live all the same", s.name, fault, j.Canary.Name))
			return nil
		})
	}
	return group.Wait()
}

// moveWorker says what is wrong with the successor, if anything is.
func (j Job) moveWorker(ctx, wanted context.Context, s *succession, stood found) (fault string, err error) {
	if s.old != nil {
		if err := j.setWorker(ctx, s.name, release.PartRunning, "is stopping, to make way for "+j.Canary.Name); err != nil {
			return "", err
		}
		successor, err := j.succeed(ctx, s.old)
		if docker.IsRefusal(err) {
			return "could not be created: " + err.Error(), nil
		} else if err != nil {
			return "", err
		}
		s.new = &successor
		if err := s.old.Stop(ctx); err != nil {
			return "", err
		}
	}
	if stood.Halted {
		return "", j.setWorker(ctx, s.name, release.PartDone, "is on "+j.Canary.Name+", and left stopped as it was found")
	}
	if !s.new.Started() {
		err := start(ctx, *s.new)
		if _, ended := errors.AsType[*release.Ending](err); ended || docker.IsRefusal(err) {
			return "could not be started: " + err.Error(), nil
		} else if err != nil {
			return "", err
		}
	}
	if fault, err = j.awaitSteady(wanted, *s.new, stood.Healthy); err != nil || fault != "" {
		return fault, err
	}
	return "", j.setWorker(ctx, s.name, release.PartDone, "runs "+j.Canary.Name)
}

// awaitSteady waits until a worker has stayed up. Its health counts only if its predecessor was healthy, because
// a worker often inherits the web server's check from the image, and can never pass it.
func (j Job) awaitSteady(ctx context.Context, c docker.Container, mustBeHealthy bool) (fault string, err error) {
	for began := time.Now(); ; {
		if c, err = c.Engine.Inspect(ctx, c.ID()); docker.IsMissing(err) {
			return "was removed", nil
		} else if err != nil {
			return "", err
		}
		// The uptime is by the engine's clock, which may be another host's.
		steady := c.Uptime() > stayUpFor && time.Since(began) > time.Second || time.Since(began) > stayUpFor
		switch {
		case c.Death() != "":
			fault = c.Death()
		case mustBeHealthy && (c.Unhealthy() || !c.Fit() && time.Since(began) > j.Settings.ReadyTime()):
			fault = "fails Docker's health check"
		case steady && (c.Fit() || !mustBeHealthy):
			return "", nil
		}
		if fault != "" {
			return fault + " on " + j.Canary.Name, j.saveLog(ctx, c)
		}
		if err := timespan.Sleep(ctx, 250*time.Millisecond); err != nil {
			return "", err
		}
	}
}

// RestoreWorkers undoes MoveWorkers. Each successor stops before its predecessor starts again.
func (j Job) RestoreWorkers(ctx context.Context) error {
	defer takeTurn(j.Service)()
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	all := j.successions(p)
	stood, err := j.foundWorkers(ctx, all)
	if err != nil {
		return err
	}
	group := &errgroup.Group{}
	for _, s := range all {
		if s.new != nil || s.old.Retired() {
			group.Go(func() error { return j.restoreWorker(ctx, s, stood[s.name]) })
		}
	}
	return group.Wait()
}

func (j Job) restoreWorker(ctx context.Context, s *succession, stood found) error {
	if s.old == nil {
		return release.End(release.Failed, "worker %s is left on %s, because its old container was removed", s.name, j.Canary.Name)
	}
	if s.new != nil {
		// The old one may still be stopping, and would then not be started.
		if err := errors.Join(s.new.Stop(ctx), s.old.Stop(ctx)); err != nil {
			return err
		}
		if err := s.new.Remove(ctx); err != nil {
			return err
		}
	}
	if !stood.Halted {
		if err := start(ctx, *s.old); err != nil {
			return err
		}
	}
	if err := j.setWorker(ctx, s.name, release.PartPutBack, "is back on its old version"); err != nil {
		return err
	}
	return s.old.Reinstate(ctx) // last, since the name is what marks it as unfinished
}

// RemoveOldWorkers deletes the containers that MoveWorkers kept. One that has no successor gets its name back.
func (j Job) RemoveOldWorkers(ctx context.Context) error {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return err
	}
	for _, s := range j.successions(p) {
		switch {
		case s.old == nil || !s.old.Retired():
		case s.new == nil:
			j.Mention(ctx, release.EventAlarm,
				fmt.Sprintf("worker %s is still on its old version, and the service on %s", s.name, j.Canary.Name))
			err = errors.Join(err, s.old.Reinstate(ctx))
		default:
			err = errors.Join(err, s.old.Remove(ctx))
		}
	}
	return err
}

func (j Job) setWorker(ctx context.Context, name string, state release.PartState, detail string) error {
	return j.Ledger.EditParts(ctx, j.Release, func(p *release.Parts) {
		at := slices.IndexFunc(p.Workers, func(w release.Part) bool { return w.Name == name })
		if at < 0 {
			at, p.Workers = len(p.Workers), append(p.Workers, release.Part{})
		}
		part := release.Part{Name: name, State: state, Detail: detail}
		if was := p.Workers[at]; state == release.PartPutBack && was.State == release.PartFailed {
			part.State, part.Detail = was.State, strings.TrimSuffix(was.Detail, ", and "+detail)+", and "+detail
		}
		p.Workers[at] = part
	}, ledger.Saying(release.EventPart, "worker "+name+" "+detail))
}
