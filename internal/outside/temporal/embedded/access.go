package embedded

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common/api"
	"go.temporal.io/server/common/authorization"
	"google.golang.org/grpc/health/grpc_health_v1"

	"sluice/internal/auth"
	"sluice/internal/release"
)

// access applies Sluice's tokens to the frontend, as Temporal's claim mapper and authorizer.
type access struct {
	tokens *auth.Store
	// uiKey lets the UI speak for a signed-in browser, whose token sluiced knows only by its hash.
	uiKey string
}

func newAccess(tokens *auth.Store) *access { return &access{tokens, rand.Text()} }

func (a *access) delegate(p auth.Principal) string {
	return fmt.Sprintf("Bearer %s.%x", a.uiKey, p.Digest)
}

// GetClaims leaves the refusal of a bad token to Authorize, which can give a reason.
func (a *access) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	if p, err := a.tokens.Authenticate(info.AuthToken); err == nil {
		return &authorization.Claims{Subject: p.Name, Extensions: p}, nil
	}
	for _, p := range a.tokens.Principals() {
		if subtle.ConstantTimeCompare([]byte(info.AuthToken), []byte(a.delegate(p))) == 1 {
			return &authorization.Claims{Subject: p.Name, Extensions: p}, nil
		}
	}
	return &authorization.Claims{}, nil
}

func (a *access) Authorize(_ context.Context, claims *authorization.Claims, call *authorization.CallTarget) (authorization.Result, error) {
	result := authorization.Result{Decision: authorization.DecisionAllow}
	if refusal := permit(claims, call); refusal != nil {
		result = authorization.Result{Decision: authorization.DecisionDeny, Reason: refusal.Error()}
	}
	return result, nil
}

func principalOf(claims *authorization.Claims) (p auth.Principal, ok bool) {
	if claims != nil {
		p, ok = claims.Extensions.(auth.Principal)
	}
	return p, ok
}

// operatorCalls are the writes that a token can make. Polling for tasks and completing them is not
// among them: whoever can do that decides what a workflow does.
var operatorCalls = []string{
	workflowservice.WorkflowService_StartWorkflowExecution_FullMethodName,
	workflowservice.WorkflowService_SignalWorkflowExecution_FullMethodName,
	workflowservice.WorkflowService_RequestCancelWorkflowExecution_FullMethodName,
	workflowservice.WorkflowService_TerminateWorkflowExecution_FullMethodName,
	workflowservice.WorkflowService_ResetWorkflowExecution_FullMethodName,
}

func permit(claims *authorization.Claims, call *authorization.CallTarget) error {
	// Only the internal frontend, behind mutual TLS, hands out this role.
	if claims != nil && claims.System == authorization.RoleAdmin || call.APIName == grpc_health_v1.Health_Check_FullMethodName {
		return nil
	}
	p, ok := principalOf(claims)
	start, starts := call.Request.(*workflowservice.StartWorkflowExecutionRequest)
	switch {
	case !ok:
		return errors.New("pass a Sluice token as the API key")
	case len(p.Services) > 0:
		return fmt.Errorf("token %q is limited to services, which Temporal cannot tell apart: use the sluice command", p.Name)
	case api.GetMethodMetadata(call.APIName).Access == api.AccessReadOnly:
		return p.Allow(auth.Read, "")
	case !slices.Contains(operatorCalls, call.APIName):
		return fmt.Errorf("%s is reserved for sluiced itself", api.MethodName(call.APIName))
	case starts && (start.GetWorkflowType().GetName() != release.WorkflowName || start.GetTaskQueue().GetName() != release.TaskQueue):
		return fmt.Errorf("only workflow type %s on task queue %s can be started", release.WorkflowName, release.TaskQueue)
	default:
		return p.Allow(auth.Operate, "")
	}
}
