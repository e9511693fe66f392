package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
)

// maxSecret is far longer than the secret that a gateway generates.
const maxSecret = 256

// stamp describes a whole state, so that a record which has gone or an older state is noticed.
type stamp struct {
	Secret string `json:"secret"`
	// Serial rises with each write.
	Serial int64 `json:"serial"`
	// Digest is the checksums of all the records, combined by exclusive or.
	Digest uint64 `json:"digest"`
	// Lost is set once damage has cost a record.
	Lost bool `json:"lost,omitempty"`
}

func checksum(name string, stored []byte) uint64 {
	if stored == nil {
		return 0
	}
	sum := sha256.Sum256(append([]byte(name), stored...))
	return binary.BigEndian.Uint64(sum[:])
}

func digestOf(records map[string][]byte) (digest uint64) {
	for name, stored := range records {
		digest ^= checksum(name, stored)
	}
	return digest
}

// seal gives a JSON object a first field with the checksum of its name and the rest.
func seal(name string, object []byte) []byte {
	return fmt.Appendf(nil, `{"sum":"%016x",%s`, checksum(name, object[1:]), object[1:])
}

func sealed(name string, stored []byte) bool {
	const head = len(`{"sum":"0123456789abcdef",`)
	return len(stored) > head && bytes.Equal(stored, seal(name, stored[head-1:]))
}

// contents is what could be read from one copy of the state.
type contents struct {
	missing bool
	// broken is set if any part could not be read.
	broken bool
	// unsealed is set if a record has no checksum, which format 1 does not require.
	unsealed bool
	stamp    stamp
	secret   string
	// records holds the sound ones, sealed.
	records map[string][]byte
}

func (c *contents) takeStamp(stored []byte) {
	if len(stored) < 4*maxSecret && sealed("", stored) {
		_ = json.Unmarshal(stored, &c.stamp) // it is as this program wrote it
	}
}

// Vet says whether a record without a checksum can be trusted.
type Vet func(name string, stored []byte) error

// take adds a record, and reports whether it was sound.
func (c *contents) take(name string, stored []byte, vet Vet) bool {
	switch {
	case sealed(name, stored):
		c.records[name] = bytes.Clone(stored)
	case bytes.HasPrefix(stored, []byte(`{"spec":`)) && vet(name, stored) == nil: // as format 1 wrote it
		c.records[name], c.unsealed = seal(name, stored), true
	default:
		return false
	}
	return true
}

// complete reports whether no record is missing, as far as can be told.
func (c contents) complete() bool {
	if c.stamp.Serial == 0 || c.unsealed {
		return !c.missing && !c.broken && (c.unsealed || len(c.records) == 0)
	}
	return c.stamp.Digest == digestOf(c.records)
}

func (c contents) sound() bool { return c.complete() && !c.broken }

// behind reports whether the main copy lacks the last write, as when bbolt falls back from a damaged root.
// It is written first, so nothing else leaves it one behind. One that is older still is a restored backup.
func behind(main, spare contents) bool {
	return main.stamp.Secret == spare.stamp.Secret && main.stamp.Serial+1 == spare.stamp.Serial && !main.unsealed
}

// interrupted reports whether the gateway died between the two copies of a write. Nobody was told that the
// write had been made, so the spare is as good as the main copy.
func interrupted(main, spare contents) bool {
	return main.stamp.Secret == spare.stamp.Secret && main.stamp.Serial == spare.stamp.Serial+1 && spare.complete()
}

// reconcile works out the state from its two copies.
func reconcile(main, spare contents) (state contents) {
	switch {
	case main.missing: // moving it away is how to start empty
		return contents{records: map[string][]byte{}}
	case behind(main, spare):
		state = spare
	case main.complete():
		return main
	case interrupted(main, spare):
		return spare
	case spare.missing || spare.stamp.Serial != 0 && spare.stamp.Serial < main.stamp.Serial:
		state = main
	case spare.complete():
		return spare
	default:
		state = main
		if main.stamp.Serial == 0 {
			state.stamp = spare.stamp
		}
		state.records = maps.Clone(main.records)
		maps.Copy(state.records, spare.records)
	}
	state.stamp.Lost = state.stamp.Lost || !state.complete()
	return state
}
