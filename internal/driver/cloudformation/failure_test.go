package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntest"
)

var errCancelled = errors.New("cancelled by the test")

func TestARollbackFailsWithTheFirstResourcesOwnReason(t *testing.T) {
	r := newNestedRig(t)
	r.aws.Fail(cfntest.Create, "Vpc", "The maximum number of VPCs has been reached.")
	err := r.apply(nil)
	contains(t, err, "is ROLLBACK_COMPLETE. A retry or an update deletes it")
	if !strings.HasPrefix(err.Error(),
		"Net/Vpc (AWS::EC2::VPC) failed: The maximum number of VPCs has been reached. The") {
		t.Error(err)
	}
	equal(t, []any{driver.EndingOf(err), r.addresses(), r.snapshot().IsEmpty()}, `[0,"",false]`)
	equal(t, r.phase(driver.Failed), "create Net/Vpc, create Net")
}

func TestTheWaysOnFromAFailedCreate(t *testing.T) {
	for way, want := range map[string]string{"apply": "CREATE_COMPLETE", "plan": "CREATE_COMPLETE", "destroy": ""} {
		t.Run(way, func(t *testing.T) {
			r := newNestedRig(t)
			r.aws.Fail(cfntest.Create, "Subnet", "no room")
			contains(t, r.apply(nil), "Subnet (AWS::EC2::Subnet) failed: no room")
			equal(t, r.addresses(), "Net/Zlogs*")
			r.aws.Fail(cfntest.Create, "Subnet", "")
			switch way {
			case "apply":
				r.ok(r.apply(nil))
			case "plan":
				plan := r.plan(nil)
				equal(t, r.statuses(), "REVIEW_IN_PROGRESS ROLLBACK_COMPLETE")
				r.ok(r.run(t.Context(), r.job(nil), plan))
			case "destroy":
				r.ok(r.destroy())
			}
			equal(t, r.statuses(), want)
			equal(t, strings.Contains(r.addresses(), "*"), "false")
		})
	}
}

func TestWhatARollbackCouldNotDeleteStaysInTheStack(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Fail(cfntest.Create, "Jobs", "denied")
	r.aws.Fail(cfntest.Delete, "Dead", "in use")
	contains(t, r.apply(nil), "Jobs (AWS::SQS::Queue) failed: denied. Then Dead failed to roll back: in use.",
		"ROLLBACK_FAILED")
	equal(t, r.addresses(), "Dead")
	equal(t, actions(r.plan(nil).Shown.Resources), "replace Dead, create Jobs")
}

func TestAFailedUpdateLeavesTheOldValues(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Fail(cfntest.Create, "Topic", "denied")
	contains(t, r.apply(values{"Name": "work", "Alerts": "on"}), "Topic (AWS::SNS::Topic) failed: denied",
		"UPDATE_ROLLBACK_COMPLETE")
	equal(t, []any{r.addresses(), r.resource("Jobs").Attributes["QueueName"], r.aws.Existing()},
		`["Dead Jobs","jobs",["Dead","Jobs"]]`)
	r.ok(r.apply(nil))
}

func stuckInRollback(t *testing.T) *rig {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Fail(cfntest.Update, "Jobs", "denied")
	r.aws.Fail(cfntest.RollBack, "Dead", "it is locked")
	contains(t, r.apply(values{"Delay": "5"}), "failed: denied. Then Dead failed to roll back: it is locked",
		"UPDATE_ROLLBACK_FAILED", "continue-update-rollback --stack-name "+r.awsName())
	r.aws.Fail(cfntest.Update, "Jobs", "")
	return r
}

func TestAnUpdateFinishesAFailedRollbackFirst(t *testing.T) {
	r := stuckInRollback(t)
	contains(t, r.apply(values{"Delay": "5"}), "Dead (AWS::SQS::Queue) failed: it is locked", "UPDATE_ROLLBACK_FAILED")
	r.aws.Fail(cfntest.RollBack, "Dead", "")
	r.ok(r.apply(values{"Delay": "5"}))
	equal(t, []any{r.statuses(), r.resource("Jobs").Attributes["DelaySeconds"]}, `["UPDATE_COMPLETE","5"]`)
}

func TestAPlanOnAFailedRollbackChangesNothingAndBindsTheUpdate(t *testing.T) {
	r := stuckInRollback(t)
	r.aws.Fail(cfntest.RollBack, "Dead", "")
	plan := r.plan(values{"Delay": "5"})
	equal(t, []any{actions(plan.Shown.Resources), r.statuses()},
		`["update Dead, update Jobs","UPDATE_ROLLBACK_FAILED"]`)
	r.ok(r.run(t.Context(), r.job(values{"Delay": "5"}), plan))
	equal(t, r.statuses(), "UPDATE_COMPLETE")
}

func TestAReplacementThatAPlanCouldNotSeeIsNotApplied(t *testing.T) {
	r := stuckInRollback(t)
	r.aws.Fail(cfntest.RollBack, "Dead", "")
	given := values{"Name": "work"}
	contains(t, r.run(t.Context(), r.job(given), r.plan(given)), "would now replace Jobs, which the plan did not show")
	equal(t, []any{r.statuses(), r.aws.ChangeSets()}, `["UPDATE_ROLLBACK_COMPLETE",0]`)
	equal(t, actions(r.plan(given).Shown.Resources), "replace Jobs")
}

func TestAStackWhoseRollbackFailedCanBeDestroyed(t *testing.T) {
	r := stuckInRollback(t)
	r.ok(r.destroy())
	equal(t, r.statuses(), "")
}

func TestAFailedDeleteIsTriedAgain(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Fail(cfntest.Delete, "Dead", "it is not empty")
	contains(t, r.destroy(), "Dead (AWS::SQS::Queue) failed: it is not empty", "DELETE_FAILED", "destroy again")
	equal(t, r.addresses(), "Dead")
	contains(t, r.apply(nil), "is DELETE_FAILED, and can't be updated")
	r.aws.Fail(cfntest.Delete, "Dead", "")
	r.ok(r.destroy())
	equal(t, []any{r.addresses(), r.statuses()}, `["",""]`)
}

func TestAStackThatWasDeletedInAWS(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Do(t, "DeleteStack", url.Values{"StackName": {r.awsName()}})
	r.ok(r.apply(nil))
	contains(t, r.logText(), "has been deleted in AWS, so it is created anew")
	r.aws.Do(t, "DeleteStack", url.Values{"StackName": {r.awsName()}})
	r.ok(r.destroy())
	equal(t, r.snapshot().IsEmpty(), "true")
}

func TestARefusedCreateLeavesNothingToDestroy(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Refuse("CreateStack", "AccessDenied", 1)
	err := r.apply(nil)
	equal(t, err.Error(), "AWS answered CreateStack with AccessDenied: refused by the test")
	equal(t, []any{driver.EndingOf(err), r.snapshot().IsEmpty()}, "[0,true]")
	r.ok(r.apply(nil))
}

func TestThrottlingAndOutagesAreWaitedOut(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Refuse("CreateStack", "Throttling", 3)
	r.aws.Refuse("DescribeStackEvents", "Throttling", 20)
	r.aws.Refuse("ListStackResources", "Throttling", 20)
	r.outages = 5
	r.ok(r.apply(nil))
	equal(t, []string{r.addresses(), r.phase(driver.Finished)}, `["Dead Jobs","create Dead, create Jobs"]`)
}

func TestALostAnswerDoesNothingTwice(t *testing.T) {
	r := newRig(t, queues)
	for _, action := range []string{"CreateStack", "UpdateStack", "ExecuteChangeSet", "DeleteStack"} {
		r.aws.LoseAnswer(action)
	}
	r.ok(r.apply(nil))
	r.ok(r.apply(values{"Delay": "1"}))
	r.ok(r.run(t.Context(), r.job(nil), r.plan(nil)))
	equal(t, []any{r.statuses(), r.phase(driver.Finished)}, `["UPDATE_COMPLETE","update Dead, update Jobs"]`)
	r.ok(r.destroy())
	for _, action := range []string{"CreateStack", "UpdateStack", "ExecuteChangeSet", "DeleteStack"} {
		calls := r.aws.Calls(action)
		if len(calls) != 2 || calls[0].Get("ClientRequestToken") != calls[1].Get("ClientRequestToken") {
			t.Errorf("%s was not repeated with its token: %v", action, calls)
		}
	}
}

func TestARunGoesOnWithoutItsWorker(t *testing.T) {
	r := newNestedRig(t)
	err := r.interrupt(r.job(nil), "Zlogs", driver.ErrWorkerLeaving)
	equal(t, []any{driver.EndingOf(err) == driver.GoesOn, r.statuses(), r.snapshot().KeptByService},
		`[true,"CREATE_IN_PROGRESS",true]`)
	r.aws.Release("Zlogs")
	r.ok(r.resume(t.Context()))
	equal(t, []any{r.addresses(), r.statuses(), len(r.aws.Calls("CreateStack"))},
		`["Net Net/Vpc Net/Zlogs Subnet","CREATE_COMPLETE",1]`)
	equal(t, r.phase(driver.Planned), "create Net, create Net/Vpc, create Net/Zlogs, create Subnet")
	equal(t, r.resource("Net/Vpc").Attributes["tags"], `{"note":"(sensitive)"}`)
	lines := slices.Sorted(slices.Values(r.log))
	equal(t, len(slices.Compact(lines)), fmt.Sprint(len(r.log)))

	told := len(r.events)
	r.ok(r.resume(t.Context()))
	equal(t, len(r.events), fmt.Sprint(told))
}

func TestAStateIsStoredWhileARunGoesOn(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Hold("Jobs")
	done := make(chan error)
	go func() { done <- r.apply(nil) }()
	waitFor(t, func() bool { return r.addresses() == "Dead" })
	r.aws.Release("Jobs")
	r.ok(<-done)
}

func TestAResumedRunHasItsOwnOutcome(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Fail(cfntest.Create, "Topic", "denied")
	_ = r.interrupt(r.job(values{"Alerts": "on"}), "Topic", driver.ErrWorkerLeaving)
	r.aws.Release("Topic")
	waitFor(t, func() bool { return r.statuses() == "UPDATE_ROLLBACK_COMPLETE" })
	r.aws.Do(t, "UpdateStack", url.Values{
		"StackName": {r.awsName()}, "TemplateBody": {strings.Replace(queues, "Default: 0", "Default: 9", 1)},
	})
	contains(t, r.resume(t.Context()), "Topic (AWS::SNS::Topic) failed: denied")
	equal(t, r.resource("Jobs").Attributes["DelaySeconds"], "9")
}

// dying is an observer whose worker is gone once it has stored a state.
type dying struct {
	*rig
	leave context.CancelCauseFunc
}

func (d dying) State(ctx context.Context, state []byte) error {
	d.ok(d.rig.State(ctx, state))
	d.leave(driver.ErrWorkerLeaving)
	return driver.ErrWorkerLeaving
}

func TestARunThatNeverReachedAWS(t *testing.T) {
	r := newRig(t, queues)
	for _, given := range []values{nil, {"Delay": "5"}} {
		job := r.job(given)
		r.recorded = driver.Run{Handle: must(job.Record(nil)).Handle}
		equal(t, errors.Is(r.resume(t.Context()), driver.ErrNeverStarted), "true")

		ctx, leave := context.WithCancelCause(t.Context())
		equal(t, driver.EndingOf(job.Apply(ctx, nil, dying{r, leave})) == driver.GoesOn, "true")
		equal(t, errors.Is(r.resume(t.Context()), driver.ErrNeverStarted), "true")
		r.ok(r.apply(given))
	}
	equal(t, r.statuses(), "UPDATE_COMPLETE")
}

func TestAStackIsFoundAgainWithoutItsState(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.state = nil
	r.ok(r.apply(nil))
	equal(t, []string{r.addresses(), r.statuses()}, `["Dead Jobs","CREATE_COMPLETE"]`)
}

func TestKeysThatExpireAreRenewedByResuming(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Refuse("DescribeStackEvents", "ExpiredToken", 100)
	equal(t, driver.EndingOf(r.apply(nil)) == driver.GoesOn, "true")
	// Keys that never worked would only come back again.
	equal(t, driver.EndingOf(r.resume(t.Context())) == driver.Unread, "true")
	r.aws.Refuse("DescribeStackEvents", "", 0)
	r.ok(r.resume(t.Context()))
}

func TestCancelRollsAnUpdateBack(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	err := r.interrupt(r.job(values{"Delay": "5"}), "Jobs", errCancelled)
	equal(t, []any{errors.Is(err, errCancelled), r.statuses(), r.resource("Dead").Attributes["DelaySeconds"]},
		`[true,"UPDATE_ROLLBACK_COMPLETE","0"]`)
}

func TestCancelDeletesAStackThatIsBeingCreated(t *testing.T) {
	r := newRig(t, queues)
	err := r.interrupt(r.job(nil), "Jobs", errCancelled)
	equal(t, []any{errors.Is(err, errCancelled), r.statuses(), r.aws.Existing(), r.snapshot().IsEmpty()},
		`[true,"",null,true]`)
}

func TestCancelReachesARunThatIsResumed(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	_ = r.interrupt(r.job(values{"Delay": "5"}), "Jobs", driver.ErrWorkerLeaving)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errCancelled)
	equal(t, []any{errors.Is(r.resume(ctx), errCancelled), r.statuses()}, `[true,"UPDATE_ROLLBACK_COMPLETE"]`)
}

func TestADeleteCantBeCancelled(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	go func() {
		for !strings.Contains(r.logText(), "can't stop a stack that is DELETE_IN_PROGRESS") &&
			t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		r.aws.Release("Dead")
	}()
	r.ok(r.interrupt(r.destroyJob(), "Dead", errCancelled))
	equal(t, r.statuses(), "")
}

func TestAnOrderWaitsForSomebodyElsesOperation(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Hold("Jobs")
	r.aws.Do(t, "UpdateStack", url.Values{
		"StackName": {r.awsName()}, "TemplateBody": {strings.Replace(queues, "Default: 0", "Default: 9", 1)},
	})
	done := make(chan error)
	go func() { done <- r.apply(values{"Delay": "5"}) }()
	waitFor(t, func() bool { return strings.Contains(r.logText(), "is UPDATE_IN_PROGRESS. Waiting") })
	r.aws.Release("Jobs")
	r.ok(<-done)
	equal(t, r.resource("Jobs").Attributes["DelaySeconds"], "5")
}

func TestALongOutageIsToldAgainAndACancelNamesTheStack(t *testing.T) {
	r := newRig(t, queues)
	r.aws.Refuse("DescribeStackEvents", "Throttling", 1_000_000)
	ctx, cancel := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() { done <- r.run(ctx, r.job(nil), nil) }()
	waitFor(t, func() bool { return strings.Count(r.logText(), "trying again") > 1 })
	cancel(errCancelled)
	lost, _ := errors.AsType[driver.RunError](<-done)
	equal(t, lost.Remains,
		"the stack "+r.awsName()+" may still be in AWS, with its create going on, and a retry or a destroy finds it")
	r.aws.Refuse("DescribeStackEvents", "", 0)
	r.ok(r.destroy())
	equal(t, r.statuses(), "")
}
