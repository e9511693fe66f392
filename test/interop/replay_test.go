//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"sluice/internal/release"
	"sluice/test/django"
	"sluice/test/harness"
)

// rehearse tries an image some times, which REHEARSALS can raise, and then looks everywhere for the credential.
// It returns the last canary's saved log.
func rehearse(t *testing.T, s *harness.Stack, image, credential string, leastRoutes int) (log string) {
	times, err := strconv.Atoi(cmp.Or(os.Getenv("REHEARSALS"), "1"))
	require.NoError(t, err)
	places := map[string]string{}
	for range times {
		ended := s.AwaitOutcome(s.Do("rehearse", harness.Service, image, "--detach")[:len(release.ID(""))], release.Rehearsed)
		assert.GreaterOrEqual(t, ended.Progress.Replays.Routes, leastRoutes)
		log = ended.CanaryLog
		t.Log(ended.Reason)
		places["page"] += harness.Fetch(t.Context(), http.MethodGet, ended.URL, "", "Authorization", "Bearer "+s.Token()).Body
		places["status"] += s.Do("status", ended.ID, "--json")
		for events := s.Temporal().GetWorkflowHistory(t.Context(), ended.WorkflowID, ended.RunID, false, 0); events.HasNext(); {
			event, err := events.Next()
			require.NoError(t, err)
			raw, err := proto.Marshal(event)
			require.NoError(t, err)
			places["history"] += string(raw)
		}
	}
	assert.Equal(t, s.Baseline, s.Containers())
	places["logs"] = s.Sluiced.Log() + s.Gateway.Log()
	places["metrics"] = harness.Fetch(t.Context(), http.MethodGet, s.AdminURL+"/metrics", "").Body
	require.NoError(t, filepath.WalkDir(s.DataDir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // it may be a directory
		places["the data directory"] += string(content)
		return err
	}))
	for place, text := range places {
		require.NotEmpty(t, text, place)
		assert.False(t, strings.Contains(text, credential), "%s holds the credential", place)
	}
	return log
}

func startWith(t *testing.T, s *harness.Stack, image string, flags ...string) {
	t.Helper()
	s.Baseline = []string{s.Run("app", image, flags...)}
	s.Options.Baseline = ""
	s.Up()
}

func TestAnUnchangedHttpbinPassesItsRehearsals(t *testing.T) {
	t.Parallel()
	const credential = "planted-credential"
	s := harness.Prepare(t, harness.Options{Baseline: "later", Service: "replay: true"})
	// It has no /healthz, and logs each target, with whatever is in its query.
	const app = "from httpbin import app\napp.add_url_rule('/healthz', 'healthz', lambda: 'ok')\n"
	v1 := s.Derive("v1", s.Debian("root", "gunicorn", "python3-httpbin"), fstest.MapFS{"web.py": {Data: []byte(app)}},
		`CMD ["gunicorn", "--bind=:8080", "--threads=4", "--access-logfile=-", "--access-logformat=%(r)s %({authorization}i)s", "web:app"]`)
	startWith(t, s, v1)
	paths := strings.Fields(`/get?key=` + credential + ` /uuid /headers /ip /user-agent /anything/a /gzip /deflate /brotli
		/json /html /xml /cookies /cache /etag/a /bytes/512 /stream/3 /stream-bytes/64
		/delay/0.2 /status/200,500 /status/200,204,404 /encoding/utf8 /response-headers?a=1`)
	for i := range 5 {
		for _, path := range paths {
			s.Get(path, "Authorization", fmt.Sprint("Bearer ", credential, i), "Cookie", "session="+credential, "Accept-Encoding", "gzip, br")
		}
	}
	log := rehearse(t, s, s.Derive("v2", v1, fstest.MapFS{"again": {}}), credential, 15)
	assert.Contains(t, log, "HTTP/1.1 [replayed]")
}

func TestAnUnchangedDjangoAdminPassesItsRehearsals(t *testing.T) {
	t.Parallel()
	s := harness.Prepare(t, harness.Options{Baseline: "later", Service: "replay: {exclude: [/admin/logout]}\nshare_mounts: true"})
	const settings = "from shop.settings import *\nSECURE_SSL_REDIRECT = False\n"
	v1 := s.Derive("v1", django.Image(t, s.Sandbox, django.Root(s.Sandbox), "site"), fstest.MapFS{"app/plain.py": {Data: []byte(settings)}},
		"ENV DJANGO_SETTINGS_MODULE=plain", `CMD ["gunicorn", "--bind=:8080", "--threads=4", "--access-logfile=-", "shop.wsgi"]`)
	s.Docker("volume", "create", "--label", s.Label, s.Name)
	s.Options.Service += "\nhealth_host: " + django.Host
	startWith(t, s, v1, "--volume", s.Name+":/data")
	const signIn = `from django.contrib.auth.models import User; from django.test import Client
c = Client(); c.force_login(User.objects.get()); print(c.cookies["sessionid"].value)`
	s.Docker("exec", s.Baseline[0], "sh", "-c", django.Setup)
	session := s.Docker("exec", s.Baseline[0], "python3", "-m", "django", "shell", "-c", signIn)
	for path := range strings.FieldsSeq(`/ /auth/ /auth/user/ /auth/user/?q=admin /auth/user/1/change/ /auth/user/1/history/
		/auth/group/ /jsi18n/ /password_change/done/ /autocomplete/?app_label=auth&model_name=user&field_name=groups`) {
		reply := s.Get("/admin"+path, "Host", django.Host, "Cookie", "sessionid="+session, "Accept", "text/html")
		require.Equal(t, http.StatusOK, reply.Status, path)
	}
	rehearse(t, s, s.Derive("v2", v1, fstest.MapFS{"again": {}}), session, 4)
}
