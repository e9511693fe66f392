package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"sluice/internal/ledger"
	"sluice/internal/outside/docker"
	"sluice/internal/plain"
	"sluice/internal/release"
)

// causeLength is how much of a failed migration's last line goes into the release's reason.
const causeLength = 300

// The timeline gets the first lines of a migration's output as they come, and the last when it ends.
const firstLines, lastLines, shownOfLine = 1000, 50, 500

// Migrate runs the service's migration in a container of the new version, and waits for it. The ledger marks it
// as running between the container's creation and its start, and the container stays until the result is on
// record, so that no retry can run it twice.
func (j Job) Migrate(ctx context.Context) error {
	part := j.Parts.Migration
	if part == nil {
		return nil
	}
	c, found, err := j.findMigration(ctx)
	if err != nil {
		return err
	}
	switch {
	case part.State == release.PartPending:
		if c, err = j.createMigration(ctx); err != nil {
			return err
		}
		found = true
		fallthrough
	case part.State == release.PartRunning && found:
		*part, err = j.awaitMigration(ctx, c)
	case part.State == release.PartRunning:
		*part, err = j.setMigration(ctx, release.PartFailed, "its container was removed before its result was read")
	}
	if err == nil && found {
		err = c.Discard(ctx)
	}
	if err == nil && part.State == release.PartFailed {
		return release.End(release.Failed, "the migration failed: %s. %s still serves, and no container was changed",
			part.Detail, j.Baseline.Name)
	}
	return err
}

// FinishMigration lets a migration that has begun run to its end, and removes one that has not.
func (j Job) FinishMigration(ctx context.Context) error {
	if j.Parts.Migration == nil {
		return nil
	}
	c, found, err := j.findMigration(ctx)
	if err != nil || !found {
		return err
	}
	if c.Started() {
		return j.Migrate(ctx)
	}
	if _, err := j.setMigration(ctx, release.PartPending, ""); err != nil {
		return err
	}
	return c.Discard(ctx)
}

func (j Job) migrationName() string { return j.containerName("migrate") }

func (j Job) findMigration(ctx context.Context) (c docker.Container, found bool, err error) {
	for _, engine := range j.Roster.Engines(j.Settings) {
		if c, err = engine.Inspect(ctx, j.migrationName()); !docker.IsMissing(err) {
			return c, err == nil, err
		}
	}
	return c, false, nil
}

func (j Job) createMigration(ctx context.Context) (c docker.Container, err error) {
	p, err := j.Roster.Sync(ctx, j.Service)
	if err != nil {
		return c, err
	}
	if len(p.Templates()) == 0 {
		return c, release.End(release.Failed, "the baseline's containers are gone, so the migration has no settings to run with")
	}
	env, err := j.envChange(ctx)
	if err != nil {
		return c, err
	}
	c, err = j.clone(ctx, p.Templates()[0],
		docker.Change{Name: j.migrationName(), Role: docker.Migration, Env: env, Command: j.Settings.Migrate})
	if err != nil {
		return c, err
	}
	if err := j.noteBaseline(ctx); err != nil {
		return c, err
	}
	_, err = j.setMigration(ctx, release.PartRunning, "running in container "+c.Name())
	return c, err
}

func (j Job) awaitMigration(ctx context.Context, c docker.Container) (release.Part, error) {
	if err := c.Launch(ctx); err != nil {
		if now, readErr := c.Engine.Inspect(ctx, c.ID()); readErr != nil || !now.StartFailed() {
			return release.Part{}, err
		}
		if _, err := j.setMigration(ctx, release.PartPending, ""); err != nil {
			return release.Part{}, err
		}
		ending := release.End(release.Failed, "the migration could not be started, and nothing was changed: %v", err)
		return release.Part{}, cmp.Or(c.Discard(ctx), error(ending))
	}
	last, err := j.showOutput(ctx, c)
	if docker.IsUnreachable(err) || ctx.Err() != nil {
		return release.Part{}, err
	} else if err != nil {
		j.Mention(ctx, release.EventWarning, "the migration's output cannot be shown: "+err.Error())
	}
	if c, err = c.AwaitExit(ctx); docker.IsMissing(err) {
		return j.setMigration(ctx, release.PartFailed, "its container was removed before its result was read")
	} else if err != nil {
		return release.Part{}, err
	}
	if c.ExitCode() == 0 {
		return j.setMigration(ctx, release.PartDone, "finished")
	}
	last = cmp.Or(plain.Clip(plain.Line(c.LastComplaint(ctx)), causeLength), last)
	return j.setMigration(ctx, release.PartFailed, strings.TrimSuffix(fmt.Sprintf("it %s (%s)", c.Death(), last), " ()"))
}

// showOutput copies the container's output to the timeline, and returns the last line. A retry repeats no line.
func (j Job) showOutput(ctx context.Context, c docker.Container) (last string, err error) {
	var tail []string
	var unsaved error
	count := 0
	show := func(number int, line string) {
		entry := ledger.Entry{Once: "output " + strconv.Itoa(number), Event: release.Event{Kind: release.EventOutput, Message: line}}
		unsaved = cmp.Or(unsaved, j.Ledger.Record(ctx, j.Release, entry))
	}
	err = c.Output(ctx, func(line string) {
		if strings.TrimSpace(line) == "" {
			return
		}
		last = plain.Clip(line, shownOfLine)
		count++
		if count <= firstLines {
			show(count, last)
			return
		}
		tail = append(tail[max(0, len(tail)-lastLines+1):], last)
	})
	if err != nil {
		return last, err
	}
	if skipped := count - firstLines - len(tail); skipped > 0 {
		j.Mention(ctx, release.EventNote, fmt.Sprintf("%d lines of the migration's output are left out", skipped))
	}
	for i, line := range tail {
		show(count-len(tail)+1+i, line)
	}
	return last, unsaved
}

func (j Job) setMigration(ctx context.Context, state release.PartState, detail string) (release.Part, error) {
	part := release.Part{Name: j.Parts.Migration.Name, State: state, Detail: detail}
	var entry ledger.Entry
	if detail != "" {
		entry = ledger.Saying(release.EventPart, "migration: "+detail)
	}
	return part, j.Ledger.EditParts(ctx, j.Release, func(p *release.Parts) { p.Migration = &part }, entry)
}
