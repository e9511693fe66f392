package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// concurrency is how many requests are open at once.
const concurrency = 64

// measurement is one run. CPU is in microseconds for each request, p99 in milliseconds, memory in MB.
type measurement struct{ requests, rate, cpu, p99, memory float64 }

func (l *lab) measure(ctx context.Context, p proxy, r row, duration time.Duration) (measurement, error) {
	running, err := l.startProxy(ctx, p, r)
	if err != nil {
		return measurement{}, err
	}
	defer running.stop()
	return l.load(ctx, running, p, r, duration)
}

func (l *lab) load(ctx context.Context, running *process, p proxy, r row, duration time.Duration) (m measurement, err error) {
	load := l.wrk
	if r.http2 {
		load = l.h2load
	}
	warmup := time.Second
	if r.services > 1 {
		warmup *= 2 // every service has connections to open
	}
	if _, err := load(ctx, r, warmup); err != nil {
		return m, err
	}
	before, err := running.cpu()
	if err != nil {
		return m, err
	}
	if m, err = load(ctx, r, duration); err != nil {
		return m, err
	}
	after, err := running.cpu()
	if err != nil {
		return m, err
	}
	m.cpu = float64((after - before).Microseconds()) / m.requests
	if m.memory, err = running.megabytes(); err == nil && p.name == sluice && !r.calm {
		err = l.checkGuard(ctx)
	}
	return m, err
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

func (l *lab) wrk(ctx context.Context, r row, duration time.Duration) (m measurement, err error) {
	if r.oneBusy {
		r.services = 1
	}
	if err := l.render("load.lua", r); err != nil {
		return m, err
	}
	out, err := l.command(ctx, l.supportCores, "wrk", "-t1", "-c", strconv.Itoa(concurrency), "-d", seconds(duration), "--timeout", "10s",
		"-s", "load.lua", fmt.Sprintf("http://127.0.0.1:%d", l.Port)).CombinedOutput()
	_, summary, _ := strings.Cut(string(out), "summary:")
	var failures int
	var refused float64
	_, unread := fmt.Sscan(summary, &m.requests, &m.rate, &m.p99, &failures, &refused)
	if r.path == missingPath {
		refused -= m.requests
	}
	if err != nil || unread != nil || failures > 0 || refused != 0 || m.requests == 0 {
		return m, fmt.Errorf("wrk did not run cleanly:\n%s", out)
	}
	return m, nil
}

var (
	h2Rate     = regexp.MustCompile(`finished in \S+ ([\d.]+) req/s`)
	h2Requests = regexp.MustCompile(`(?s)Application protocol: h2.* (\d+) succeeded, 0 failed, 0 errored`)
)

func (l *lab) h2load(ctx context.Context, r row, duration time.Duration) (m measurement, err error) {
	const connections = 8
	log := filepath.Join(l.Dir, "h2load.log")
	defer os.Remove(log)
	out, err := l.command(ctx, l.supportCores, "h2load", "-c", strconv.Itoa(connections), "-m", strconv.Itoa(concurrency/connections),
		"-D", seconds(duration), "--log-file", log, "--connect-to", fmt.Sprintf("127.0.0.1:%d", l.Port),
		"--tls13-ciphers", "TLS_AES_128_GCM_SHA256", "https://"+host(0)+r.path).CombinedOutput()
	if err != nil {
		return m, fmt.Errorf("h2load: %w\n%s", err, out)
	}
	if m.rate, err = number(h2Rate, out); err != nil {
		return m, err
	}
	if m.requests, err = number(h2Requests, out); err != nil {
		return m, err
	}
	lines, err := os.ReadFile(log)
	var latencies []float64
	for line := range strings.Lines(string(lines)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			microseconds, _ := strconv.ParseFloat(fields[2], 64)
			latencies = append(latencies, microseconds/1000)
		}
	}
	if len(latencies) == 0 {
		return m, errors.Join(err, errors.New("h2load logged no request"))
	}
	slices.Sort(latencies)
	m.p99 = latencies[len(latencies)*99/100]
	return m, nil
}

// idleMemory opens connections, makes one request on each, and weighs the proxy while they stay open.
func (l *lab) idleMemory(ctx context.Context, p proxy, connections int) (float64, error) {
	running, err := l.startProxy(ctx, p, smallGET)
	if err != nil {
		return 0, err
	}
	defer running.stop()
	reader := bufio.NewReader(nil)
	for i := range connections {
		conn, err := dial(ctx, l.Port)
		if err != nil {
			return 0, fmt.Errorf("connection %d: %w", i+1, err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		_, _ = fmt.Fprintf(conn, "GET /small HTTP/1.1\r\nHost: %s\r\n\r\n", host(0)) // a failure shows in the read
		reader.Reset(conn)
		resp, err := http.ReadResponse(reader, nil)
		if err != nil {
			return 0, fmt.Errorf("connection %d: %w", i+1, err)
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		if err := resp.Body.Close(); err != nil || resp.StatusCode != http.StatusOK || resp.Close {
			return 0, fmt.Errorf("connection %d was answered %s and not kept open", i+1, resp.Status)
		}
	}
	return running.megabytes()
}
