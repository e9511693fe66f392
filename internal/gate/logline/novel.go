package logline

import (
	"cmp"
	"slices"
	"strings"
)

// Group is the events of one template.
type Group struct {
	// Quote is that of the latest event, or of the latest that holds the hint.
	Quote  string
	Count  int
	hinted bool

	template Template
}

// mostGroups bounds the work of comparing each event with each template.
const mostGroups = 200

// Novel groups the events that are like none of the usual ones. Those that hold a hint, if one is given, come
// first, and then the most frequent.
func Novel(events, usual []Event, hint string) []Group {
	known := group(usual, "")
	groups := slices.DeleteFunc(group(events, hint), func(g Group) bool {
		return slices.ContainsFunc(known, func(k Group) bool { return k.template.Alike(g.template) })
	})
	rank := func(g Group) int {
		if g.hinted {
			return g.Count + len(events)
		}
		return g.Count
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(rank(b), rank(a)) })
	return groups
}

func group(events []Event, hint string) (groups []Group) {
	for _, event := range slices.Backward(events) {
		template := event.Template()
		i := slices.IndexFunc(groups, func(g Group) bool { return g.template.Alike(template) })
		if i < 0 && len(groups) == mostGroups {
			continue
		} else if i < 0 {
			i, groups = len(groups), append(groups, Group{Quote: event.Quote, template: template})
		}
		groups[i].Count++
		if hint != "" && !groups[i].hinted && strings.Contains(event.Quote, hint) {
			groups[i].Quote, groups[i].hinted = event.Quote, true
		}
	}
	return groups
}
