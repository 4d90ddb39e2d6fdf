package cloudformation

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
)

// application is one call of Apply.
type application struct {
	*job
	observer driver.Observer
	// token is that of the Record.
	token string
}

// Apply executes the plan's change set. Without a plan it creates or updates the stack directly, which saves the wait
// for a change set, and is the only way for a template with both macros and nested stacks.
func (j *job) Apply(ctx context.Context, plan *driver.Plan, observer driver.Observer) error {
	var saved *archive
	if plan != nil {
		var err error
		if saved, err = archiveOf(plan); err != nil {
			return err
		}
	}
	// What an earlier run retained has been reported. What this one did before a crash has not.
	if last := j.state.Operation; last == nil || last.Ended && !last.Prepares {
		j.state.Resources = j.state.held()
	}
	return endingOf(ctx, application{j, observer, j.token()}.apply(ctx, saved))
}

// endingOf tells the caller to resume a run that failed only because its worker had to leave.
func endingOf(ctx context.Context, err error) error {
	if err != nil && isLeaving(ctx) {
		return driver.RunError{Ending: driver.GoesOn, Err: context.Cause(ctx)}
	}
	return err
}

func isLeaving(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), driver.ErrWorkerLeaving)
}

func (a application) apply(ctx context.Context, saved *archive) error {
	current, err := a.locateIdle(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	if saved != nil && saved.Found != summarize(current) {
		return errors.New("the stack has changed in AWS since the plan was made, so nothing was applied")
	}
	switch {
	case a.request.Destroy:
		return a.delete(ctx, current, false)
	case current == nil || isFailedCreate(current.StackStatus):
		return a.create(ctx, current, saved)
	case current.StackStatus == types.StackStatusDeleteFailed:
		return halfDeleted(current)
	case current.StackStatus == types.StackStatusUpdateRollbackFailed:
		if err := a.finishRollback(ctx, current); err != nil {
			return err
		}
		current.StackStatus = rollingBack.goal()
	}
	return a.update(ctx, current, saved)
}

// newOperation is for the stack that is there, which may be nil.
func (a application) newOperation(ctx context.Context, kind operationKind, on *types.Stack) (*operation, error) {
	o := &operation{Kind: kind, Token: a.token, Parameters: a.parameters, Before: a.state.held()}
	if on == nil {
		return o, nil
	}
	a.state.Name, a.state.ID, a.state.Exists = aws.ToString(on.StackName), aws.ToString(on.StackId), true
	o.StatusBefore = on.StackStatus
	var err error
	o.AfterEvent, err = a.newestEvent(ctx, a.state.ID)
	return o, err
}

// preparing makes it one that only clears the way for the run's own operation.
func (o *operation) preparing() { o.Prepares, o.Token = true, o.Token+"-"+string(o.Kind) }

func (a application) delete(ctx context.Context, current *types.Stack, prepares bool) error {
	o, err := a.newOperation(ctx, deleting, current)
	if err != nil {
		return err
	}
	if prepares {
		o.preparing()
	}
	if current == nil {
		a.log("The stack is not in AWS any more.")
		return a.perform(ctx, a.observer, o, nil)
	}
	// The policies that count are those of the template that AWS has, which someone may have changed there.
	if resolved, err := a.read(ctx, current, reading{secrets: a.state.Parameters, known: o.Before}); err == nil {
		o.Before = state{Resources: settled(resolved, o.Before)}.held()
	}
	return a.perform(ctx, a.observer, o, func(ctx context.Context) error {
		_, err := a.api.DeleteStack(ctx,
			&cfn.DeleteStackInput{StackName: current.StackId, ClientRequestToken: &o.Token})
		return explain("DeleteStack", err)
	})
}

// create first deletes the stack that failed to be created, if there is one.
func (a application) create(ctx context.Context, failed *types.Stack, saved *archive) error {
	name := a.nextName(failed)
	if failed != nil {
		a.log("The stack %s is %s, so it is deleted and created anew.", aws.ToString(failed.StackName),
			failed.StackStatus)
		if err := a.delete(ctx, failed, true); err != nil {
			return err
		}
	} else if a.state.Exists && a.state.ID != "" && len(a.state.held()) > 0 {
		a.warn("the stack %s has been deleted in AWS, so it is created anew", a.state.Name)
	}
	if saved != nil {
		holder := &types.Stack{
			StackName: &saved.StackName, StackId: &saved.StackID, StackStatus: types.StackStatusReviewInProgress,
		}
		return a.execute(ctx, creating, holder, saved.ChangeSet)
	}
	given, err := a.submit(ctx)
	if err != nil {
		return err
	}
	if err := a.removeReview(ctx, name); err != nil {
		return fmt.Errorf("removing the stack that a preview has left: %w", err)
	}
	o, err := a.newOperation(ctx, creating, nil)
	if err != nil {
		return err
	}
	a.state.Name, a.state.ID, a.state.Exists = name, "", true
	return a.perform(ctx, a.observer, o, func(ctx context.Context) error {
		created, err := a.api.CreateStack(ctx, &cfn.CreateStackInput{
			StackName: &name, ClientRequestToken: &o.Token, Capabilities: capabilities,
			TemplateBody: given.body, TemplateURL: given.url, Parameters: given.parameters,
		})
		if err == nil {
			a.state.ID = aws.ToString(created.StackId)
		}
		return explain("CreateStack", err)
	})
}

func (a application) finishRollback(ctx context.Context, current *types.Stack) error {
	a.log("The stack is %s, so its rollback is finished first.", current.StackStatus)
	o, err := a.newOperation(ctx, rollingBack, current)
	if err != nil {
		return err
	}
	o.preparing()
	return a.perform(ctx, a.observer, o, func(ctx context.Context) error {
		input := &cfn.ContinueUpdateRollbackInput{StackName: current.StackId, ClientRequestToken: &o.Token}
		_, err := a.api.ContinueUpdateRollback(ctx, input)
		return explain("ContinueUpdateRollback", err)
	})
}

func (a application) update(ctx context.Context, current *types.Stack, saved *archive) (err error) {
	if saved == nil {
		saved, err = a.changeSetForDrift(ctx, current)
	} else if saved.Allowed != nil {
		saved, err = a.changeSetWithin(ctx, aws.ToString(current.StackName), saved.Allowed)
	}
	if err != nil {
		return err
	}
	if saved != nil && saved.ChangeSet != "" {
		return a.execute(ctx, updating, current, saved.ChangeSet)
	}
	o, err := a.newOperation(ctx, updating, current)
	if err != nil {
		return err
	}
	if saved != nil {
		return a.perform(ctx, a.observer, o, nil)
	}
	given, err := a.submit(ctx)
	if err != nil {
		return err
	}
	return a.perform(ctx, a.observer, o, func(ctx context.Context) error {
		_, err := a.api.UpdateStack(ctx, &cfn.UpdateStackInput{
			StackName: current.StackId, ClientRequestToken: &o.Token, Capabilities: capabilities,
			TemplateBody: given.body, TemplateURL: given.url, Parameters: given.parameters,
		})
		return explain("UpdateStack", err)
	})
}

// changeSetForDrift gives nil for a stack that has not drifted. Only a change set can put drift right.
func (a application) changeSetForDrift(ctx context.Context, current *types.Stack) (*archive, error) {
	drifted, err := a.hasDrifted(ctx, current)
	if err != nil || !drifted {
		return nil, err
	}
	set, err := a.makeUpdate(ctx, aws.ToString(current.StackName), true)
	if err != nil {
		return nil, err
	}
	return new(archive).take(set), nil
}

// changeSetWithin makes the change set that could not be made when the plan was, and holds it to that plan.
func (a application) changeSetWithin(
	ctx context.Context, stackName string, allowed map[string]driver.Action,
) (*archive, error) {
	set, err := a.makeUpdate(ctx, stackName, false)
	if err != nil {
		return nil, err
	}
	set.each("", func(prefix string, one *changeSet) {
		changes := one.changes()
		for _, logicalID := range sortedKeys(changes) {
			if action := actionOf(changes[logicalID]); action != allowed[prefix+logicalID] && err == nil {
				err = fmt.Errorf("the rollback is finished, but the update would now %s %s%s, which the plan did not "+
					"show: order the update again", action, prefix, logicalID)
			}
		}
	})
	if err != nil {
		a.tidyUp(ctx, set.id(), set.stackID())
		return nil, err
	}
	return new(archive).take(set), nil
}

func (a application) execute(ctx context.Context, kind operationKind, on *types.Stack, changeSetID string) error {
	o, err := a.newOperation(ctx, kind, on)
	if err != nil {
		return err
	}
	return a.perform(ctx, a.observer, o, func(ctx context.Context) error {
		// AWS documents true as the default of DisableRollback here.
		_, err := a.api.ExecuteChangeSet(ctx, &cfn.ExecuteChangeSetInput{
			ChangeSetName: &changeSetID, ClientRequestToken: &o.Token, DisableRollback: aws.Bool(false),
		})
		return explain("ExecuteChangeSet", err)
	})
}
