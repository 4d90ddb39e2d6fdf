package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// detectDrift runs CloudFormation's own detection, and gives its replies. Each nested stack needs one of its own.
func (j *job) detectDrift(ctx context.Context, c *comparison) (any, error) {
	if c.before == nil {
		c.place = placeOf(j.state.ID)
		for _, r := range j.state.held() {
			if !r.KeptOnDelete {
				change := driver.Change{Address: r.Address, Type: r.Type, Action: driver.Delete}
				c.drifted = append(c.drifted, difference{Change: change, before: &r})
			}
		}
		if j.state.Exists {
			j.warn("the stack %s has been deleted in AWS", j.state.Name)
		}
		return nil, nil
	}
	stacks := map[string]string{}
	c.before.stack.each("", func(prefix string, s *stack) { stacks[prefix] = s.id })
	resources := byAddress(c.before)
	var replies []types.StackResourceDrift
	for _, prefix := range sortedKeys(stacks) {
		drifts, err := j.driftsOf(ctx, stacks[prefix])
		if err != nil {
			return nil, fmt.Errorf("detecting drift: %w", err)
		}
		for _, drift := range drifts {
			if r := resources[prefix+aws.ToString(drift.LogicalResourceId)]; r != nil {
				c.addDrift(*r, drift)
			}
		}
		replies = append(replies, drifts...)
	}
	return replies, nil
}

func (j *job) driftsOf(ctx context.Context, stackID string) ([]types.StackResourceDrift, error) {
	status, err := j.runDetection(ctx, stackID)
	if err != nil {
		return nil, err
	}
	var drifts []types.StackResourceDrift
	input := &cfn.DescribeStackResourceDriftsInput{StackName: &stackID}
	for pages := cfn.NewDescribeStackResourceDriftsPaginator(j.api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("DescribeStackResourceDrifts", err)
		}
		drifts = append(drifts, page.StackResourceDrifts...)
	}
	if status.DetectionStatus == types.StackDriftDetectionStatusDetectionComplete {
		return drifts, nil
	}
	// The results for the other resources hold. But if those show nothing, "no drift" would claim too much.
	reason := "CloudFormation could not check every resource: " + aws.ToString(status.DetectionStatusReason)
	if status.StackDriftStatus != types.StackDriftStatusDrifted {
		return nil, errors.New(reason)
	}
	j.warn("%s", reason)
	return drifts, nil
}

func (c *client) runDetection(
	ctx context.Context, stackID string,
) (*cfn.DescribeStackDriftDetectionStatusOutput, error) {
	started, err := c.api.DetectStackDrift(ctx, &cfn.DetectStackDriftInput{StackName: &stackID})
	if err != nil {
		return nil, explain("DetectStackDrift", err)
	}
	input := &cfn.DescribeStackDriftDetectionStatusInput{StackDriftDetectionId: started.StackDriftDetectionId}
	for pause := c.newPause(); ; {
		status, err := c.api.DescribeStackDriftDetectionStatus(ctx, input)
		if err != nil {
			return nil, explain("DescribeStackDriftDetectionStatus", err)
		}
		if status.DetectionStatus != types.StackDriftDetectionStatusDetectionInProgress {
			return status, nil
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (c *comparison) addDrift(r resource, drift types.StackResourceDrift) {
	d := difference{Change: driver.Change{Address: r.Address, Type: r.Type}, before: &r}
	switch drift.StackResourceDriftStatus {
	case types.StackResourceDriftStatusDeleted:
		d.Action = driver.Delete
	case types.StackResourceDriftStatusModified:
		expected, actual := r, r
		expected.Properties = r.withDrifted(drift, drift.ExpectedProperties, func(p types.PropertyDifference) *string {
			return p.ExpectedValue
		})
		actual.Properties = r.withDrifted(drift, drift.ActualProperties, func(p types.PropertyDifference) *string {
			return p.ActualValue
		})
		d.Action, d.before, d.after = driver.Update, &expected, &actual
	default:
		return
	}
	c.drifted = append(c.drifted, d)
}

// withDrifted gives the properties with those that have drifted taken from one side of AWS's report: from the JSON of
// all its properties or, without that, from each difference.
func (r resource) withDrifted(
	drift types.StackResourceDrift, side *string, valueIn func(types.PropertyDifference) *string,
) properties {
	all := properties{}
	known, _ := withoutPending(map[string]any(r.Properties)).(map[string]any)
	maps.Copy(all, known)
	reported, errReported := jsonval.Decode([]byte(aws.ToString(side)))
	for _, differing := range drift.PropertyDifferences {
		path := strings.TrimPrefix(aws.ToString(differing.PropertyPath), "/")
		name, _, _ := strings.Cut(path, "/")
		value, _ := jsonval.Child(reported, name)
		// AWS reports in clear what a NoEcho parameter went into, and what has replaced that is a secret too.
		isSecret := seal.HasSecret(r.Properties[name])
		if errReported != nil {
			name, value = path, aws.ToString(valueIn(differing))
		}
		if isSecret && value != nil {
			value = seal.Hide(value)
		}
		all[name] = value
	}
	return all
}

// hasDrifted reports whether the last detection found drift in the stack, or in one that it nests.
func (s *session) hasDrifted(ctx context.Context, current *types.Stack) (bool, error) {
	stacks := []*types.Stack{current}
	for _, r := range s.state.held() {
		if isStack(r.Type) && r.ID != "" {
			nested, err := s.describe(ctx, r.ID)
			if err != nil {
				return false, err
			}
			stacks = append(stacks, nested)
		}
	}
	return slices.ContainsFunc(stacks, func(one *types.Stack) bool {
		return one != nil && one.DriftInformation != nil &&
			one.DriftInformation.StackDriftStatus == types.StackDriftStatusDrifted
	}), nil
}
