package embedded

import (
	"context"
	"encoding/json"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/server/common/authorization"
	"google.golang.org/grpc"

	"sluice/internal/release"
)

// stampActor writes the token's name into a start or a signal, as the HTTP API does, so that the
// ledger says who acted whichever way they came in.
func stampActor(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	claims, _ := ctx.Value(authorization.MappedClaims).(*authorization.Claims)
	if p, ok := principalOf(claims); ok {
		switch request := request.(type) {
		case *workflowservice.StartWorkflowExecutionRequest:
			request.Input = withActor(request.GetInput(), p.Name)
		case *workflowservice.SignalWorkflowExecutionRequest:
			request.Input = withActor(request.GetInput(), p.Name)
		}
	}
	return next(ctx, request)
}

// withActor leaves an input that makes no sense as it is, for the workflow to report.
func withActor(input *common.Payloads, token string) *common.Payloads {
	given := json.RawMessage("null")
	if payloads := input.GetPayloads(); len(payloads) > 0 && len(payloads[0].GetData()) > 0 {
		given = payloads[0].GetData()
	}
	var fields map[string]json.RawMessage
	switch {
	case json.Unmarshal(given, &fields) == nil:
	case json.Unmarshal(given, new(string)) == nil: // the workflow takes a bare reason, or a bare percent
		fields = map[string]json.RawMessage{"reason": given}
	case json.Unmarshal(given, new(float64)) == nil:
		fields = map[string]json.RawMessage{"percent": given}
	default:
		return input
	}
	var claimed release.Command
	_ = json.Unmarshal(given, &claimed) // only the actor is wanted, if there is one
	stamped := map[string]json.RawMessage{}
	for name, value := range fields {
		if !strings.EqualFold(name, "actor") { // decoding ignores case
			stamped[name] = value
		}
	}
	stamped["actor"], _ = json.Marshal(release.Actor(token, claimed.Actor)) // a string always encodes
	output, err := converter.GetDefaultDataConverter().ToPayloads(stamped)
	if err != nil {
		return input
	}
	return output
}
