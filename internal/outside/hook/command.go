package hook

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"sluice/internal/config"
)

func command(ctx context.Context, h config.Hook, s Subject) error {
	cmd := exec.CommandContext(ctx, h.Command[0], h.Command[1:]...)
	// The daemon's own variables hold its tokens.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "SLUICE_HOOK=" + string(s.Point), "SLUICE_RELEASE=" + s.Release,
		"SLUICE_SERVICE=" + s.Service, "SLUICE_BASELINE=" + s.Baseline, "SLUICE_CANARY=" + s.Canary,
		"SLUICE_CANARY_URL=" + s.URLs[0], "SLUICE_PREVIEW=" + s.Preview,
	}
	// A script's children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	output := &tail{}
	cmd.Stdout, cmd.Stderr = output, output
	err := cmd.Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); ran {
		return s.reject(exit.String(), *output)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-4*quotedBytes):]
	return len(p), nil
}
