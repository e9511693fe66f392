package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/sys/unix"

	"sluice/test/certs"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "templates/*"))

// lab is a temporary directory, the upstreams, and the ports and cores that the programs use.
type lab struct {
	Dir              string
	Baseline, Canary int
	Port, Admin      int
	// Cookies holds the gateway's cookie for each browser. Every proxy is sent them.
	Cookies                 []string
	binary                  string
	proxyCore, supportCores string
	upstream                *process
}

func newLab(ctx context.Context, binary string, proxies []proxy) (*lab, error) {
	_ = os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	tools := []string{"taskset", "wrk", "h2load", "nginx"}
	for _, p := range proxies {
		if p.name != sluice {
			tools = append(tools, p.command[0])
		}
	}
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			return nil, fmt.Errorf("%s is missing: make bench-gateway installs it", tool)
		}
	}
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{Dir: dir, binary: binary, Cookies: slices.Repeat([]string{"sluice_s0=" + strings.Repeat("x", 32)}, browsers)}
	if err := l.prepare(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) prepare(ctx context.Context) (err error) {
	if l.binary == "" {
		l.binary = filepath.Join(l.Dir, "sluice-gateway")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", l.binary, "sluice/cmd/sluice-gateway").CombinedOutput(); err != nil {
			return fmt.Errorf("building the gateway: %w\n%s", err, out)
		}
	}
	err = errors.Join(l.chooseCores(), l.choosePorts(), l.writeCertificate(), l.write("large", bytes.Repeat([]byte("sluice. "), 1<<17)))
	if err = errors.Join(err, l.render("upstream.conf", smallGET)); err != nil {
		return err
	}
	l.upstream, err = l.start(ctx, l.supportCores, l.Canary, "nginx", "-p", l.Dir, "-e", "stderr", "-c", "upstream.conf")
	return err
}

func (l *lab) close() {
	if l.upstream != nil {
		l.upstream.stop()
	}
	_ = os.RemoveAll(l.Dir)
}

func (l *lab) chooseCores() error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	var cores []string
	for core := 0; len(cores) < min(allowed.Count(), 3); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	if len(cores) < 2 {
		return errors.New("two cores are needed: one for the proxy, one for the load and the upstreams")
	}
	l.proxyCore, l.supportCores = cores[0], cores[1]
	if len(cores) > 2 {
		l.supportCores += "," + cores[2]
	}
	return nil
}

func (l *lab) choosePorts() error {
	for _, port := range []*int{&l.Baseline, &l.Canary, &l.Port, &l.Admin} {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		defer listener.Close()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return nil
}

func (l *lab) write(name string, content []byte) error {
	return os.WriteFile(filepath.Join(l.Dir, name), content, 0o600)
}

// scene is what the templates see. The first host is in mid-release; the others have one instance.
type scene struct {
	*lab
	Hosts                  []string
	TLS                    bool
	Path                   string
	Post                   int
	Calm, Browsers, Replay bool
}

func host(i int) string { return fmt.Sprintf("s%d.bench.test", i) }

func (l *lab) render(name string, r row) error {
	s := scene{lab: l, TLS: r.http2, Path: r.path, Post: r.post, Calm: r.calm, Browsers: r.browsers, Replay: r.replay}
	for i := range r.services {
		s.Hosts = append(s.Hosts, host(i))
	}
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, name, s); err != nil {
		return err
	}
	return l.write(name, text.Bytes())
}

// writeCertificate puts a self-signed certificate and its key in one file.
func (l *lab) writeCertificate() error {
	cert, key, err := certs.SelfSigned(host(0))
	if err != nil {
		return err
	}
	return l.write("cert.pem", append(cert, key...))
}
