package cloudformation

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver/cloudformation/cfntemplate"
)

// stack is an AWS stack with those that it nests: as it is, or as a plan would leave it.
type stack struct {
	id, name string
	template *cfntemplate.Template
	// parameters has the values that are known, and stored what Parameter Store gave for those that name an entry of
	// it.
	parameters, stored map[string]string
	// members and nested are by logical id.
	members map[string]member
	nested  map[string]*stack
	// outputs is nil in a plan.
	outputs map[string]string
}

// member is a resource as CloudFormation lists it. In a plan, one that is yet to be made has no id.
type member struct {
	resourceType, id string
	status           types.ResourceStatus
}

// noEcho is what AWS gives for the value of such a parameter.
const noEcho = "****"

func (s *stack) takeParameters(parameters []types.Parameter) {
	s.parameters, s.stored = map[string]string{}, map[string]string{}
	for _, parameter := range parameters {
		name := aws.ToString(parameter.ParameterKey)
		if value := aws.ToString(parameter.ParameterValue); value != noEcho {
			s.parameters[name] = value
		}
		if parameter.ResolvedValue != nil && *parameter.ResolvedValue != noEcho {
			s.stored[name] = *parameter.ResolvedValue
		}
	}
}

// survey reads a stack from AWS. It takes the template from there too, so that it is right after a rollback, for a
// stack that cmpd did not make, and for one with macros.
func (c *client) survey(ctx context.Context, described *types.Stack) (*stack, error) {
	s := &stack{
		id: aws.ToString(described.StackId), name: aws.ToString(described.StackName),
		members: map[string]member{}, nested: map[string]*stack{}, outputs: map[string]string{},
	}
	s.takeParameters(described.Parameters)
	for _, output := range described.Outputs {
		s.outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
	}
	listed, err := c.members(ctx, s.id)
	if err != nil {
		return nil, err
	}
	if s.template, err = c.template(ctx, s.id, ""); err != nil {
		return nil, err
	}
	for _, summary := range listed {
		logicalID := aws.ToString(summary.LogicalResourceId)
		m := member{
			aws.ToString(summary.ResourceType), aws.ToString(summary.PhysicalResourceId), summary.ResourceStatus,
		}
		if logicalID == "" || !m.exists() {
			continue
		}
		s.members[logicalID] = m
		if !isStack(m.resourceType) || m.id == "" {
			continue
		}
		if err := c.surveyNested(ctx, s, logicalID); err != nil {
			return nil, fmt.Errorf("reading the nested stack %s: %w", logicalID, err)
		}
	}
	return s, nil
}

func (c *client) surveyNested(ctx context.Context, parent *stack, logicalID string) error {
	described, err := c.describe(ctx, parent.members[logicalID].id)
	if err != nil || described == nil {
		return err
	}
	parent.nested[logicalID], err = c.survey(ctx, described)
	return err
}

func isStack(resourceType string) bool { return resourceType == cfntemplate.NestedStack }

func (m member) exists() bool {
	return m.status != types.ResourceStatusDeleteComplete &&
		(m.id != "" || m.status == types.ResourceStatusCreateComplete || m.status == types.ResourceStatusUpdateComplete)
}

func (m member) isUnfinished() bool {
	return m.status == types.ResourceStatusCreateInProgress || m.status == types.ResourceStatusCreateFailed
}

// each visits the stack and those that it nests. The prefix is that of their resources' addresses.
func (s *stack) each(prefix string, visit func(prefix string, s *stack)) {
	visit(prefix, s)
	for _, logicalID := range sortedKeys(s.nested) {
		s.nested[logicalID].each(prefix+logicalID+"/", visit)
	}
}
