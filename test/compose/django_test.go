//go:build interop

package compose

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/internal/release"
	"sluice/test/django"
	"sluice/test/harness"
)

const wholeApplication = `x-app: &app
  image: NAME:v1
  restart: unless-stopped
  environment: {SECRET_KEY: "${SECRET_KEY}"}
  volumes: ["data:/data"]
  stop_grace_period: 1m
services:
  web:
    <<: *app
    command: [gunicorn, "--bind=:8080", --threads=4, shop.wsgi]
  worker:
    <<: *app
    command: [python3, -m, jobs.run, worker]
  scheduler:
    <<: *app
    command: [python3, -m, jobs.run, scheduler]
volumes: {data: {}}
`

func TestADjangoSiteIsReleasedWithItsMigrationWorkersAndSettings(t *testing.T) {
	t.Parallel()
	p := newProject(t, newCompose)
	site := django.Image(t, p.Sandbox, django.Root(p.Sandbox), "site")
	build := func(version string, instructions ...string) string {
		instructions = append(instructions, "ENV DJANGO_SETTINGS_MODULE=shop.whole APP_VERSION="+version)
		return p.Derive(version, site, os.DirFS("testdata/django"), instructions...)
	}
	build("v1", "RUN rm jobs/migrations/0002*")
	v2, v3 := build("v2"), build("v3", "ENV BROKEN_WORKER=1")
	p.write(".env", "SECRET_KEY=first-secret\n")
	p.write("compose.yaml", wholeApplication)
	p.compose("run", "--rm", "web", "python3", "-m", "django", "migrate")
	p.Options.Plan = "{steps: [{percent: 50, bake: 1s}], min_requests: 5, hold: 0s}"
	p.Options.Gates = "{warmup: 0s, actions: {latency-p50: notify, latency-p95: notify, latency-p99: notify, latency-routes: notify}}"
	p.Options.Service = "share_mounts: true\nmigrate: [python3, -m, django, migrate]\nworkers: [worker, scheduler]"
	p.start(wholeApplication)
	names := p.Containers()
	allRun := func(version, secret string) {
		t.Helper()
		require.Equal(t, names, p.Containers())
		for _, name := range names {
			assert.Equal(t, version+"\n"+secret, p.Docker("exec", name, "printenv", "APP_VERSION", "SECRET_KEY"), name)
		}
	}
	load := p.Load(10)

	outputs := []string{p.promote(v2)}
	assert.Contains(t, outputs[0], "Applying jobs.0002_worked_by... OK")
	allRun("v2", "first-secret")
	p.upChangesNothing()

	p.write(".env", "SECRET_KEY=second-secret\n")
	outputs = append(outputs, p.sluiceUp(release.Promoted))
	allRun("v2", "second-secret")
	p.upChangesNothing()

	outputs = append(outputs, p.run(release.RolledBack, "release", "app", v3), p.Do("status", "app", "--json"))
	assert.Regexp(t, `worker fired: \S+worker\S+ exited`, outputs[2])
	assert.Contains(t, outputs[3], "No module named 'invoices'")
	allRun("v2", "second-secret")
	p.upChangesNothing()

	outputs = append(outputs, p.run(release.Promoted, "rollback", "app"))
	allRun("v2", "first-secret")
	p.keepsSecret("(first|second)-secret", outputs...)

	requests := load.StopWhole().Sent
	var report struct{ Jobs, Done, Ticks, Repeated int }
	harness.Eventually(t, func() error {
		require.NoError(t, json.Unmarshal([]byte(p.Docker("exec", names[0], "python3", "-m", "jobs.run", "report")), &report))
		return harness.Unless(report.Done == report.Jobs, "jobs are lost: %+v", report)
	})
	assert.Equal(t, requests/2, report.Jobs, "every POST queues one job")
	assert.Positive(t, report.Ticks)
	assert.Zero(t, report.Repeated)
	t.Logf("%d requests, none failed; %+v\n%s", requests, report, strings.Join(outputs[:3], "\n"))
}
