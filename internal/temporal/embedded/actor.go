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

// withActor leaves an input that is not a JSON object as it is, for the workflow to report.
func withActor(input *common.Payloads, token string) *common.Payloads {
	data := converter.GetDefaultDataConverter()
	var fields map[string]json.RawMessage
	var claimed release.Command
	if payloads := input.GetPayloads(); len(payloads) > 0 && len(payloads[0].GetData()) > 0 {
		if data.FromPayloads(input, &fields) != nil {
			return input
		}
		_ = data.FromPayloads(input, &claimed) // a field of the wrong type is the workflow's to report
	}
	stamped := map[string]json.RawMessage{}
	for name, value := range fields {
		if !strings.EqualFold(name, "actor") { // decoding ignores case
			stamped[name] = value
		}
	}
	stamped["actor"], _ = json.Marshal(release.Actor(token, claimed.Actor)) // a string always encodes
	output, err := data.ToPayloads(stamped)
	if err != nil {
		return input
	}
	return output
}
