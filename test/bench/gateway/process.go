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
	"time"

	"github.com/prometheus/procfs"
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
	stat, err := p.stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

// megabytes is the resident memory of the process.
func (p *process) megabytes() (float64, error) {
	stat, err := p.stat()
	return float64(stat.ResidentMemory()) / 1e6, err
}

func (p *process) stat() (procfs.ProcStat, error) {
	running, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return running.Stat()
}

func number(pattern *regexp.Regexp, text []byte) (float64, error) {
	match := pattern.FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("found no %s in:\n%s", pattern, text)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
