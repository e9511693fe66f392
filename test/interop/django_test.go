//go:build interop

package interop

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/test/django"
	"sluice/test/harness"
)

const djangoProject = `version: "3.8"
services:
  web:
    image: %[1]s
    environment: {ALLOWED_HOSTS: shop.test}
    volumes: ["data:/data"]
    healthcheck:
      test: ["CMD", "bash", "-c", "</dev/tcp/127.0.0.1/8000"]
      interval: 2s
  proxy:
    image: %[2]s
    command: ["nginx", "-g", "daemon off;"]
    ports: ["%[3]s:8443"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro", "%[4]s:/tls:ro"]
    depends_on: [web]
volumes:
  data:
`

const djangoProxy = `events {}
http {
  log_format brief "$status $request";
  access_log /dev/stdout brief;
  server {
    listen 8443 ssl http2;
    server_name shop.test;
    ssl_certificate /tls/cert.pem;
    ssl_certificate_key /tls/key.pem;
    location / {
      proxy_pass http://web:8000;
      proxy_set_header Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
    }
  }
}
`

// owner is someone at a shell in a Compose project's directory.
type owner struct {
	*harness.Stack
	t   *testing.T
	env []string
}

func (o owner) run(command string) string {
	o.t.Helper()
	result := harness.Run(o.t, o.Dir, o.env, "sh", "-c", command)
	require.Zero(o.t, result.Code, "%s\n%s", command, result.Output())
	return result.Stdout
}

func (o owner) edit(file string, change func(string) string) {
	o.t.Helper()
	content, _ := os.ReadFile(filepath.Join(o.Dir, file)) // it may be new
	changed := change(string(content))
	require.NotEqual(o.t, string(content), changed)
	require.NoError(o.t, os.WriteFile(filepath.Join(o.Dir, file), []byte(changed), 0o600))
}

func (o owner) replace(file, old, with string) {
	o.t.Helper()
	o.edit(file, func(content string) string { return strings.Replace(content, old, with, 1) })
}

// follow does what init has printed, and returns the command for a first release. It changes only the name of the
// gateway's image, which must not outlive the test.
func (o owner) follow(steps string) (release string) {
	o.t.Helper()
	printed := func(pattern string) []string {
		o.t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(steps)
		require.NotNil(o.t, match, "the steps lack %s:\n%s", pattern, steps)
		return match
	}
	o.run(fmt.Sprintf("sed -i '%ss/# //' %s", printed(`first # from line (\d+)`)[1], printed(`line \d+ of (\S+)`)[1]))

	image := o.Name + ":gateway"
	gateway := strings.Replace(printed(`(?s)  sluice-gateway:\n.*?\n\n`)[0], "image: sluice-gateway", "image: "+image, 1)
	o.replace("docker-compose.yml", "services:\n", "services:\n"+gateway)
	o.run(printed(`(tar .*) - sluice-gateway\n`)[1] + " --change 'LABEL " + o.Label + "' - " + image)

	o.run(printed(`\n +(docker.compose up -d)\n`)[1])
	o.Sluiced.Argv, o.Sluiced.Env = []string{"sh", "-c", "exec " + printed(`(sluiced --config .*) &`)[1]}, o.env
	o.Sluiced.Start()
	harness.Eventually(o.t, func() error {
		doctor := harness.Run(o.t, o.Dir, o.env, "sh", "-c", printed(`sluice doctor`)[0])
		return harness.Unless(doctor.Code == 0, "%s", doctor.Output())
	})

	change := printed(`In (\S+), change (\S+) to (\S+)`)
	require.Equal(o.t, filepath.Join(o.Dir, "nginx.conf"), change[1])
	o.replace("nginx.conf", change[2], change[3])
	headers := regexp.MustCompile(`( +proxy_set_header .*\n)+`)
	o.edit("nginx.conf", func(conf string) string { return headers.ReplaceAllLiteralString(conf, printed(headers.String())[0]) })
	o.replace("docker-compose.yml", "depends_on: [", "depends_on: ["+printed(`Add (\S+) to the depends_on`)[1]+", ")
	o.run(printed(`docker.compose restart .*`)[0])
	return printed(`sluice release .*`)[0]
}

func TestADjangoSiteBehindNginxIsAdoptedAndReleasedUnderSignedInBrowsers(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "-"})
	s.Adopt("com.docker.compose.project=" + s.Name)
	o := owner{s, t, []string{
		"PATH=" + filepath.Dir(harness.Binary(t, "sluiced")) + ":" + os.Getenv("PATH"), "COMPOSE_PROJECT_NAME=" + s.Name,
		"COMPOSE_HTTP_TIMEOUT=300", "SLUICE_DATA_DIR=" + s.DataDir, "SLUICE_API_LISTEN=" + s.APIURL[7:],
		"SLUICE_GATEWAY_ADMIN_LISTEN=" + s.AdminURL[7:], "SLUICE_TEMPORAL_LISTEN=" + s.TemporalAddress,
	}}
	root, address := django.Root(s.Sandbox), harness.FreeAddress(t)
	v1, v2 := django.Image(t, s.Sandbox, root, "v1"), django.Image(t, s.Sandbox, root, "v2")
	certificate, _ := harness.Certificate(t, django.Host)
	o.edit("docker-compose.yml", func(string) string { return fmt.Sprintf(djangoProject, v1, root, address, filepath.Dir(certificate)) })
	o.edit("nginx.conf", func(string) string { return djangoProxy })
	o.run("docker-compose up -d")
	s.Docker("exec", s.Containers("label=com.docker.compose.service=web")[0], "sh", "-c", django.Setup)

	steps := o.run("sluiced init --project " + s.Name)
	assert.Regexp(t, `proxy +singleton: it is the front proxy`, steps)
	release := o.follow(steps)
	harness.Eventually(t, func() error {
		chain, err := getOverTLS(t, address, "/client")
		return harness.Unless(strings.Count(chain, ",") == 1, "the app should see the client and then nginx, but sees %q (%v)", chain, err)
	})
	assert.NotContains(t, s.Do("doctor"), "forwarding")

	proxy := s.Containers("label=com.docker.compose.service=proxy")[0]
	earlier := s.Docker("logs", proxy)
	visitors := signIn(t, s.Sandbox, proxy, "8443", 6)
	stop := visitors.browse()
	output := o.run(strings.Replace(release, "IMAGE", v2, 1))
	assert.Contains(t, output, "promoted")
	visitors.awaitVersion("v2")
	stop()

	assert.Empty(t, visitors.faults)
	assert.Positive(t, visitors.views["v1"])
	served := strings.TrimPrefix(s.Docker("logs", proxy), earlier)
	// 499 is nginx's record of a request that Chromium cancelled by leaving its page.
	assert.Empty(t, regexp.MustCompile(`(?m)^(4[0-8]|5\d)\d .*`).FindAllString(served, -1))
	t.Logf("%d requests; page views by version: %v\n%s", strings.Count(served, "\n"), visitors.views,
		output)
}

func getOverTLS(t *testing.T, address, path string) (string, error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+address+path, nil)
	require.NoError(t, err)
	req.Host = django.Host
	resp, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}
