package ledger

import (
	"context"
	"errors"

	"sluice/internal/release"
)

// Version returns what a name stood for when a service first used it.
func (l *Ledger) Version(ctx context.Context, service, name string) (release.Version, error) {
	return one(ctx, l.reads, document[release.Version], `SELECT version FROM versions WHERE service = $1 AND name = $2`,
		text(service), text(name))
}

// Name returns v's name, with a short ID after it if the service has used that name for something else.
func (l *Ledger) Name(ctx context.Context, service string, v release.Version) (string, error) {
	known, err := l.Version(ctx, service, v.Name)
	if errors.Is(err, ErrNotFound) || err == nil && known.Identity() == v.Identity() {
		return v.Name, nil
	}
	return v.NameWithID(), err
}

func (c change) rememberVersion(ctx context.Context, v release.Version) error {
	if v.Name == "" {
		return nil
	}
	_, err := exec(ctx, c, `INSERT INTO versions (service, name, version) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		c.service, v.Name, asJSON(&v))
	return err
}

// Pull is an image that Sluice itself brought to a host, and so may remove.
type Pull struct {
	Host, ImageID, Service, Image string
}

// AddPull records a pull.
func (l *Ledger) AddPull(ctx context.Context, p Pull) error {
	_, err := exec(ctx, l.writes, `INSERT INTO pulls (host, image_id, service, image) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		p.Host, p.ImageID, p.Service, p.Image)
	return err
}

// Pulls lists the images pulled for a service.
func (l *Ledger) Pulls(ctx context.Context, service string) ([]Pull, error) {
	return all(ctx, l.reads, func(p *Pull) []any { return []any{&p.Host, &p.ImageID, &p.Service, &p.Image} },
		`SELECT host, image_id, service, image FROM pulls WHERE service = $1`, service)
}

// ForgetPull drops the record of an image that is gone.
func (l *Ledger) ForgetPull(ctx context.Context, p Pull) error {
	_, err := exec(ctx, l.writes, `DELETE FROM pulls WHERE host = $1 AND image_id = $2`, p.Host, p.ImageID)
	return err
}
