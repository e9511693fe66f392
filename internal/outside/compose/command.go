package compose

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// errNoCompose says that the project's Compose is not installed for this process.
var errNoCompose = errors.New("sluiced cannot run the Compose that started the project")

// tools remembers the command line for Compose 1 (true) and for its successors (false).
var tools sync.Map

func (p Project) tool(ctx context.Context) ([]string, error) {
	if known, ok := tools.Load(p.Legacy()); ok {
		return known.([]string), nil
	}
	for _, tool := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		version, err := exec.CommandContext(ctx, tool[0], append(tool[1:], "version", "--short")...).Output()
		if err == nil && (Project{Version: string(version)}).Legacy() == p.Legacy() {
			tools.Store(p.Legacy(), tool)
			return tool, nil
		}
	}
	return nil, errors.Join(ctx.Err(), errNoCompose)
}

// call is one run of Compose.
type call struct {
	args []string
	// document, if set, stands in for the project's files. It holds secrets, so it goes through a pipe.
	document []byte
}

var unsetVariable = regexp.MustCompile(`The \\?"?(\w+)\\?"? variable is not set`)

// run returns Compose's output, and the variables that it found unset.
func (p Project) run(ctx context.Context, c call) (output []byte, unset []string, err error) {
	tool, err := p.tool(ctx)
	if err != nil {
		return nil, nil, err
	}
	args := slices.Concat(tool[1:], []string{"--project-name=" + p.Name, "--project-directory=" + p.Directory})
	files := p.Files
	if c.document != nil {
		files = []string{"-"}
	}
	for _, file := range files {
		args = append(args, "--file="+file)
	}
	for _, file := range p.EnvFiles {
		args = append(args, "--env-file="+file)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, tool[0], append(args, c.args...)...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Directory, bytes.NewReader(c.document), &stdout, &stderr
	// A document may list only some services, and the rest must not be removed as orphans.
	cmd.Env = slices.Concat(os.Environ(), p.Variables, []string{"COMPOSE_REMOVE_ORPHANS=false", "COMPOSE_IGNORE_ORPHANS=true"})
	cmd.Env = append(cmd.Env, "PWD="+p.Directory)
	if err := cmd.Run(); err != nil {
		return nil, nil, fmt.Errorf("compose %s: %w: %s", c.args[0], err, complaint(stderr.String()))
	}
	for _, match := range unsetVariable.FindAllStringSubmatch(stderr.String(), -1) {
		unset = append(unset, match[1])
	}
	return stdout.Bytes(), slices.Compact(slices.Sorted(slices.Values(unset))), nil
}

// quotedInput matches where Compose repeats a line that it cannot parse, which may hold a secret.
var quotedInput = regexp.MustCompile("(?s)(unterminated quoted value|in variable name|[Ii]nvalid template|" +
	"[Ii]nvalid interpolation format|may not contain whitespace|cannot unmarshal).*")

// complaint is the end of Compose's error output.
func complaint(stderr string) string {
	lines := strings.Split(strings.TrimSpace(quotedInput.ReplaceAllString(stderr, "$1 (run compose config to see where)")), "\n")
	return fmt.Sprintf("%.600s", strings.Join(lines[max(0, len(lines)-4):], "; "))
}

// Hashes returns the label by which Compose 1 tells that each service's containers are up to date.
func (p Project) Hashes(ctx context.Context) (string, error) {
	output, _, err := p.run(ctx, call{args: []string{"config", "--hash=*"}})
	return string(output), err
}

// Shared is what a container has of other containers, by their IDs.
type Shared struct {
	VolumesFrom []string
	Ipc, Pid    string
}

// Hash returns the label by which Compose tells that a service's containers are up to date.
func (p Project) Hash(ctx context.Context, service string, shared Shared) (string, error) {
	c := call{args: []string{"config", "--hash=" + service}}
	// From 2.22 to 5.4, --hash leaves out what env_file adds, while up counts it. A resolved document has it merged in.
	if !p.Legacy() {
		resolved, err := p.Resolve(ctx, service)
		if err != nil {
			return "", err
		}
		if c.document, err = resolved.hashDocument(shared); err != nil {
			return "", err
		}
	}
	output, _, err := p.run(ctx, c)
	if words := strings.Fields(string(output)); err == nil && len(words) == 2 {
		return words[1], nil
	}
	return "", errors.Join(err, fmt.Errorf("compose config gives no hash for service %s", service))
}

// Build builds a service's image.
func (p Project) Build(ctx context.Context, service string) error {
	_, _, err := p.run(ctx, call{args: []string{"build", service}})
	return err
}
