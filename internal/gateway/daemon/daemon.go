// Package daemon runs a gateway as a process: its listeners, certificates and signals.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cloudflare/tableflip"

	"sluice/internal/config"
	"sluice/internal/gateway"
	"sluice/internal/gateway/admin"
)

// handoverTimeout is how long a new binary has to start serving.
const handoverTimeout = 15 * time.Second

type daemon struct {
	load     func() (*config.Config, error)
	cfg      *config.Config
	upgrader *tableflip.Upgrader
	gateway  *gateway.Gateway
	certs    *certificates
	admin    *server
	traffic  []*server
	bound    map[string]int
}

// Run serves until SIGINT or SIGTERM. SIGHUP calls load again, and SIGUSR2 hands the listeners
// over to a new process of whatever binary is now at this one's path.
func Run(load func() (*config.Config, error)) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR2)
	// A closed pipe on standard output must not end the process.
	signal.Ignore(syscall.SIGPIPE)

	d := &daemon{load: load, bound: map[string]int{}}
	failed, err := d.start()
	if err != nil {
		return err
	}
	for {
		select {
		case err := <-failed:
			return errors.Join(err, d.gateway.Close())
		case received := <-signals:
			switch received {
			case syscall.SIGHUP:
				report("reload", d.reload())
			case syscall.SIGUSR2:
				err := d.upgrade()
				if report("upgrade", err); err == nil {
					return d.stop(d.cfg.Gateway.Limits.UpgradeTimeout.Std(), upgradeGrace)
				}
			default:
				_ = os.Remove(d.pidFile())
				return d.stop(d.cfg.Gateway.Limits.ShutdownTimeout.Std(), 0)
			}
		}
	}
}

func report(what string, err error) {
	if err != nil {
		slog.Error(what+" failed, and the gateway serves on as before", "error", err)
	} else {
		slog.Info(what + " done")
	}
}

func (d *daemon) pidFile() string { return filepath.Join(d.cfg.DataDir, "gateway.pid") }

// start binds every port before it touches the data directory, so that a busy one changes nothing.
func (d *daemon) start() (failed <-chan error, err error) {
	if d.cfg, err = d.load(); err != nil {
		return nil, err
	}
	if d.certs, err = newCertificates(d.cfg, func(host string) bool { return d.gateway.Names(host) }); err != nil {
		return nil, err
	}
	if d.upgrader, err = tableflip.New(tableflip.Options{PIDFile: d.pidFile(), UpgradeTimeout: handoverTimeout}); err != nil {
		return nil, err
	}
	if err := d.listen(); err != nil {
		return nil, err
	}
	if d.gateway, err = gateway.Open(d.cfg); err != nil {
		return nil, err
	}

	if d.upgrader.HasParent() {
		d.gateway.Overlap(func() { _ = d.upgrader.WaitForParent(context.Background()) })
	}
	ended := make(chan error, len(d.traffic)+1)
	go d.admin.serve(admin.Handler(d.gateway), ended)
	for _, s := range d.traffic {
		go s.serve(d.trafficHandler(s.name), ended)
	}
	if err := d.upgrader.Ready(); err != nil {
		// The pid file is a convenience, and a full disk must not keep the gateway down.
		if d.upgrader.HasParent() {
			return nil, errors.Join(err, d.gateway.Close())
		}
		slog.Warn("serving without a pid file", "error", err)
	}
	return ended, nil
}

func (d *daemon) reload() error {
	next, err := d.load()
	if err != nil {
		return err
	}
	was, now := d.cfg.Gateway, next.Gateway
	if !maps.Equal(was.AllListeners(), now.AllListeners()) || was.AdminListen != now.AdminListen || was.AdminTLS != now.AdminTLS ||
		was.Limits != now.Limits || was.ACME != now.ACME || d.cfg.DataDir != next.DataDir {
		return errors.New("a reload cannot change listeners, limits, acme or data_dir: send SIGUSR2 or restart")
	}
	pairs, err := loadPairs(now.Certificates)
	if err != nil {
		return err
	}
	if err := d.gateway.Reload(next); err != nil {
		return err
	}
	d.certs.pairs.Store(&pairs)
	d.cfg = next
	return nil
}

// upgrade keeps serving traffic throughout. Only changes wait, while the new process takes the data directory.
func (d *daemon) upgrade() error {
	if os.Getpid() == 1 {
		return errors.New("a container ends with its first process: replace the container instead")
	}
	err := d.gateway.Unlock()
	if err == nil {
		err = d.upgrader.Upgrade()
	}
	if err != nil {
		return errors.Join(err, d.gateway.Relock())
	}
	return nil
}

// stop lets open requests finish, for up to timeout or until another SIGINT or SIGTERM.
func (d *daemon) stop(timeout, grace time.Duration) error {
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, timeout)
	defer cancel()
	// The sockets close with their last descriptor, and the upgrader holds one for each.
	d.upgrader.Stop()
	for _, s := range d.traffic {
		s.retire()
	}
	d.admin.retire()
	d.admin.interrupt()
	d.admin.finish(ctx, 0)
	idleUntil := time.Now().Add(grace)
	for _, s := range d.traffic {
		s.finish(ctx, time.Until(idleUntil))
	}
	if err := d.gateway.Close(); err != nil {
		return fmt.Errorf("closing the gateway's state: %w", err)
	}
	return nil
}
