// Package django is a Django admin site, built from Debian's packages, for tests to adopt and release.
package django

import (
	"embed"
	"io/fs"

	"sluice/test/harness"
)

//go:embed project
var project embed.FS

// The site's only host, and its administrator.
const (
	Host     = "shop.test"
	User     = "admin"
	Password = "correct horse"
)

// Root makes the image that the site is built on. It has nginx too.
func Root(b *harness.Sandbox) string {
	return b.Debian("debian", "gunicorn", "libjs-jquery", "nginx-light", "python3-django", "python3-whitenoise")
}

// Image builds a version of the site, whose style sheet and script are its own and so have their own hashed names.
// It serves on port 8000, only over https by its proxy's word, and keeps its database in /data.
func Image(t harness.T, b *harness.Sandbox, root, version string, instructions ...string) string {
	t.Helper()
	files, err := fs.Sub(project, "project")
	harness.Must(t, err)
	return b.Derive(version, root, files, append([]string{
		"WORKDIR /app",
		"ENV DJANGO_SETTINGS_MODULE=shop.settings APP_VERSION=" + version,
		`RUN mkdir /data && sed -i "s/VERSION/$APP_VERSION/" static/shop/* templates/admin/* && django-admin collectstatic --pythonpath=.`,
		`CMD ["gunicorn", "--bind=:8000", "--threads=4", "--access-logfile=-", "shop.wsgi"]`,
	}, instructions...)...)
}

// Setup is a shell command that makes the database and the administrator.
const Setup = "python3 -m django migrate && DJANGO_SUPERUSER_PASSWORD='" + Password + "' " +
	"python3 -m django createsuperuser --noinput --email=admin@" + Host + " --username=" + User
