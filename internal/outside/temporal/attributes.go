package temporal

import (
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"
)

// The search attributes of a release's workflow.
var (
	ServiceKey = temporal.NewSearchAttributeKeyKeyword("SluiceService")
	VersionKey = temporal.NewSearchAttributeKeyKeyword("SluiceVersion")
	PhaseKey   = temporal.NewSearchAttributeKeyKeyword("SluicePhase")
)

// SearchAttributes lists the attributes as a server registers them.
func SearchAttributes() map[string]enums.IndexedValueType {
	attributes := map[string]enums.IndexedValueType{}
	for _, key := range []temporal.SearchAttributeKeyKeyword{ServiceKey, VersionKey, PhaseKey} {
		attributes[key.GetName()] = key.GetValueType()
	}
	return attributes
}

// RegisterSearchAttributes adds the attributes that the namespace lacks. A workflow that sets an
// unknown one is stuck, so this must succeed before the worker starts.
func (c *Client) RegisterSearchAttributes(ctx context.Context) error {
	// A query needs only read access, where hosted clusters close the operator service altogether.
	missing := SearchAttributes()
	for name := range missing {
		probe := &workflowservice.CountWorkflowExecutionsRequest{Namespace: c.Namespace, Query: name + " = 'none'"}
		if _, err := c.CountWorkflow(ctx, probe); err == nil {
			delete(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	request := &operatorservice.AddSearchAttributesRequest{Namespace: c.Namespace, SearchAttributes: missing}
	if _, err := c.OperatorService().AddSearchAttributes(ctx, request); err != nil {
		return fmt.Errorf("cannot add search attributes to Temporal namespace %q: %w. "+
			"Create the namespace, with the Keyword attributes SluiceService, SluiceVersion and SluicePhase", c.Namespace, err)
	}
	return nil
}
