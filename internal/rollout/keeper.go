package rollout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"sluice/internal/outside/docker"
	"sluice/internal/roster"
)

const (
	// glanceEvery is how often the roster's pools are checked for a change, which costs no call.
	glanceEvery = 200 * time.Millisecond
	// tendEvery catches what nothing announces, such as a pruned tag.
	tendEvery = 30 * time.Second
	// retryTendingAfter follows an error.
	retryTendingAfter = 2 * time.Second
)

// keeper is the state of KeepPins.
type keeper struct {
	Systems
	watcher *fsnotify.Watcher

	mu     sync.Mutex
	visits map[string]*visit
}

// visit is the last tending of one service.
type visit struct {
	busy bool
	// seen sums up the pool at the time.
	seen string
	due  time.Time
	// folders are those of its override files.
	folders []string
	failure string
}

// KeepPins follows the owner's Compose files and containers until ctx ends. A pin yields to an edit as soon as that
// is saved, and a container that Compose has made from an outdated file is put back on the live version.
func (s Systems) KeepPins(ctx context.Context) {
	k := &keeper{Systems: s, visits: map[string]*visit{}}
	var wg sync.WaitGroup
	defer wg.Wait()
	var err error
	if k.watcher, err = fsnotify.NewWatcher(); err != nil {
		slog.Warn("cannot watch Compose files, so an edit may take half a minute to lift its pin", "error", err)
	} else {
		defer k.watcher.Close()
		wg.Go(func() { k.followEdits(ctx) })
	}
	for tick := time.Tick(glanceEvery); ; {
		for name, service := range s.Roster.Config().Services {
			if !service.Singleton && k.begin(name) {
				wg.Go(func() { k.end(ctx, name, k.tend(ctx, name)) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// begin reports whether a service needs tending now.
func (k *keeper) begin(name string) bool {
	p := k.Roster.Latest(name)
	facts := []string{p.State.Live.Identity(), p.State.Holder}
	for _, c := range followers(p) {
		facts = append(facts, fmt.Sprint(c.Incarnation(), c.Running()))
	}
	seen := strings.Join(facts, " ")
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.visits[name] == nil {
		k.visits[name] = &visit{}
	}
	v := k.visits[name]
	if p.Name == "" || v.busy || v.seen == seen && time.Now().Before(v.due) {
		return false
	}
	v.busy, v.seen = true, seen
	return true
}

func (k *keeper) end(ctx context.Context, name string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	v, wait, failure := k.visits[name], tendEvery, ""
	if err != nil {
		wait, failure = retryTendingAfter, err.Error()
	}
	if err != nil && failure != v.failure && ctx.Err() == nil && !docker.IsUnreachable(err) {
		slog.Warn("cannot keep Compose on the live version; retrying", "service", name, "error", err)
	}
	v.busy, v.due, v.failure = false, time.Now().Add(wait), failure
}

func (k *keeper) tend(ctx context.Context, name string) error {
	p := k.Roster.Latest(name)
	if err := k.watch(ctx, name); err != nil {
		return err
	}
	var err error
	if p.State, err = k.Ledger.Service(ctx, name); err != nil || p.State.Live.ImageID == "" {
		return err
	}
	if slices.ContainsFunc(followers(p), docker.Container.Composed) {
		if err := errors.Join(k.Restore(ctx, name), k.review(ctx, name), k.watch(ctx, name)); err != nil {
			return err
		}
	}
	return k.keepLive(ctx, p)
}

// keepLive tags the live image. The containerd store would drop it when a build takes its only tag.
func (s Systems) keepLive(ctx context.Context, p roster.Pool) error {
	defer takeTurn(p.Name)()
	if gone, err := s.letGoOf(ctx, p.Name); gone || err != nil {
		return err
	}
	return Job{Systems: s, Settings: p.Service}.keep(ctx, p.State.Live)
}

// watch follows the folders of a service's override files, and brings those up to date.
func (k *keeper) watch(ctx context.Context, name string) error {
	pins, err := k.Ledger.Pins(ctx, name)
	var folders []string
	for _, pin := range pins {
		if pin.File != "" && k.watcher != nil {
			folders = append(folders, filepath.Dir(pin.File))
			_ = k.watcher.Add(filepath.Dir(pin.File)) // tending comes round anyway
		}
	}
	k.mu.Lock()
	k.visits[name].folders = folders
	k.mu.Unlock()
	return errors.Join(err, k.writePins(ctx, name))
}

func (k *keeper) writePins(ctx context.Context, name string) error {
	defer holdPins(name)()
	pins, err := k.Ledger.Pins(ctx, name)
	for _, pin := range pins {
		err = errors.Join(err, writePin(pin))
	}
	return err
}

func (k *keeper) followEdits(ctx context.Context) {
	var writers sync.WaitGroup
	defer writers.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.watcher.Errors: // events were lost, and tending comes round anyway
		case event := <-k.watcher.Events:
			if !strings.Contains(filepath.Base(event.Name), "compose.") {
				continue
			}
			for _, name := range k.touchedBy(event.Name) {
				writers.Go(func() { _ = k.writePins(ctx, name) }) // the tending that follows reports it
			}
		}
	}
}

// touchedBy lists the services that have a pin beside a file, and makes them due.
func (k *keeper) touchedBy(file string) (names []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, v := range k.visits {
		if slices.Contains(v.folders, filepath.Dir(file)) {
			names, v.seen = append(names, name), ""
		}
	}
	return names
}

// review ends the parts of a service's pins that the owner has overruled by running Compose.
func (s Systems) review(ctx context.Context, name string) error {
	defer takeTurn(name)()
	p, err := s.Roster.Survey(ctx, name)
	if err != nil || p.State.Holder != "" {
		return err
	}
	if gone, err := s.letGoOf(ctx, name); gone || err != nil {
		return err
	}
	end := holdPins(name)
	all, err := s.migrated(ctx, p)
	end()
	for _, c := range all {
		err = errors.Join(err, s.reviewPin(ctx, p, c))
	}
	return err
}

func (s Systems) reviewPin(ctx context.Context, p roster.Pool, c composed) error {
	before := fmt.Sprint(c.pin)
	for _, made := range followers(p) {
		if !roster.Covers(c.pin, made) || made.Role() != "" || !made.Running() {
			continue
		}
		u, err := s.Roster.Undone(ctx, p, made)
		if err != nil {
			return err
		}
		for _, name := range u.Edited {
			delete(c.pin.Env, name)
		}
		predates := docker.SameReference(made.Image(), c.pin.Ref) && made.ImageID() == c.pin.ImageID // the tag has moved on since
		if !u.Image && !predates && made.Image() != c.pin.Pinned {
			c.pin.Hidden = ""
		}
	}
	for name := range c.pin.Env {
		if _, live := p.State.Live.Env[name]; !live {
			delete(c.pin.Env, name)
		}
	}
	file := c.pin.File
	if file != "" {
		var err error
		if file, err = c.pinFile(ctx, p); err != nil {
			return err
		}
	}
	defer holdPins(p.Name)()
	if file != c.pin.File { // another project, or an override file of the owner's, has come
		if err := c.dropFile(); err != nil {
			return err
		}
	}
	if fmt.Sprint(c.pin) == before {
		return nil
	}
	return errors.Join(s.savePin(ctx, p.Name, c.pin), writePin(c.pin))
}
