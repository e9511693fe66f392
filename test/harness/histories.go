package harness

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
)

// saveHistories keeps each closed workflow's history in dir, unless one with the same path is there.
// A path is the set of activities and signals, and the phase that the workflow ended in.
func (s *Stack) saveHistories(dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	c := s.Temporal()
	listed, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus != 'Running'"})
	for _, run := range listed.GetExecutions() {
		if run.GetStartTime().AsTime().Before(s.Upgraded) {
			continue
		}
		var recorded history.History
		var path []string
		for events := c.GetWorkflowHistory(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId(), false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return err
			}
			recorded.Events = append(recorded.Events, event)
			path = append(path, event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()+event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
		}
		phase := strings.Trim(string(run.GetSearchAttributes().GetIndexedFields()["SluicePhase"].GetData()), `"`)
		hash := sha256.Sum256(fmt.Append(nil, slices.Compact(slices.Sorted(slices.Values(path)))))
		file := filepath.Join(dir, fmt.Sprintf("%s-%s-%.3x.json.gz", run.GetType().GetName(), phase, hash))
		if _, err := os.Stat(file); err == nil {
			continue
		}
		encoded, encodeErr := temporalproto.CustomJSONMarshalOptions{}.Marshal(&recorded)
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(encoded) // a buffer takes it all
		err = errors.Join(err, encodeErr, packer.Close(), os.WriteFile(file, packed.Bytes(), 0o600))
	}
	return err
}
