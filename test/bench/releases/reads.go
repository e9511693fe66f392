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
	for _, verb := range []string{
		"status", "status SERVICE", "status ID --json", "history", "history SERVICE", "blocked", "blocked --all", "blocked SERVICE", "review", "login", "doctor", "plan --rate 200 --error-rate 0.5%",
	} {
		args, runs := strings.Fields(strings.NewReplacer("SERVICE", service, "ID", id).Replace(verb)), 20
		if verb == "doctor" || args[0] == "plan" {
			runs = 3
		}
		repeat(runs, func() {
			result := s.Sluice(args...)
			harness.Must(t, harness.Unless(result.Code == 0, "sluice %s: %s", verb, result.Output()))
		}).print("`sluice " + verb + "`")
	}
	n := 0
	repeat(20, func() { s.Do([]string{"block", "unblock"}[n%2], service, "unbuilt"); n++ }).print("`sluice block` and `unblock`")
	authorization := "Bearer " + s.Token()
	for _, path := range []string{
		api.PagesPath, api.ReleasePage("ID"), api.Prefix + "/services", api.Prefix + "/releases", api.Prefix + "/releases/ID", api.Prefix + "/blocks", "/metrics",
	} {
		repeat(20, func() {
			reply := harness.Fetch(t.Context(), http.MethodGet, s.APIURL+strings.Replace(path, "ID", id, 1), "", "Authorization", authorization)
			harness.Must(t, harness.Unless(reply.Status == http.StatusOK, "%s: %v", path, reply))
		}).print("`GET " + path + "`")
	}
}
