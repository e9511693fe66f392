// Package compose writes a service's live version where Compose will read it.
package compose

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Project is a Compose project, as its containers' labels describe it.
type Project struct {
	Name, Directory string
	// Files and EnvFiles are comma-separated.
	Files, EnvFiles string
}

func (p Project) paths(list string) (paths []string) {
	for path := range strings.SplitSeq(list, ",") {
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(p.Directory, path)
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// PinFile is where a pin takes effect. Compose finds an override file by itself only beside a file
// with a standard name; a project started from other files reads nothing but those.
func (p Project) PinFile() (string, error) {
	files := p.paths(p.Files)
	if len(files) == 0 {
		return "", &os.PathError{Op: "find", Path: "the Compose file of project " + p.Name, Err: os.ErrNotExist}
	}
	last := files[len(files)-1]
	if _, err := os.Stat(last); err != nil {
		return "", err
	}
	extension := filepath.Ext(last)
	stem := strings.TrimSuffix(last, extension)
	if len(files) > 1 || !slices.Contains([]string{"compose", "docker-compose"}, filepath.Base(stem)) {
		return last, nil
	}
	for _, name := range []string{"compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"} {
		path := filepath.Join(filepath.Dir(last), name)
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return stem + ".override" + extension, nil
}

// With returns the project with one more file, unless it has it.
func (p Project) With(file string) Project {
	if !slices.Contains(p.paths(p.Files), file) {
		p.Files += "," + file
	}
	return p
}

// Tool is a command line that runs Compose.
type Tool []string

// Tools lists the ways that Compose is installed.
func Tools() []Tool { return []Tool{{"docker", "compose"}, {"docker-compose"}} }

// Hash asks Compose for the label by which it tells that a service's containers are up to date.
// It returns "" if the tool cannot say.
func (t Tool) Hash(ctx context.Context, p Project, service string) string {
	args := slices.Concat(t[1:], []string{"--project-name=" + p.Name, "--project-directory=" + p.Directory})
	for _, file := range p.paths(p.Files) {
		args = append(args, "--file="+file)
	}
	for _, file := range p.paths(p.EnvFiles) {
		args = append(args, "--env-file="+file)
	}
	output, err := exec.CommandContext(ctx, t[0], append(args, "config", "--hash="+service)...).Output()
	if words := strings.Fields(string(output)); err == nil && len(words) == 2 {
		return words[1]
	}
	return ""
}
