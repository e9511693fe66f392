package workflows

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
)

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

// A history that no longer replays is a running release that an upgrade would strand. Guard the change with
// workflow.GetVersion, or have a ledger migration mark the open releases for hand-over and record the histories anew.
func TestRecordedHistoriesReplay(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			packed, err := os.Open(file)
			require.NoError(t, err)
			defer packed.Close()
			unpacked, err := gzip.NewReader(packed)
			require.NoError(t, err)
			history, err := client.HistoryFromJSON(unpacked, client.HistoryJSONOptions{})
			require.NoError(t, err)

			replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
			require.NoError(t, err)
			replayer.RegisterWorkflow(Release)
			replayer.RegisterWorkflow(Reconcile)
			replayer.RegisterWorkflow(Recover)
			replayer.RegisterWorkflow(Resume)
			require.NoError(t, replayer.ReplayWorkflowHistory(quiet, history))
		})
	}
}
