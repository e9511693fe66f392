package main

import (
	"net/http"
	"strings"

	"sluice/internal/server/api"
	"sluice/test/harness"
)

// reads times each verb that changes nothing, as a whole process, and each page and call behind them.
func reads(t harness.T, s *harness.Stack, service, title string) {
	history, err := s.API().History(t.Context(), service, 1)
	harness.Must(t, err)
	id := history[0].ID
	heading(title)
	timeVerbs(t, s, service, id, "status", "status SERVICE", "status ID --json", "history", "history SERVICE", "blocked", "blocked --all",
		"blocked SERVICE", "review", "login", "doctor", "plan --rate 200 --error-rate 0.5%")
	n := 0
	repeat(20, func() { s.Do([]string{"block", "unblock"}[n%2], service, "unbuilt"); n++ }).print("`sluice block` and `unblock`")
	timePaths(t, s, id, api.PagesPath, api.ReleasePage("ID"), api.Prefix+"/services", api.Prefix+"/releases", api.Prefix+"/releases/ID",
		api.Prefix+"/blocks", "/metrics")
}

func timeVerbs(t harness.T, s *harness.Stack, service, id string, verbs ...string) {
	for _, verb := range verbs {
		args, runs := strings.Fields(strings.NewReplacer("SERVICE", service, "ID", id).Replace(verb)), 20
		if verb == "doctor" || args[0] == "plan" {
			runs = 3
		}
		repeat(runs, func() {
			result := s.Sluice(args...)
			harness.Must(t, harness.Unless(result.Code == 0, "sluice %s: %s", verb, result.Output()))
		}).print("`sluice " + verb + "`")
	}
}

func timePaths(t harness.T, s *harness.Stack, id string, paths ...string) {
	authorization := "Bearer " + s.Token()
	for _, path := range paths {
		repeat(20, func() {
			reply := harness.Fetch(t.Context(), http.MethodGet, s.APIURL+strings.Replace(path, "ID", id, 1), "", "Authorization", authorization)
			harness.Must(t, harness.Unless(reply.Status == http.StatusOK, "%s: %v", path, reply))
		}).print("`GET " + path + "`")
	}
}
