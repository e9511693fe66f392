package docker

import (
	"context"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// Values shorter than this, such as "true" or a port, are too common to be secrets.
	shortestSecret = 6
	// A file larger than this is a bundle or a database, and not something that an app would print.
	largestSecretFile = 64 << 10
	// secretsFolder is where Compose puts a service's secrets.
	secretsFolder = "/run/secrets"
	// maskLasts saves reading the files for each look at a log, and still lets a rotated secret be noticed.
	maskLasts = time.Minute
)

var (
	// secretFileVariable matches DB_PASSWORD_FILE, and not LOG_FILE.
	secretFileVariable = regexp.MustCompile(`(?i)(PASS|SECRET|KEY|TOKEN|CREDENTIAL|URL|URI|DSN).*_FILE$|CREDENTIALS$`)
	// setting finds the value in a line of a .env, INI, YAML or JSON file.
	setting     = regexp.MustCompile(`^(?:export )?"?[\w.-]+"?\s*(?:=|:\s)\s*(?:"(.*)"|'(.*)'|(.*?))(?:,|\s+#.*)?$`)
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)[^\s/]+@`)
)

// Masker returns a function that replaces the container's secrets by the names of the variables and files that hold them.
// Apps print their settings, and what they print may be quoted in public.
func (c Container) Masker(ctx context.Context) (func(text string) string, error) {
	if known, ok := c.Engine.masks.Load(c.ID()); ok {
		return known.(mask).apply, nil
	}
	files := map[string]string{}
	for _, root := range c.secretPaths() {
		found, err := c.Files(ctx, root)
		if err != nil {
			return nil, err
		}
		maps.Copy(files, found)
	}
	m := newMask(c.Env(), files)
	c.Engine.masks.Store(c.ID(), m)
	time.AfterFunc(maskLasts, func() { c.Engine.masks.Delete(c.ID()) })
	return m.apply, nil
}

// secretPaths lists where the container keeps secrets, as far as its settings tell.
func (c Container) secretPaths() []string {
	paths := []string{secretsFolder}
	for name, value := range c.Env() {
		if secretFileVariable.MatchString(name) && path.IsAbs(value) && !strings.HasPrefix(value, secretsFolder+"/") {
			paths = append(paths, path.Clean(value))
		}
	}
	for _, m := range c.info.Mounts {
		if name := path.Base(m.Destination); path.Ext(name) == ".env" || strings.HasPrefix(name, ".env.") {
			paths = append(paths, m.Destination)
		}
	}
	return paths
}

type mask struct{ known *strings.Replacer }

func newMask(env, files map[string]string) mask {
	names := map[string]string{}
	hide := func(value, name string) {
		password := ""
		if u, err := url.Parse(value); err == nil {
			password, _ = u.User.Password()
		}
		for _, secret := range []string{value, password} {
			if len(secret) >= shortestSecret {
				names[secret] = "[" + name + "]"
			}
		}
	}
	for file, content := range files {
		if len(content) > largestSecretFile {
			continue
		}
		for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
			line = strings.TrimSpace(line)
			hide(line, path.Base(file))
			if parts := setting.FindStringSubmatch(line); parts != nil {
				hide(strings.Join(parts[1:], ""), path.Base(file))
			}
		}
	}
	for name, value := range env {
		for _, part := range append(strings.Split(value, "\n"), value) {
			hide(part, "$"+name)
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, names[value])
	}
	return mask{strings.NewReplacer(pairs...)}
}

// apply also hides the password of any URL, wherever the app got it.
func (m mask) apply(text string) string {
	return urlPassword.ReplaceAllString(m.known.Replace(text), "${1}[password]@")
}
