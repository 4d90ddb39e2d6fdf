package cloudformation

import (
	"context"
	"fmt"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
)

// compareWith fills a comparison with what the job would make of the stack. The change set may be nil.
func (j *job) compareWith(ctx context.Context, c *comparison, set *changeSet) error {
	var current *stack
	if c.before != nil && !c.startsOver {
		current = c.before.stack
	}
	planned, err := j.foresee(ctx, "", current, j.packed, set)
	if err != nil {
		return err
	}
	maps.Copy(planned.parameters, j.parameters)
	c.after = newResolver(j.surroundings(ctx, planned.id, j.state.Resources, false), planned, "", nil)
	c.place = c.after.place
	j.request.Redactor.Add(c.after.secrets())
	c.planChange(set)
	return nil
}

// foresee gives a stack as a change would leave it, from what there is of three: the stack as it is, its template among
// the local files, and its change set.
func (j *job) foresee(
	ctx context.Context, prefix string, current *stack, local *cfntemplate.Package, set *changeSet,
) (*stack, error) {
	planned := &stack{parameters: map[string]string{}, members: map[string]member{}, nested: map[string]*stack{}}
	if current != nil {
		planned.id, planned.name, planned.template = current.id, current.name, current.template
		planned.stored = current.stored
	} else {
		current = &stack{}
	}
	if local != nil {
		planned.template = local.Template
	}
	if set != nil {
		planned.id, planned.name = set.stackID(), aws.ToString(set.reply.StackName)
		planned.takeParameters(set.reply.Parameters)
		if prefix != "" {
			clear(planned.parameters) // AWS has placeholders there for what the parent has yet to make
		}
	}
	if set != nil && (local == nil || local.HasMacros) {
		var err error
		if planned.template, err = j.template(ctx, planned.id, set.id()); err != nil {
			return nil, fmt.Errorf("reading the change set's template: %w", err)
		}
	}
	listed := set.changes()
	for logicalID, written := range planned.template.Resources {
		planned.members[logicalID] = member{resourceType: written.Type, id: current.members[logicalID].id}
	}
	for logicalID, change := range listed {
		if action := actionOf(change); action == driver.Create || action == driver.Replace {
			planned.members[logicalID] = member{resourceType: aws.ToString(change.ResourceType)}
		} else if change.Action == types.ChangeActionRemove {
			delete(planned.members, logicalID)
		}
	}
	for logicalID, m := range planned.members {
		if !isStack(m.resourceType) {
			continue
		}
		var nestedLocal *cfntemplate.Package
		var nestedSet *changeSet
		if local != nil {
			nestedLocal = local.Nested[logicalID]
		}
		if set != nil {
			nestedSet = set.nested[logicalID]
		}
		if nestedLocal == nil && nestedSet == nil {
			if listed[logicalID] != nil {
				j.warn("AWS made no change set for the nested stack %s%s, so the plan may lack its changes", prefix,
					logicalID)
			}
			if current.nested[logicalID] == nil {
				continue
			}
		}
		nested, err := j.foresee(ctx, prefix+logicalID+"/", current.nested[logicalID], nestedLocal, nestedSet)
		if err != nil {
			return nil, err
		}
		planned.nested[logicalID] = nested
	}
	return planned, nil
}

// actionOf takes a replacement that depends on what is not known yet as one, so that the gate sees the worst.
func actionOf(change *types.ResourceChange) driver.Action {
	switch {
	case change.Action == types.ChangeActionAdd:
		return driver.Create
	case change.Action == types.ChangeActionImport:
		return driver.Import
	case change.Action == types.ChangeActionRemove && change.PolicyAction == types.PolicyActionRetain:
		return driver.Forget
	case change.Action == types.ChangeActionRemove:
		return driver.Delete
	case change.Replacement == types.ReplacementTrue || change.Replacement == types.ReplacementConditional:
		return driver.Replace
	}
	return driver.Update
}

// dropUnmet takes out of a planned stack the resources whose condition keeps them from being made. Where cmpd can't
// decide a condition, a resource stays if it exists or AWS has listed it.
func (r *resolver) dropUnmet(isListed func(address string) bool) {
	for logicalID, written := range r.stack.template.Resources {
		if written.Condition == "" || isListed(r.prefix+logicalID) {
			continue
		}
		holds, known := r.scope.Condition(written.Condition)
		if !holds && (known || r.stack.members[logicalID].id == "") {
			delete(r.stack.members, logicalID)
			delete(r.stack.nested, logicalID)
		}
	}
	for _, logicalID := range sortedKeys(r.stack.nested) {
		r.child(logicalID).dropUnmet(isListed)
	}
}
