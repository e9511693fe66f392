// Package damage spoils files in the ways that disks and copies do.
package damage

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Random returns a damaged copy of a file's content, and says what it did.
func Random(random *rand.Rand, content []byte) (spoiled []byte, how string) {
	const page = 4096
	spoiled = slices.Clone(content)
	// Most of a database is unused, and damage there would show nothing.
	at := random.IntN(len(content))
	for content[at] == 0 {
		at = random.IntN(len(content))
	}
	switch kind := random.IntN(20); {
	case kind == 0:
		return nil, "emptied"
	case kind < 4:
		return spoiled[:at], fmt.Sprintf("cut at byte %d", at)
	case kind < 6:
		clear(spoiled[at/page*page : min(at/page*page+page, len(spoiled))])
		return spoiled, fmt.Sprintf("page %d zeroed", at/page)
	case kind < 11:
		at = at/page*page + random.IntN(64) // where a page says what it holds
	}
	end := min(at+1+random.IntN(4), len(spoiled))
	for i := at; i < end; i++ {
		spoiled[i] ^= byte(1 + random.IntN(255))
	}
	return spoiled, fmt.Sprintf("bytes %d to %d changed", at, end-1)
}
