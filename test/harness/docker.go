package harness

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Sandbox is a test's own part of the Docker engine.
type Sandbox struct {
	// Name is the prefix of the containers, and the name of the network and the image repository.
	Name string
	// Label marks what the sandbox removes. Containers inherit it from its images.
	Label string

	t      T
	labels []string
	// host holds the flags that choose another engine.
	host []string
}

// NewSandbox makes a network, and arranges for the removal of all that carries its label.
func NewSandbox(t T) *Sandbox {
	t.Helper()
	name := "sluice-" + strings.ToLower(rand.Text()[:6])
	b := &Sandbox{Name: name, Label: "sluice.sandbox=" + name, t: t}
	b.labels = []string{b.Label}
	t.Cleanup(b.remove)
	b.Docker("network", "create", "--label", b.Label, name)
	return b
}

// Docker runs the docker command, which must succeed, and returns its output.
func (b *Sandbox) Docker(args ...string) string {
	b.t.Helper()
	return b.docker(nil, args...)
}

func (b *Sandbox) docker(stdin []byte, args ...string) string {
	b.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(b.t.Context(), "docker", slices.Concat(b.host, args)...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("docker %s: %v: %s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Image builds the demo app from scratch, with a tag and default variables, and returns its reference.
func (b *Sandbox) Image(tag string, env ...string) string {
	b.t.Helper()
	changes := []string{"ENV APP_VERSION=" + tag, "EXPOSE 8080"}
	for _, pair := range env {
		changes = append(changes, "ENV "+pair)
	}
	return b.Import(b.Name+":"+tag, "demoapp", changes...)
}

// Import makes an image of one of the programs, with Dockerfile instructions, and returns ref.
func (b *Sandbox) Import(ref, program string, changes ...string) string {
	b.t.Helper()
	binary, err := os.ReadFile(Binary(b.t, program))
	Must(b.t, err)
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	Must(b.t, archive.WriteHeader(&tar.Header{Name: program, Mode: 0o755, Size: int64(len(binary))}))
	_, err = archive.Write(binary)
	Must(b.t, err)
	Must(b.t, archive.Close())
	args := []string{"import", "--change", `ENTRYPOINT ["/` + program + `"]`, "--change", "LABEL " + b.Label}
	for _, change := range changes {
		args = append(args, "--change", change)
	}
	b.docker(layer.Bytes(), append(args, "-", ref)...)
	return ref
}

// Run starts a container on the sandbox's network, and returns its name.
func (b *Sandbox) Run(suffix, image string, flags ...string) string {
	b.t.Helper()
	name := b.Name + "-" + suffix
	b.Docker(slices.Concat([]string{"run", "--detach", "--name", name, "--network", b.Name, "--label", b.Label}, flags, []string{image})...)
	return name
}

// Containers lists the names of the sandbox's containers, running or not, that pass docker ps's filters.
func (b *Sandbox) Containers(filters ...string) []string {
	b.t.Helper()
	args := []string{"ps", "--all", "--format", "{{.Names}}", "--filter", "label=" + b.Label}
	for _, filter := range filters {
		args = append(args, "--filter", filter)
	}
	return slices.Sorted(strings.FieldsSeq(b.Docker(args...)))
}

// Canaries lists the names of the canary containers.
func (b *Sandbox) Canaries() []string {
	b.t.Helper()
	return b.Containers("label=sluice.role=canary")
}

// Inspect formats a container or an image with a Go template.
func (b *Sandbox) Inspect(name, format string) string {
	b.t.Helper()
	return b.Docker("inspect", "--format", format, name)
}

// URL leads straight to a container's port 8080, by its address on the sandbox's network.
func (b *Sandbox) URL(container string) string {
	b.t.Helper()
	return "http://" + b.Inspect(container, `{{(index .NetworkSettings.Networks "`+b.Name+`").IPAddress}}`) + ":8080"
}

// Adopt arranges for the removal of all that carries a label, which must be unique to the test.
func (b *Sandbox) Adopt(label string) { b.labels = append(b.labels, label) }

func (b *Sandbox) remove() {
	docker := func(args ...string) []string {
		output, _ := exec.CommandContext(context.Background(), "docker", args...).Output() // the list below shows what was left
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
	}
	for _, kind := range []struct{ list, remove []string }{
		{[]string{"ps", "--all"}, []string{"rm", "--force", "--volumes"}},
		{[]string{"network", "ls"}, []string{"network", "rm"}},
		{[]string{"volume", "ls"}, []string{"volume", "rm"}},
		{[]string{"images"}, []string{"rmi", "--force"}},
	} {
		for _, label := range b.labels {
			list := slices.Concat(kind.list, []string{"--quiet", "--filter", "label=" + label})
			found := docker(list...)
			for attempt := 0; len(found) > 0 && attempt < 3; attempt++ {
				docker(slices.Concat(kind.remove, found)...)
				found = docker(list...)
			}
			if len(found) > 0 {
				b.t.Logf("docker %s could not remove %q", kind.remove, found)
			}
		}
	}
}
