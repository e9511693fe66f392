// Package harness runs the real programs against the real Docker engine, for tests, benchmarks and the demo.
//
// Everything that it makes carries one label or sits in one temporary directory, and is removed when the
// test ends. Traffic goes only to loopback, and from there to containers on the harness's own network.
package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"sluice/test/certs"
)

// Patience is how long any wait lasts. It is long enough for a loaded machine, and only a failure uses it up.
const Patience = 2 * time.Minute

// T is the part of testing.TB that the harness uses, so that a program can stand in.
type T interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Failed() bool
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// Must ends the test if there is an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually polls until check returns nil, and ends the test with its last error if it never does.
func Eventually(t T, check func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(min(20*time.Millisecond+time.Since(began)/20, 250*time.Millisecond)) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(began) > Patience || t.Context().Err() != nil {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// Unless returns an error, for Eventually, unless ok.
func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// TempDir makes a directory that is removed when the test ends.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sluice-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Certificate writes a self-signed certificate for loopback and the hosts, and returns its two files.
func Certificate(t T, hosts ...string) (certFile, keyFile string) {
	t.Helper()
	dir := TempDir(t)
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	cert, key, err := certs.SelfSigned(hosts...)
	Must(t, errors.Join(err, os.WriteFile(certFile, cert, 0o600), os.WriteFile(keyFile, key, 0o600)))
	return certFile, keyFile
}

// FreeAddress returns a loopback address that stays free for this test, even while its server is down.
// The port is below the kernel's own range, and other tests see it as taken by its UDP twin.
func FreeAddress(t T) string {
	t.Helper()
	var lc net.ListenConfig
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.N(20000))
		claim, err := lc.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if probe, err := lc.Listen(t.Context(), "tcp", address); err == nil {
			Must(t, probe.Close())
			return address
		}
	}
	t.Fatalf("found no free port")
	return ""
}

// Root is the module's directory.
var Root = sync.OnceValues(func() (string, error) {
	gomod, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(gomod))), err
})

// build compiles the programs, unless SLUICE_TEST_BIN names a directory that has them.
var build = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("SLUICE_TEST_BIN"); dir != "" {
		return dir, nil
	}
	root, err := Root()
	dir := filepath.Join(root, "bin", "test")
	if err := errors.Join(err, os.MkdirAll(dir, 0o750)); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", dir, "./cmd/...", "./test/demoapp")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return dir, nil
})

// Binary returns the path of sluice, sluiced, sluice-gateway or demoapp.
func Binary(t T, name string) string {
	t.Helper()
	dir, err := build()
	Must(t, err)
	return filepath.Join(dir, name)
}
