package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const token = "bench"

// process is a server that runs as one process.
type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
}

func (l *lab) command(ctx context.Context, cores string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", cores}, args...)...)
	cmd.Dir = l.Dir
	cmd.Env = append(os.Environ(), "SLUICE_GATEWAY_TOKEN="+token, "XDG_DATA_HOME="+l.Dir, "XDG_CONFIG_HOME="+l.Dir)
	return cmd
}

// start returns once the server accepts connections on the port.
func (l *lab) start(ctx context.Context, cores string, port int, args ...string) (*process, error) {
	p := &process{cmd: l.command(ctx, cores, args...)}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	err := eventually(ctx, func() error {
		conn, err := dial(ctx, port)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("%s did not start: %w\n%.2000s", args[0], err, p.output.String())
	}
	return p, nil
}

func dial(ctx context.Context, port int) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
}

func eventually(ctx context.Context, try func() error) (err error) {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err = try(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// cpu is the user and system time that the process has used.
func (p *process) cpu() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var user, system int64 // in hundredths of a second
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')'):]))
	_, err = fmt.Sscan(fields[12]+" "+fields[13], &user, &system)
	return time.Duration(user+system) * 10 * time.Millisecond, err
}

var residentPattern = regexp.MustCompile(`VmRSS:\s*(\d+) kB`)

// megabytes is the resident memory of the process.
func (p *process) megabytes() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	kilobytes, err := number(residentPattern, status)
	return kilobytes * 1024 / 1e6, err
}

func number(pattern *regexp.Regexp, text []byte) (float64, error) {
	match := pattern.FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("found no %s in:\n%s", pattern, text)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
