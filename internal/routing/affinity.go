package routing

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
)

const (
	idSize    = 8
	tokenSize = idSize + 16
)

// Affinity gives each client a fixed position in the traffic split, for the length of one release.
type Affinity struct {
	salt, key [sha256.Size]byte
}

// NewAffinity derives positions from scope alone, so that all gateways agree on them. Secret signs cookies.
func NewAffinity(scope, secret string) *Affinity {
	return &Affinity{salt: sha256.Sum256([]byte(scope)), key: sha256.Sum256([]byte(secret + "\x00" + scope))}
}

// Position places a client that names itself, for Pool.At.
func (a *Affinity) Position(client string) uint64 {
	var space [256]byte
	sum := sha256.Sum256(append(append(space[:0], a.salt[:]...), client...))
	return binary.BigEndian.Uint64(sum[:])
}

// Issue draws a position for a new client, and returns the cookie value that carries it.
func (a *Affinity) Issue() (position uint64, cookie string) {
	var id [idSize]byte
	_, _ = rand.Read(id[:]) // never fails
	token := a.sign(id)
	return binary.BigEndian.Uint64(id[:]), base64.RawURLEncoding.EncodeToString(token[:])
}

// Verify returns the position in a cookie that Issue made for this release.
func (a *Affinity) Verify(cookie string) (position uint64, ok bool) {
	var token [tokenSize]byte
	if len(cookie) != base64.RawURLEncoding.EncodedLen(tokenSize) {
		return 0, false
	}
	if _, err := base64.RawURLEncoding.Decode(token[:], []byte(cookie)); err != nil {
		return 0, false
	}
	want := a.sign([idSize]byte(token[:]))
	return binary.BigEndian.Uint64(token[:]), subtle.ConstantTimeCompare(token[:], want[:]) == 1
}

// sign uses a keyed hash rather than HMAC, which allocates. The input has one length and the
// output is truncated, so it cannot be extended.
func (a *Affinity) sign(id [idSize]byte) (token [tokenSize]byte) {
	var input [sha256.Size + idSize]byte
	copy(input[copy(input[:], a.key[:]):], id[:])
	sum := sha256.Sum256(input[:])
	copy(token[copy(token[:], id[:]):], sum[:])
	return token
}
