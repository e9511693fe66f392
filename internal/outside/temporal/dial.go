// Package temporal starts and signals releases on a Temporal server, embedded or external.
package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"

	"sluice/internal/config"
)

// Client is the SDK's client, with Sluice's own calls added.
type Client struct {
	client.Client
	Namespace string
}

// External returns the options for the cluster that the settings name. With no address, ok is
// false and the embedded server should run.
func External(cfg config.Temporal) (options client.Options, ok bool, err error) {
	// The temporal command's default profile is a person's, and must not redirect the daemon.
	profileChosen := os.Getenv("TEMPORAL_CONFIG_FILE") != "" || os.Getenv("TEMPORAL_PROFILE") != ""
	options, err = envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{DisableFile: !profileChosen})
	if err != nil {
		return options, false, fmt.Errorf("the TEMPORAL_* settings: %w", err)
	}
	options.HostPort = cmp.Or(options.HostPort, cfg.Address)
	options.Namespace = cmp.Or(options.Namespace, cfg.Namespace)
	if options.Credentials == nil && !cfg.APIKey.IsZero() {
		options.Credentials = client.NewAPIKeyDynamicCredentials(func(context.Context) (string, error) { return cfg.APIKey.Read() })
	}
	return options, options.HostPort != "", nil
}

// Dial connects with the options from External or from the embedded server.
func Dial(ctx context.Context, options client.Options) (*Client, error) {
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	if options.Logger == nil {
		options.Logger = log.NewStructuredLogger(slog.New(warningsOnly{slog.Default().Handler()}))
	}
	sdk, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w. "+
			"Check temporal.address and TEMPORAL_ADDRESS; with neither, sluiced runs its own", options.HostPort, err)
	}
	return &Client{sdk, options.Namespace}, nil
}

// warningsOnly drops the SDK's account of every task, and of each activity that a workflow has cancelled.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && (errors.Is(err, context.Canceled) || temporal.IsCanceledError(err)) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
