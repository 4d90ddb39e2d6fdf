package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// archive is what Apply needs of a plan.
type archive struct {
	// Found says how the AWS stack was when the plan was made.
	Found string `json:"found"`
	// ChangeSet is the id of the one to execute, on the stack with that name and id. It is empty for a destroy, for a
	// plan with no changes, and for one with Allowed.
	ChangeSet string `json:"change_set,omitempty"`
	StackName string `json:"stack_name,omitempty"`
	StackID   string `json:"stack_id,omitempty"`
	// Allowed is set where AWS makes no change set before a rollback has been finished. It has the planned action for
	// each address, and the change set that is made after the rollback may do no more.
	Allowed map[string]driver.Action `json:"allowed"`
}

// take makes it execute a change set, unless that is empty.
func (a *archive) take(set *changeSet) *archive {
	if !set.isEmpty() {
		a.ChangeSet, a.StackID, a.StackName = set.id(), set.stackID(), aws.ToString(set.reply.StackName)
	}
	return a
}

func archiveOf(plan *driver.Plan) (*archive, error) {
	var a archive
	if err := jsonval.Unmarshal(plan.Archive, &a); err != nil {
		return nil, fmt.Errorf("reading the saved plan: %w", err)
	}
	return &a, nil
}

// summarize gives a text that changes with each operation on a stack, which may be nil.
func summarize(current *types.Stack) string {
	if current == nil {
		return ""
	}
	return fmt.Sprint(aws.ToString(current.StackId), current.StackStatus,
		aws.ToTime(current.LastUpdatedTime).UnixMilli())
}

// basis leaves out the stack's name and id: the preview of a new stack is applied by an order that has its own.
func (j *job) basis() string { return digest(j.inputs(), j.state.Serial) }

// Plan makes a change set, and reads it together with the templates, since it has no values of its own.
func (j *job) Plan(ctx context.Context, observer driver.Observer) (*driver.Plan, error) {
	current, err := j.locateIdle(ctx)
	if err != nil {
		return nil, err
	}
	c := &comparison{place: place{region: j.route.Region}}
	if current != nil {
		how := reading{secrets: j.state.Parameters, known: j.state.Resources}
		if c.before, err = j.read(ctx, current, how); err != nil {
			return nil, err
		}
		c.place = c.before.place
	}
	a := archive{Found: summarize(current)}
	var replies any
	switch {
	case j.request.DriftOnly:
		replies, err = j.detectDrift(ctx, c)
	case j.request.Destroy:
		c.planDestroy()
	default:
		replies, err = j.planChange(ctx, current, c, &a)
	}
	if err != nil {
		return nil, err
	}
	plan := &driver.Plan{
		Deployment: j.deployment(), Basis: j.basis(), Archive: []byte(jsonval.Text(a)), JSON: asEngineJSON(replies),
		Shown: c.changes(j.inputs(), j.request.Redactor), Judged: c.changes(j.inputs(), nil),
	}
	if err := observer.Events(ctx, planLines(plan.Shown)); err != nil {
		j.warn("the plan could not be added to the log: %s", err)
	}
	return plan, nil
}

// planChange fills the comparison and the archive, and gives AWS's replies.
func (j *job) planChange(ctx context.Context, current *types.Stack, c *comparison, a *archive) (any, error) {
	var set *changeSet
	var err error
	switch startsOver := current == nil || isFailedCreate(current.StackStatus); {
	case startsOver && j.request.Speculative:
		err = errors.New("CloudFormation has no stack to plan against, since none was made whole, " +
			"and a speculative plan makes none")
	case startsOver:
		c.startsOver = true
		set, err = j.makeChangeSet(ctx, j.nextName(current), types.ChangeSetTypeCreate, "")
	case current.StackStatus == types.StackStatusUpdateRollbackFailed:
		j.warn("the stack is %s, so this plan is made from the templates, and can't tell what would be replaced",
			current.StackStatus)
	case current.StackStatus == types.StackStatusDeleteFailed:
		err = halfDeleted(current)
	default:
		var drifted bool
		if drifted, err = j.hasDrifted(ctx, current); err == nil {
			set, err = j.makeUpdate(ctx, aws.ToString(current.StackName), drifted)
		}
	}
	if err != nil {
		return nil, err
	}
	if set != nil && set.isEmpty() {
		return []any{set.reply}, nil
	}
	if err := j.compareWith(ctx, c, set); err != nil {
		if set != nil {
			j.tidyUp(ctx, set.id(), set.stackID())
		}
		return nil, err
	}
	if set == nil {
		a.Allowed = c.actions()
		return nil, nil
	}
	a.take(set)
	if c.startsOver {
		if err := j.sweepReviews(ctx); err != nil {
			j.warn("the empty stacks of old previews could not be removed: %s", err)
		}
	}
	var replies []any
	set.each("", func(_ string, one *changeSet) { replies = append(replies, one.reply) })
	return replies, nil
}

func halfDeleted(current *types.Stack) error {
	name := aws.ToString(current.StackName)
	return fmt.Errorf("the stack %s is %s, and can't be updated. %s", name, current.StackStatus,
		wayOn(current.StackStatus, name))
}

// asEngineJSON writes a list of replies as the aws command prints each, without the fields that are not set.
func asEngineJSON(replies any) []byte {
	list, _ := jsonval.Of(replies).([]any)
	return []byte(jsonval.Text(withoutUnset(append([]any{}, list...))))
}

func withoutUnset(value any) any {
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			v[i] = withoutUnset(item)
		}
	case map[string]any:
		for key, member := range v {
			if v[key] = withoutUnset(member); member == nil || key == "ResultMetadata" ||
				member == "" && !strings.HasSuffix(key, "Value") {
				delete(v, key)
			}
		}
	}
	return value
}

func planLines(changes driver.Changes) []driver.Event {
	var lines []driver.Event
	for _, change := range changes.Drift {
		what := map[driver.Action]string{driver.Update: "changed", driver.Delete: "deleted"}[change.Action]
		lines = append(lines, driver.Event{Text: fmt.Sprintf("%s: %s outside CloudFormation", change.Address, what)})
	}
	for _, change := range changes.Resources {
		lines = append(lines, driver.Event{Text: fmt.Sprintf("%s: Plan to %s", change.Address, change.Action)})
	}
	if len(lines) == 0 {
		lines = append(lines, driver.Event{Text: "No resource differs."})
	}
	return lines
}

func (j *job) CanApply(ctx context.Context, saved *driver.Plan) (bool, error) {
	if saved.Basis != j.basis() {
		return false, nil
	}
	a, err := archiveOf(saved)
	if err != nil {
		return false, err
	}
	current, err := j.locate(ctx)
	if err != nil || summarize(current) != a.Found {
		return false, err
	}
	if a.ChangeSet == "" {
		return true, nil
	}
	reply, err := j.describeChangeSet(ctx, a.ChangeSet)
	if isMissing(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	// One that is about to be swept must not be executed at that moment.
	isDue := (current == nil || isFailedCreate(current.StackStatus)) &&
		reply.CreationTime != nil && time.Since(*reply.CreationTime) > reviewLife-time.Hour
	return reply.ExecutionStatus == types.ExecutionStatusAvailable && !isDue, nil
}

func (j *job) Discard(ctx context.Context, plan *driver.Plan) error {
	a, err := archiveOf(plan)
	if err != nil || a.ChangeSet == "" {
		return err
	}
	return j.removeChangeSet(ctx, a.ChangeSet, a.StackID)
}
