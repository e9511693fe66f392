package embedded

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/primitives"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"sluice/internal/config"
	"sluice/internal/outside/temporal"
	"sluice/internal/release"
	"sluice/internal/server/api"
)

func connect(t *testing.T, address string, transport credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func errorOf[Reply any](_ Reply, err error) error { return err }

func TestEachTokenCanDoOnlyWhatItsScopeSays(t *testing.T) {
	t.Parallel()
	s := run(t, options(t, t.TempDir()))
	frontend := workflowservice.NewWorkflowServiceClient(connect(t, s.Address(), insecure.NewCredentials()))
	const ns = client.DefaultNamespace
	execution, queue := &common.WorkflowExecution{WorkflowId: "none"}, &taskqueue.TaskQueue{Name: release.TaskQueue}
	start := func(ctx context.Context, workflow string) error {
		return errorOf(frontend.StartWorkflowExecution(ctx, &workflowservice.StartWorkflowExecutionRequest{
			Namespace: ns, WorkflowId: rand.Text(), WorkflowType: &common.WorkflowType{Name: workflow}, TaskQueue: queue,
		}))
	}
	readers := []string{"list", "history"}
	for token, allowed := range map[string][]string{
		"": nil, "wrong": nil, "alerts": nil, "limited": nil, "reader": readers, "pipeline": readers,
		"operator": {"list", "history", "start", "signal", "cancel", "terminate"},
	} {
		ctx := t.Context()
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		}
		var passed []string
		for call, err := range map[string]error{
			"list":        errorOf(frontend.ListWorkflowExecutions(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: ns})),
			"history":     errorOf(frontend.GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: ns, Execution: execution})),
			"start":       start(ctx, release.WorkflowName),
			"start other": start(ctx, "bake"),
			"signal":      errorOf(frontend.SignalWorkflowExecution(ctx, &workflowservice.SignalWorkflowExecutionRequest{Namespace: ns, WorkflowExecution: execution, SignalName: "promote"})),
			"cancel":      errorOf(frontend.RequestCancelWorkflowExecution(ctx, &workflowservice.RequestCancelWorkflowExecutionRequest{Namespace: ns, WorkflowExecution: execution})),
			"terminate":   errorOf(frontend.TerminateWorkflowExecution(ctx, &workflowservice.TerminateWorkflowExecutionRequest{Namespace: ns, WorkflowExecution: execution})),
			"poll":        errorOf(frontend.PollActivityTaskQueue(ctx, &workflowservice.PollActivityTaskQueueRequest{Namespace: ns, TaskQueue: queue})),
			"complete":    errorOf(frontend.RespondActivityTaskCompletedById(ctx, &workflowservice.RespondActivityTaskCompletedByIdRequest{Namespace: ns, WorkflowId: "none", ActivityId: "1"})),
			"schedule":    errorOf(frontend.DeleteSchedule(ctx, &workflowservice.DeleteScheduleRequest{Namespace: ns, ScheduleId: "none"})),
		} {
			if status.Code(err) != codes.PermissionDenied {
				passed = append(passed, call)
			}
		}
		assert.ElementsMatch(t, allowed, passed, "token %q", token)
	}
}

func TestInternalPortsAnswerOnlyThisServer(t *testing.T) {
	t.Parallel()
	s := run(t, options(t, t.TempDir()))
	other, err := newCertificates(config.ServerTLS{})
	require.NoError(t, err)
	showing := func(certificates []tls.Certificate) credentials.TransportCredentials {
		cfg := s.certs.internal.Clone()
		cfg.Certificates = certificates
		return credentials.NewTLS(cfg)
	}
	for service, address := range s.addresses {
		if service == primitives.FrontendService {
			continue
		}
		assert.True(t, address.IP.IsLoopback())
		check := func(transport credentials.TransportCredentials) codes.Code {
			health := grpc_health_v1.NewHealthClient(connect(t, address.String(), transport))
			return status.Code(errorOf(health.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})))
		}
		assert.Equal(t, codes.Unavailable, check(insecure.NewCredentials()), service)
		assert.Equal(t, codes.Unavailable, check(showing(nil)), service)
		assert.Equal(t, codes.Unavailable, check(showing(other.internal.Certificates)), service)
		assert.NotEqual(t, codes.Unavailable, check(showing(s.certs.internal.Certificates)), service)
	}
}

func TestTheTokenNamesTheActor(t *testing.T) {
	s := run(t, options(t, t.TempDir()))
	t.Setenv("TEMPORAL_API_KEY", "operator")
	t.Setenv("TEMPORAL_TLS", "false")
	external, ok, err := temporal.External(config.Temporal{Address: s.Address()})
	require.NoError(t, err)
	require.True(t, ok)
	ctx := t.Context()
	c, err := temporal.Dial(ctx, external)
	require.NoError(t, err)
	defer c.Close()

	req := release.Request{Service: "checkout", Image: "shop/checkout:2", Actor: "admin"}
	runID, _, err := c.Start(ctx, req)
	require.NoError(t, err)
	require.NoError(t, c.SignalWorkflow(ctx, req.WorkflowID(), runID, "abort", nil))
	var actors []string
	require.NoError(t, c.GetWorkflow(ctx, req.WorkflowID(), runID).Get(ctx, &actors))
	assert.Equal(t, []string{"operator for admin", "operator"}, actors)
}

func TestEveryFormOfInputGetsTheActor(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		``: `{"actor":"ops"}`, `null`: `{"actor":"ops"}`, `[1]`: `[1]`,
		`"why"`: `{"actor":"ops","reason":"why"}`, `25`: `{"actor":"ops","percent":25}`,
		`{"ACTOR":"admin","noBlock":true}`: `{"actor":"ops for admin","noBlock":true}`,
	} {
		stamped := withActor(&common.Payloads{Payloads: []*common.Payload{{Data: []byte(given)}}}, "ops")
		assert.JSONEq(t, want, string(stamped.GetPayloads()[0].GetData()))
	}
}

func TestTheUIHasTheRightsOfItsVisitor(t *testing.T) {
	t.Parallel()
	options := options(t, t.TempDir())
	s := run(t, options)
	visit := func(token, method, path string) *httptest.ResponseRecorder {
		principal, err := options.Tokens.Authenticate("Bearer " + token)
		require.NoError(t, err)
		reply := httptest.NewRecorder()
		s.ServeUI(reply, httptest.NewRequestWithContext(t.Context(), method, api.TemporalUIPath+path, nil), principal)
		return reply
	}
	index := visit("reader", http.MethodGet, "/namespaces/default/workflows")
	assert.Contains(t, index.Body.String(), `base: "`+api.TemporalUIPath+`"`)
	assert.Contains(t, index.Header().Get("Content-Security-Policy"), "script-src 'self' 'sha256-")

	const workflows = "/api/v1/namespaces/default/workflows"
	assert.Equal(t, http.StatusOK, visit("reader", http.MethodGet, workflows).Code)
	assert.Equal(t, http.StatusForbidden, visit("limited", http.MethodGet, workflows).Code)
	assert.Equal(t, http.StatusForbidden, visit("pipeline", http.MethodPost, workflows+"/none/signal/promote").Code)
	assert.Equal(t, http.StatusNotFound, visit("operator", http.MethodPost, workflows+"/none/signal/promote").Code)
}
