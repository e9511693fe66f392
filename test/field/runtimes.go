package field

import (
	"embed"
	"io/fs"
	"testing/fstest"

	"sluice/test/django"
	"sluice/test/harness"
)

//go:embed runtimes
var runtimeApps embed.FS

// Runtimes lists stories in which an app on a real runtime is released unchanged.
func Runtimes() []Story {
	story := func(name, summary string, build func(harness.T, *harness.Sandbox) string, paths ...string) Story {
		return Story{Name: name, Summary: summary, build: build, paths: paths, rate: 10, right: right{endings: []Ending{promoted}}}
	}
	return []Story{
		story("jvm", "A JVM, unchanged", onDebian("jvm",
			"RUN java -m jdk.compiler/com.sun.tools.javac.Main /app/Shop.java",
			`CMD ["java", "-Dsun.net.httpserver.nodelay=true", "-cp", "/app", "Shop"]`), "/products"),
		story("node", "Node, unchanged", onDebian("node", `CMD ["node", "/app/shop.js"]`), "/products"),
		story("php", "PHP with its opcode cache, unchanged", onDebian("php",
			"RUN php /app/classes.php", "STOPSIGNAL SIGINT", `CMD ["php", "-S", "0.0.0.0:8080", "/app/shop.php"]`), "/products"),
		story("django", "Django under gunicorn, unchanged", djangoOverHTTP, "/admin/login/", "/static/admin/css/base.css", "/client"),
	}
}

func onDebian(tag string, instructions ...string) func(harness.T, *harness.Sandbox) string {
	return func(t harness.T, b *harness.Sandbox) string {
		files, err := fs.Sub(runtimeApps, "runtimes")
		harness.Must(t, err)
		return b.Derive(tag, b.Debian("runtimes", "default-jre-headless", "nodejs", "php-cli", "php-opcache"), files, instructions...)
	}
}

func djangoOverHTTP(t harness.T, b *harness.Sandbox) string {
	return django.Image(t, b, django.Root(b), "django", "ENV ALLOWED_HOSTS=*",
		"RUN echo 'SECURE_SSL_REDIRECT = False' >> shop/settings.py && python3 -m django migrate",
		`CMD ["gunicorn", "--bind=:8080", "--workers=2", "--access-logfile=-", "shop.wsgi"]`)
}

// unchanged makes another image of the same app.
func unchanged(b *harness.Sandbox, tag, image string) string {
	return b.Derive(tag, image, fstest.MapFS{"version": {Data: []byte(tag)}})
}
