package cloudformation

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntest"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

func TestAPreviewIsAChangeSetThatAnotherOrderExecutes(t *testing.T) {
	r := newRig(t, queues)
	plan := r.plan(nil)
	equal(t, actions(plan.Shown.Resources), "create Dead, create Jobs")
	equal(t, []any{r.aws.Existing(), r.statuses(), r.state}, `[null,"REVIEW_IN_PROGRESS",null]`)
	equal(t, jsonval.At(plan.Shown.Resources[1].After, "RedrivePolicy.deadLetterTargetArn"), driver.KnownAfterApply)
	equal(t, jsonval.At(must(jsonval.Decode(plan.JSON)), "0.Changes.1"),
		`{"ResourceChange":{"Action":"Add","LogicalResourceId":"Jobs","ResourceType":"AWS::SQS::Queue"},`+
			`"Type":"Resource"}`)

	r.request.StackID = "stack-2"
	job := r.job(nil)
	equal(t,
		[]bool{must(job.CanApply(t.Context(), plan)), must(r.job(values{"Delay": "1"}).CanApply(t.Context(), plan))},
		"[true,false]")
	r.ok(r.run(t.Context(), job, plan))
	equal(t, []any{r.addresses(), r.statuses(), len(r.aws.Calls("CreateChangeSet")), len(r.aws.Calls("CreateStack"))},
		`["Dead Jobs","CREATE_COMPLETE",1,0]`)
	equal(t, must(rigOn(t, r.aws, "stack-3", queues).job(nil).CanApply(t.Context(), plan)), "false")
}

func TestAPlanShowsValuesAndWhatForcesAReplacement(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	plan := r.plan(values{"Name": "work"})
	equal(t, actions(plan.Shown.Resources), "replace Jobs")
	change := plan.Shown.Resources[0]
	equal(t, change.Attributes, `[{"path":"QueueName","before":"jobs","after":"work","forces_replacement":true},`+
		`{"path":"Tags[0].Value","before":"jobs-team","after":"work-team"}]`)
	equal(t, change.Before, jsonval.Text(r.resource("Jobs").Attributes))
	equal(t, plan.Shown.Outputs, `[{"path":"Url","before":"`+r.resource("Jobs").ID+`","after":"(known after apply)"}]`)
}

func TestAFingerprintCoversValuesAndNothingByChance(t *testing.T) {
	r := newNestedRig(t)
	fingerprint := func(given values) string { return r.plan(given).Shown.Fingerprint }
	first := fingerprint(nil)
	r.request.StackID = "stack-2"
	equal(t, fingerprint(nil), first)
	if fingerprint(values{"Token": seal.Hide("another")}) == first {
		t.Error("another secret has the same fingerprint")
	}
}

func TestAPlanLooksIntoNestedStacks(t *testing.T) {
	r := newNestedRig(t)
	plan := r.plan(nil)
	equal(t, actions(plan.Shown.Resources), "create Net, create Net/Vpc, create Net/Zlogs, create Subnet")
	equal(t, plan.Judged.Resources[1].After,
		`{"CidrBlock":"10.0.0.0/16","Tags":[{"Key":"note","Value":"(sensitive)"}],`+
			`"id":"(known after apply)","tags":{"note":"(sensitive)"}}`)
	equal(t, len(must(jsonval.Decode(plan.JSON)).([]any)), "2")
	r.ok(r.run(t.Context(), r.job(nil), plan))

	equal(t, actions(r.plan(values{"Cidr": "10.9.0.0/16"}).Shown.Resources),
		"update Net, replace Net/Vpc, replace Subnet")
	r.publish("Resources: {Topic: {Type: AWS::SNS::Topic}}")
	equal(t, actions(r.plan(nil).Shown.Resources),
		"delete Net, delete Net/Vpc, forget Net/Zlogs, delete Subnet, create Topic")
}

func TestASavedPlanEndsWhenTheStackChangesInAWS(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	changing, idle := r.plan(values{"Delay": "5"}), r.plan(nil)
	r.aws.Do(t, "UpdateStack", url.Values{
		"StackName": {r.awsName()}, "TemplateBody": {strings.Replace(queues, "Default: 0", "Default: 9", 1)},
	})
	equal(t, must(r.job(values{"Delay": "5"}).CanApply(t.Context(), changing)), "false")
	equal(t, must(r.job(nil).CanApply(t.Context(), idle)), "false")
	contains(t, r.run(t.Context(), r.job(nil), idle), "has changed in AWS since the plan was made")
}

func TestDiscardLeavesNothingInAWS(t *testing.T) {
	r := newRig(t, queues)
	first, second := r.plan(nil), r.plan(values{"Delay": "5"})
	r.ok(r.job(nil).Discard(t.Context(), second))
	equal(t, must(r.job(nil).CanApply(t.Context(), first)), "true")
	r.ok(r.job(nil).Discard(t.Context(), first))
	waitFor(t, func() bool { return r.statuses() == "" })

	// An order with no plan takes the name from a preview that was never used.
	r.plan(nil)
	r.ok(r.apply(nil))
	r.ok(r.job(nil).Discard(t.Context(), r.plan(values{"Delay": "5"})))
	equal(t, []any{r.statuses(), r.aws.ChangeSets()}, `["CREATE_COMPLETE",0]`)
}

func TestAnExecutedChangeSetIsNotTakenForDoneBeforeItBegins(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.ok(r.apply(values{"Delay": "1"}))
	job := r.job(values{"Delay": "1", "Alerts": "on"})
	plan := must(job.Plan(t.Context(), r))
	r.aws.Hold(cfntest.Execution)
	done := make(chan error)
	go func() { done <- r.run(t.Context(), job, plan) }()
	waitFor(t, func() bool { return r.aws.IsHolding(cfntest.Execution) })
	asked := len(r.aws.Calls("DescribeStacks"))
	waitFor(t, func() bool { return len(r.aws.Calls("DescribeStacks")) > asked+1 })
	r.aws.Release(cfntest.Execution)
	r.ok(<-done)
	equal(t, r.addresses(), "Dead Jobs Topic")
}

func TestDriftIsCloudFormationsOwn(t *testing.T) {
	r := newNestedRig(t)
	r.ok(r.apply(nil))
	r.request.DriftOnly = true
	equal(t, r.plan(nil).Shown.Drift, "[]")

	r.aws.Drift("Vpc", map[string]any{"EnableDnsSupport": false, "Tags": []any{"abc"}})
	r.aws.Drift("Subnet", nil)
	drift := r.plan(nil).Judged.Drift
	equal(t, actions(drift), "delete Subnet, update Net/Vpc")
	equal(t, drift[1].Attributes, `[{"path":"EnableDnsSupport","before":null,"after":false},`+
		`{"path":"Tags","before":"(sensitive)","after":"(sensitive)"}]`)
	equal(t, len(r.aws.Calls("CreateChangeSet")), "0")

	r.aws.Do(t, "DeleteStack", url.Values{"StackName": {r.awsName()}})
	equal(t, actions(r.plan(nil).Shown.Drift), "delete Net, delete Net/Vpc, delete Subnet")
}

func TestAnUpdatePutsDetectedDriftRight(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.aws.Drift("Dead", map[string]any{"DelaySeconds": "9"})
	r.request.DriftOnly = true
	equal(t, actions(r.plan(nil).Shown.Drift), "update Dead")
	r.request.DriftOnly = false

	r.aws.Refuse("CreateChangeSet", "ValidationError", 1)
	r.ok(r.apply(nil))
	contains(t, r.logText(), "the drift stays, since AWS can't revert it")
	r.ok(r.apply(nil))
	equal(t, r.phase(driver.Finished), "update Dead")
}

func TestOnlyTheStacksOfOwnOldPreviewsAreSwept(t *testing.T) {
	r := newRig(t, queues)
	r.aws.ShiftClock(-2 * reviewLife)
	r.aws.Do(t, "CreateChangeSet",
		url.Values{"StackName": {"theirs"}, "ChangeSetType": {"CREATE"}, "TemplateBody": {queues}})
	r.aws.Refuse("ListStacks", "AccessDenied", 1)
	old := r.plan(nil)
	contains(t, r.logText(), "the empty stacks of old previews could not be removed")
	equal(t, []any{len(r.aws.Stacks()), must(r.job(nil).CanApply(t.Context(), old))}, "[2,false]")

	r.aws.ShiftClock(2 * reviewLife)
	later := rigOn(t, r.aws, "stack-2", queues)
	fresh := later.plan(nil)
	waitFor(t, func() bool { return r.aws.Stacks()[must(archiveOf(old)).StackName] == "" })
	equal(t, []any{r.aws.Stacks()["theirs"], must(later.job(nil).CanApply(t.Context(), fresh))},
		`["REVIEW_IN_PROGRESS",true]`)
}

func TestASpeculativePlanMakesNoStackToPlanIn(t *testing.T) {
	r := newRig(t, queues)
	r.request.PlanOnly, r.request.Speculative = true, true
	_, err := r.job(nil).Plan(t.Context(), r)
	contains(t, fmt.Sprint(err), "no stack to plan against")
	equal(t, []any{r.statuses(), r.aws.ChangeSets()}, `["",0]`)
}
