package field

import (
	"time"

	"sluice/test/field/shop"
)

// Replayed lists the regressions that replay finds before any user does.
func Replayed() []Story {
	story := func(name, summary string, fault shop.Trait, ending Ending, names string) Story {
		return Story{
			Name: name, Summary: summary + ", with replay", settings: "replay: true", shared: traits(shop.Flaky), added: traits(fault), rate: 50,
			right: right{endings: []Ending{ending}, names: names, within: time.Minute},
		}
	}
	return []Story{
		story("replay-get", "A rare GET always answers 500", shop.BrokenInvoices, rolledBack, "/api/invoices"),
		story("replay-slow", "A rare route goes from 40 ms to 1.2 s", shop.SlowInvoices, paused, "/api/invoices"),
		story("replay-empty", "A route answers an empty 200", shop.EmptyCarts, paused, "/api/carts"),
		story("replay-field", "A JSON field has gone", shop.NoPrices, paused, "price"),
	}
}
