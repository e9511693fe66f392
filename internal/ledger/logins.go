package ledger

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"
)

// LoginKind separates the two secrets of a browser login.
type LoginKind string

// A link works once, and is exchanged for a session.
const (
	LoginLink    LoginKind = "link"
	LoginSession LoginKind = "session"
)

func hashed(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// AddLogin returns a new secret that stands for a token until it expires. Only its hash is stored.
func (l *Ledger) AddLogin(ctx context.Context, kind LoginKind, tokenHash string, expires time.Time) (string, error) {
	if _, err := exec(ctx, l.writes, `DELETE FROM logins WHERE expires_at <= $1`, now()); err != nil {
		return "", err
	}
	secret := rand.Text()
	_, err := exec(ctx, l.writes, `INSERT INTO logins (secret_hash, kind, token_hash, expires_at) VALUES ($1, $2, $3, $4)`,
		hashed(secret), kind, tokenHash, expires.UnixMicro())
	return secret, err
}

// Login returns the hash of the token that a secret stands for, and uses a link up.
func (l *Ledger) Login(ctx context.Context, kind LoginKind, secret string) (tokenHash string, err error) {
	const valid = ` FROM logins WHERE secret_hash = $1 AND kind = $2 AND expires_at > $3`
	if kind == LoginLink {
		return one(ctx, l.writes, scalar[string], `DELETE`+valid+` RETURNING token_hash`, hashed(secret), kind, now())
	}
	return one(ctx, l.reads, scalar[string], `SELECT token_hash`+valid, hashed(secret), kind, now())
}

// EndLogin makes a secret stand for nothing.
func (l *Ledger) EndLogin(ctx context.Context, secret string) error {
	_, err := exec(ctx, l.writes, `DELETE FROM logins WHERE secret_hash = $1`, hashed(secret))
	return err
}
