package routing

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"math/rand/v2"
)

const (
	// A cookie holds a position and a seat, and then their signature.
	idSize    = 8 + 1
	tokenSize = idSize + 15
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

// Seat says whether a client has been moved from where its position puts it. A later seat overrules an earlier one.
type Seat uint8

// The seats.
const (
	Drawn Seat = iota
	Recruited
	SentBack
)

// Client is a sticky client's place in the split.
type Client struct {
	Position uint64
	Seat     Seat
}

// NewClient draws a position.
func NewClient() Client { return Client{Position: rand.Uint64() | 1} }

// Cookie returns the value that carries a client.
func (a *Affinity) Cookie(c Client) string {
	var id [idSize]byte
	binary.BigEndian.PutUint64(id[:], c.Position)
	id[idSize-1] = byte(c.Seat)
	token := a.sign(id)
	return base64.RawURLEncoding.EncodeToString(token[:])
}

// Verify returns the client in a cookie that was made for this release.
func (a *Affinity) Verify(cookie string) (c Client, ok bool) {
	var token [tokenSize]byte
	if len(cookie) != base64.RawURLEncoding.EncodedLen(tokenSize) {
		return c, false
	}
	if _, err := base64.RawURLEncoding.Decode(token[:], []byte(cookie)); err != nil {
		return c, false
	}
	if want := a.sign([idSize]byte(token[:])); subtle.ConstantTimeCompare(token[:], want[:]) != 1 {
		return c, false
	}
	return Client{binary.BigEndian.Uint64(token[:]), Seat(token[idSize-1])}, true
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

// Mix makes an unrelated hash of a position for each salt, with SplitMix64's finaliser.
func Mix(position, salt uint64) uint64 {
	x := position + salt*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
