package cloudformation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// changeSet is what AWS would do to one stack.
type changeSet struct {
	// reply is that of DescribeChangeSet, with the changes of all its pages.
	reply *cfn.DescribeChangeSetOutput
	// nested holds the change sets of nested stacks, by logical id.
	nested map[string]*changeSet
}

func (c *changeSet) id() string      { return aws.ToString(c.reply.ChangeSetId) }
func (c *changeSet) stackID() string { return aws.ToString(c.reply.StackId) }

// changes gives those of the stack's own resources, by logical id. The change set may be nil.
func (c *changeSet) changes() map[string]*types.ResourceChange {
	all := map[string]*types.ResourceChange{}
	if c == nil {
		return all
	}
	for _, change := range c.reply.Changes {
		if change.ResourceChange != nil && change.ResourceChange.Action != types.ChangeActionSyncWithActual {
			all[aws.ToString(change.ResourceChange.LogicalResourceId)] = change.ResourceChange
		}
	}
	return all
}

// each visits the change set, if it is not nil, and those that it nests. The prefix is that of their addresses.
func (c *changeSet) each(prefix string, visit func(prefix string, c *changeSet)) {
	if c == nil {
		return
	}
	visit(prefix, c)
	for _, logicalID := range sortedKeys(c.nested) {
		c.nested[logicalID].each(prefix+logicalID+"/", visit)
	}
}

// isEmpty reports whether AWS found nothing to change, for which it fails a change set.
func (c *changeSet) isEmpty() bool {
	return c.reply.Status == types.ChangeSetStatusFailed && saysNoChange(aws.ToString(c.reply.StatusReason))
}

// makeChangeSet waits until AWS has worked one out. One that is empty has been deleted again.
func (j *job) makeChangeSet(
	ctx context.Context, stackName string, kind types.ChangeSetType, mode types.DeploymentMode,
) (*changeSet, error) {
	given, err := j.submit(ctx)
	if err != nil {
		return nil, err
	}
	name := "cmpd-" + rand.Text()
	created, err := j.api.CreateChangeSet(ctx, &cfn.CreateChangeSetInput{
		StackName: &stackName, ChangeSetName: &name, ClientToken: &name, ChangeSetType: kind, DeploymentMode: mode,
		Description: aws.String(ownDescription + j.request.OrderID), IncludeNestedStacks: aws.Bool(true),
		TemplateBody: given.body, TemplateURL: given.url, Parameters: given.parameters, Capabilities: capabilities,
	})
	if err = explain("CreateChangeSet", err); saysNoChange(asCallError(err).message) {
		return &changeSet{reply: &cfn.DescribeChangeSetOutput{
			StackName: &stackName, Status: types.ChangeSetStatusFailed,
			StatusReason: aws.String(asCallError(err).message),
		}}, nil
	} else if err != nil {
		return nil, err
	}
	made, err := j.awaitChangeSet(ctx, aws.ToString(created.Id))
	if err == nil && made.reply.Status != types.ChangeSetStatusCreateComplete && !made.isEmpty() {
		err = errors.New("CloudFormation could not make a change set: " + aws.ToString(made.reply.StatusReason))
	}
	if err != nil || made.isEmpty() {
		j.tidyUp(ctx, aws.ToString(created.Id), aws.ToString(created.StackId))
	}
	return made, err
}

// makeUpdate makes the change set of an update. An ordinary one compares only the templates, so for a stack that has
// drifted it asks for one that also puts the resources right, as an update does with every engine.
func (j *job) makeUpdate(ctx context.Context, stackName string, drifted bool) (*changeSet, error) {
	if drifted {
		j.log("The stack has drifted, so the change set reverts that too.")
		set, err := j.makeChangeSet(ctx, stackName, types.ChangeSetTypeUpdate, types.DeploymentModeRevertDrift)
		if err == nil || ctx.Err() != nil || isPassing(err) {
			return set, err
		}
		j.warn("the drift stays, since AWS can't revert it: %s", err)
	}
	return j.makeChangeSet(ctx, stackName, types.ChangeSetTypeUpdate, "")
}

// tidyUp removes a change set that nothing will come of, also after a cancel.
func (s *session) tidyUp(ctx context.Context, changeSetID, stackID string) {
	if err := s.removeChangeSet(context.WithoutCancel(ctx), changeSetID, stackID); err != nil {
		s.warn("the change set %s could not be removed: %s", changeSetID, err)
	}
}

func (c *client) awaitChangeSet(ctx context.Context, id string) (*changeSet, error) {
	for pause := c.newPause(); ; {
		reply, err := c.describeChangeSet(ctx, id)
		if err != nil {
			return nil, err
		}
		if reply.Status != types.ChangeSetStatusCreatePending && reply.Status != types.ChangeSetStatusCreateInProgress {
			return c.withNested(ctx, reply)
		}
		if err := pause.wait(ctx); err != nil {
			return nil, err
		}
	}
}

func (c *client) withNested(ctx context.Context, reply *cfn.DescribeChangeSetOutput) (*changeSet, error) {
	set := &changeSet{reply: reply, nested: map[string]*changeSet{}}
	for logicalID, change := range set.changes() {
		if change.ChangeSetId == nil {
			continue
		}
		nested, err := c.awaitChangeSet(ctx, *change.ChangeSetId)
		if err != nil {
			return nil, fmt.Errorf("reading the change set of the nested stack %s: %w", logicalID, err)
		}
		if nested.reply.Status == types.ChangeSetStatusCreateComplete {
			set.nested[logicalID] = nested
		}
	}
	return set, nil
}

func (c *client) describeChangeSet(ctx context.Context, id string) (*cfn.DescribeChangeSetOutput, error) {
	var whole *cfn.DescribeChangeSetOutput
	input := &cfn.DescribeChangeSetInput{ChangeSetName: &id}
	for {
		page, err := c.api.DescribeChangeSet(ctx, input)
		if err != nil {
			return nil, explain("DescribeChangeSet", err)
		}
		if whole != nil {
			page.Changes = append(whole.Changes, page.Changes...)
		}
		if whole, input.NextToken = page, page.NextToken; aws.ToString(page.NextToken) == "" {
			return whole, nil
		}
	}
}

// removeChangeSet also removes the stack that AWS made to hold it, unless another change set waits there.
func (c *client) removeChangeSet(ctx context.Context, id, stackID string) error {
	_, err := c.api.DeleteChangeSet(ctx, &cfn.DeleteChangeSetInput{ChangeSetName: &id})
	if err = explain("DeleteChangeSet", err); err != nil && !isMissing(err) {
		return err
	}
	holder, err := c.describe(ctx, stackID)
	if err != nil || holder == nil || holder.StackStatus != types.StackStatusReviewInProgress {
		return err
	}
	waiting, err := c.changeSetsOf(ctx, stackID)
	isOther := func(set types.ChangeSetSummary) bool { return aws.ToString(set.ChangeSetId) != id }
	if err != nil || slices.ContainsFunc(waiting, isOther) {
		return err
	}
	return c.deleteReview(ctx, stackID)
}
