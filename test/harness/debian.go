package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Debian makes an image of a small Debian root with some packages, and returns its reference. The first
// call for a set of packages takes about a minute, and needs mmdebstrap; the root is then kept under .tools.
func (b *Sandbox) Debian(tag string, packages ...string) string {
	b.t.Helper()
	ref := b.Name + ":" + tag
	b.Docker("import", "--change", "LABEL "+b.Label, "--change", "ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin", debianRoot(b.t, packages), ref)
	return ref
}

// Derive builds an image from another, with files added at its root and then more Dockerfile instructions,
// and returns its reference.
func (b *Sandbox) Derive(tag, base string, files fs.FS, instructions ...string) string {
	b.t.Helper()
	dir, ref := TempDir(b.t), b.Name+":"+tag
	dockerfile := fmt.Sprintf("FROM %s\nCOPY root /\n%s\n", base, strings.Join(instructions, "\n"))
	Must(b.t, os.CopyFS(filepath.Join(dir, "root"), files))
	Must(b.t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile), 0o600))
	b.Docker("build", "--quiet", "--force-rm", "--network=none", "--tag", ref, dir)
	return ref
}

// debianRoot returns the path of a tar file, which it builds unless an earlier test has.
func debianRoot(t T, packages []string) string {
	t.Helper()
	root, err := Root()
	Must(t, err)
	packages = slices.Sorted(slices.Values(packages))
	file := filepath.Join(root, ".tools", "debian", strings.Join(packages, "+")+".tar")
	Must(t, os.MkdirAll(filepath.Dir(file), 0o750))
	lock := flock.New(file + ".lock")
	Must(t, lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(file); err == nil {
		return file
	}
	output, err := exec.CommandContext(t.Context(), "mmdebstrap", "--variant=essential", "--format=tar",
		"--include="+strings.Join(packages, ","), "--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--dpkgopt=force-unsafe-io", "bookworm", file+".part").CombinedOutput()
	Must(t, Unless(err == nil, "mmdebstrap, which make test-interop installs: %v\n%s", err, output))
	Must(t, os.Rename(file+".part", file))
	return file
}
