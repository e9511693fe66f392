package ledger

import (
	"context"
	"errors"
	"slices"

	"sluice/internal/release"
)

// keptVersions is how many rollbacks in a row a service can make.
const keptVersions = 2

// Service is what the ledger knows of a service.
type Service struct {
	Name  string
	Epoch int64
	// Holder is the release that holds the lock, if one does.
	Holder string
	Live   release.Version
	// Past holds the versions that rollback can bring back, newest first.
	Past []release.Version
	// Drift says how the containers differ from what Sluice left, if they do.
	Drift string
	// Former holds the names that the service has had.
	Former []string
}

// Previous returns the newest earlier version that is not blocked, which is what a rollback brings back.
func (s Service) Previous(blocks []release.Block) (release.Version, bool) {
	for _, v := range s.Past {
		if !slices.ContainsFunc(blocks, func(b release.Block) bool { return b.Matches(v) }) {
			return v, true
		}
	}
	return release.Version{}, false
}

const selectServices = `SELECT name, epoch, holder, live, past, drift, former FROM services `

func serviceColumns(s *Service) []any {
	return []any{&s.Name, &s.Epoch, &s.Holder, asJSON(&s.Live), asJSON(&s.Past), &s.Drift, asJSON(&s.Former)}
}

// Service reads one service. One that the ledger has not met has only its name.
func (l *Ledger) Service(ctx context.Context, name string) (Service, error) {
	return readService(ctx, l.reads, name)
}

func readService(ctx context.Context, c conn, name string) (Service, error) {
	s, err := one(ctx, c, serviceColumns, selectServices+`WHERE name = $1`, text(name))
	if errors.Is(err, ErrNotFound) {
		return Service{Name: name}, nil
	}
	return s, err
}

// Services lists every service that the ledger has met.
func (l *Ledger) Services(ctx context.Context) ([]Service, error) {
	return all(ctx, l.reads, serviceColumns, selectServices+`ORDER BY name`)
}

// Adopt makes v the live version of a service whose containers were found running it. It does nothing
// if a release has taken the service since it was read.
func (l *Ledger) Adopt(ctx context.Context, seen Service, v release.Version) error {
	return l.change(ctx, seen.Name, func(c change) error {
		s, err := readService(ctx, c, seen.Name)
		if err != nil || s.Epoch != seen.Epoch || s.Holder != seen.Holder {
			return err
		}
		if err := c.rememberVersion(ctx, v); err != nil {
			return err
		}
		return c.setLive(ctx, s, v, "", true)
	})
}

// Promote makes a release's canary the live version.
func (l *Ledger) Promote(ctx context.Context, r release.Release) error {
	return l.change(ctx, r.Service, func(c change) error {
		s, err := readService(ctx, c, r.Service)
		if err != nil || s.Live.Identity() == r.Canary.Identity() {
			return err
		}
		_, err = exec(ctx, c, `UPDATE releases SET replaced = (SELECT live_release FROM services WHERE name = $2) WHERE id = $1`,
			r.ID, r.Service)
		if err != nil {
			return err
		}
		return c.setLive(ctx, s, r.Canary, r.ID, !r.Request.Rollback)
	})
}

func (c change) setLive(ctx context.Context, s Service, v release.Version, by string, keepOld bool) error {
	past := s.Past
	if keepOld && s.Live.ImageID != "" {
		past = slices.Insert(past, 0, s.Live)
	}
	past = slices.DeleteFunc(past, func(old release.Version) bool { return old.Identity() == v.Identity() })
	past = past[:min(len(past), keptVersions)]
	_, err := exec(ctx, c, `UPDATE services SET live = $2, past = $3, live_release = $4 WHERE name = $1`,
		c.service, asJSON(&v), asJSON(&past), by)
	return err
}

// SetDrift stores or clears a service's drift, and audits a new one.
func (l *Ledger) SetDrift(ctx context.Context, service, drift string) error {
	return l.change(ctx, service, func(c change) error {
		changed, err := exec(ctx, c, `UPDATE services SET drift = $2 WHERE name = $1 AND drift <> $2`, service, text(drift))
		if err != nil || !changed || drift == "" {
			return err
		}
		return audit(ctx, c, AuditEntry{Service: service, Actor: "sluiced", Action: "drift", Detail: drift})
	})
}

// Originals returns what the owner had set each variable to before a release changed it, or nil for
// one that was left to the image. They are container environment, so nothing else reads them.
func (l *Ledger) Originals(ctx context.Context, service string) (map[string]*string, error) {
	originals, err := one(ctx, l.reads, document[map[string]*string], `SELECT originals FROM services WHERE name = $1`, service)
	if errors.Is(err, ErrNotFound) {
		return map[string]*string{}, nil
	}
	return originals, err
}

// SetOriginals replaces what Originals returns.
func (l *Ledger) SetOriginals(ctx context.Context, service string, originals map[string]*string) error {
	_, err := exec(ctx, l.writes, `UPDATE services SET originals = $2 WHERE name = $1`, service, asJSON(&originals))
	return err
}
