// Package compose asks Compose what a project's files describe, and writes the override file that pins a version.
package compose

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Project is a Compose project, as its containers' labels describe it.
type Project struct {
	Name, Directory string
	Files, EnvFiles []string
	// Version is that of the Compose which made the containers. A development build has none.
	Version string
	// Variables are added to Compose's environment.
	Variables []string
}

// Paths splits a label's list of files, which may be relative to the project's directory.
func Paths(directory, list string) (paths []string) {
	for path := range strings.SplitSeq(list, ",") {
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
		if path != "" {
			paths = append(paths, filepath.Clean(path))
		}
	}
	return paths
}

// Legacy reports whether the project is run by Compose 1, the Python program.
func (p Project) Legacy() bool { return strings.HasPrefix(p.Version, "1.") }

var comparesImageIDs = regexp.MustCompile(`^v?([1-4]\.|5\.[0-3]\.)`)

// ComparesManifests reports whether Compose tells images apart by their platform's manifest, as it does from 5.4.
func (p Project) ComparesManifests() bool { return !comparesImageIDs.MatchString(p.Version) }

var overrideNames = []string{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"}

// Owners returns the project with only the owner's files: without Sluice's pin, or an override file that has gone.
func (p Project) Owners() Project {
	p.Files = slices.DeleteFunc(slices.Clone(p.Files), func(path string) bool {
		return IsPinFile(path) || slices.Contains(overrideNames, filepath.Base(path)) && !exists(path)
	})
	return p
}

// With returns the project with one more file, if that exists.
func (p Project) With(file string) Project {
	if exists(file) && !slices.Contains(p.Files, file) {
		p.Files = append(slices.Clone(p.Files), file)
	}
	return p
}

// Overrides lists the override files that lie beside the project's first file.
func (p Project) Overrides() (paths []string) {
	for _, name := range overrideNames {
		if len(p.Files) > 0 && exists(filepath.Join(filepath.Dir(p.Files[0]), name)) {
			paths = append(paths, filepath.Join(filepath.Dir(p.Files[0]), name))
		}
	}
	return paths
}

// PinFile returns the override file that Compose would find by itself, or "" if it would find none, if the
// owner has one, or if the project was given its name on the command line. An override file belongs to
// the folder, so it would reach the folder's other projects, such as -p staging.
func (p Project) PinFile() string {
	files := p.Owners().Files
	if len(files) != 1 || p.setting("COMPOSE_FILE") != "" || !p.namedByFolder(files[0]) {
		return ""
	}
	if _, err := os.Readlink(files[0]); err == nil { // an edit of its target would go unnoticed
		return ""
	}
	extension := filepath.Ext(files[0])
	stem := strings.TrimSuffix(files[0], extension)
	if !slices.Contains([]string{"compose", "docker-compose"}, filepath.Base(stem)) {
		return ""
	}
	switch overrides := p.Overrides(); {
	case len(overrides) == 0:
		return stem + ".override" + extension
	case len(overrides) == 1 && IsPinFile(overrides[0]):
		return overrides[0]
	}
	return ""
}

var notInNames = regexp.MustCompile(`[^a-z0-9_-]`)

// namedByFolder reports whether the project is the one that Compose picks when it is given no name.
func (p Project) namedByFolder(file string) bool {
	written, _ := readFile(file) // a file that cannot be read is found out when the pin is worked out
	for _, name := range []string{p.setting("COMPOSE_PROJECT_NAME"), written.Name, filepath.Base(p.Directory)} {
		if name != "" {
			return notInNames.ReplaceAllString(strings.ToLower(name), "") == p.Name
		}
	}
	return false
}

// setting reads one of Compose's own variables from the environment or from .env.
func (p Project) setting(name string) string {
	if value := os.Getenv(name); value != "" {
		return value
	}
	content, _ := os.ReadFile(filepath.Join(p.Directory, ".env")) // it is optional
	assignment := regexp.MustCompile(`(?m)^\W*(?:export\s+)?` + name + `\s*[=:]\s*["']?([^"'\s]+)`)
	if line := assignment.FindSubmatch(uncommented(content)); line != nil {
		return string(line[1])
	}
	return ""
}

var commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)

func uncommented(content []byte) []byte { return commentLine.ReplaceAll(content, nil) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
