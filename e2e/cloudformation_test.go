package e2e

import (
	"net/url"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/driver/cloudformation/cfntest"
	. "cmpd/internal/server/servertest"
)

// These tests run on the stand-in, for what moto can't do: take time, fail, roll back and drift.

const appTemplate = `
Parameters:
  Size: {Type: String, Default: t3.micro}
  Name: {Type: String, Default: jobs, AllowedPattern: "[a-z]+", ConstraintDescription: small letters only}
  Password: {Type: String, NoEcho: true, Default: ""}
Resources:
  Data:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: {BucketName: !Sub "${Name}-data"}
  Host:
    Type: AWS::EC2::Instance
    Properties:
      InstanceType: !Ref Size
      Tags: [{Key: login, Value: !Sub "admin:${Password}"}]
  Jobs:
    Type: AWS::SQS::Queue
    DependsOn: Host
    Properties: {QueueName: !Ref Name}
Outputs:
  Login: {Value: !Sub "admin:${Password}"}
`

// useStandIn makes the stand-in the account dev, and publishes the item app.
func useStandIn(s *Server) *cfntest.AWS {
	aws := cfntest.Start(s.T)
	s.Apply(`
kind: Credential
name: aws-dev
type: aws
fields: {access_key: STANDINKEY, secret_key: ` + awsCanary + `}
---
kind: ServiceAccount
name: dev
cloud: aws
account_id: "` + cfntest.Account + `"
credential: aws-dev
locations: [` + cfntest.Region + `]
env: {AWS_ENDPOINT_URL: "` + aws.URL + `"}`)
	s.CLI("publish", Write(s.T, "app.yaml", appTemplate)+"/app.yaml")
	return aws
}

func TestAWSCloudFormationPreviewsRevisionsAndRetain(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	const password = "canary-4f1b-no-echo"
	Contains(t, s.CLIFails("order", "app", "--stack", "a.b_c", "--set", "Name=Jobs"), "small letters only")
	s.CLI("order", "app", "--stack", "a.b_c", "--set", "Password="+password, "--preview")
	Equal(t, ChangesOf(s.Get("/orders/1"), "changes"), `["create Data","create Host","create Jobs"]`)
	Equal(t, aws.Existing(), "null")
	s.CLI("order", "app", "--stack", "a.b_c", "--from-preview", "1")
	Equal(t, []int{len(aws.Calls("CreateChangeSet")), len(aws.Calls("ExecuteChangeSet")), len(aws.Stacks())}, "[1,1,1]")
	Equal(t, []string{s.Stack("a.b_c").Text("engine"), s.Stack("a.b_c").Text("outputs.Login")},
		`["cloudformation","(sensitive)"]`)

	Contains(t, s.CLIFails("update", "a.b_c", "--target", "Jobs"), "cloudformation can't update only some resources")
	Contains(t, s.CLI("update", "a.b_c"), "The stack is up to date.")
	renamed := s.Update("a.b_c", Object{"Name": "work"}, "succeeded")
	Equal(t, ChangesOf(renamed, "changes"), `["replace Data","replace Jobs"]`)
	Equal(t, s.CIs("stack=a.b_c", "name"), `["Host","work","work-data"]`)
	Contains(t, s.CLI("diff", "a.b_c", "1", "3"), "QueueName")
	s.CLI("export", "a.b_c", t.TempDir()+"/out")

	proposed := strings.Replace(appTemplate, "Outputs:", "  Topic: {Type: AWS::SNS::Topic}\nOutputs:", 1)
	Contains(t, s.CLI("plan", "a.b_c", "--dir", Write(t, "app.yaml", proposed)), "+ Topic", "Plan: 1 to create.")
	Equal(t, aws.ChangeSets(), "0")

	s.CLI("amend", "a.b_c", "--protected")
	Contains(t, s.CLIFails("destroy", "a.b_c"), "protected")
	s.CLI("amend", "a.b_c", "--protected=false")
	s.Destroy("a.b_c")
	Equal(t, []any{aws.Existing(), s.CIs("class=cloud_object_storage", "name"),
		s.CIs("class=cloud_object_storage", "stack")},
		`[["Data","Data"],["jobs-data","work-data"],["",""]]`)
	Equal(t, s.CIs("class=cloud_queue", "name"), "[]")

	s.Order("app", "a.b_c", Object{"Name": "again"}, "succeeded")
	s.Replies.Reset() // the export has the password, as it should
	s.Hidden(password, awsCanary)
}

func TestAWSCloudFormationPassesTheGate(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "approver", "web")
	s.Apply(`
kind: Policy
name: no-metal
stage: plan
when: plan.changes.some(c => c.type === 'AWS::EC2::Instance' && c.after && c.after.InstanceType === 't2.nano')
action: deny
message: Not that size.
---
kind: Policy
name: replacements
stage: plan
when: plan.changes.some(c => c.action === 'replace')
action: require_approval
approvers: [web]
---
kind: Quota
name: web
group: web
limits: [{class: vm_instance, sum: cpus, max: 4}]`)
	Contains(t, dana.Order("app", "denied", Object{"Size": "t2.nano"}, "rejected").Text("error"), "Not that size.")
	Contains(t, dana.Order("app", "large", Object{"Size": "m5.2xlarge"}, "rejected").Text("error"), "cpus")
	Eventually(t, "the rejected plans have left nothing", func() bool { return len(aws.Stacks()) == 0 })

	dana.Order("app", "shop", nil, "succeeded")
	waiting := dana.Update("shop", Object{"Name": "work"}, "awaiting_approval")
	made := len(aws.Calls("CreateChangeSet"))
	Equal(t, s.CIs("class=cloud_queue", "name"), `["jobs"]`)
	kim.Decide(waiting, "approve", "succeeded")
	Equal(t, []any{s.CIs("class=cloud_queue", "name"), len(aws.Calls("CreateChangeSet")) - made}, `[["work"],0]`)
	Equal(t, len(aws.Calls("CreateStack"))+len(aws.Calls("UpdateStack")), "0")

	s.CLI("order", "app", "--stack", "leased", "--set", "Name=brief", "--lease", "1h")
	s.SQL(`UPDATE stacks SET lease_expires_at = now() WHERE name = 'leased'`)
	s.Restart()
	Eventually(t, "the lease's end has deleted its stack", func() bool { return len(aws.Stacks()) == 1 })
}

func TestAWSCloudFormationRollsBackCancelsAndDrifts(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	aws.Fail(cfntest.Create, "Jobs", "The queue's name is taken.")
	failed := s.Order("app", "shop", nil, "failed")
	Contains(t, failed.Text("error"), "Jobs (AWS::SQS::Queue) failed: The queue's name is taken.", "ROLLBACK_COMPLETE")
	Equal(t, []any{s.CIs("stack=shop", "name"), s.CIs("class=cloud_object_storage", "name"), s.Listed("shop")},
		`[[],["jobs-data"],{}]`)
	aws.Fail(cfntest.Create, "Jobs", "")
	s.Retry(failed, "succeeded")
	Equal(t, []any{s.CIs("stack=shop", "address"), len(aws.Stacks())}, `[["Data","Host","Jobs"],1]`)

	aws.Hold("Host")
	update := s.Expect(202, "POST /stacks/shop/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"Size": "t3.large"}}).Value
	s.AwaitLog(update, "Host: UPDATE_IN_PROGRESS")
	s.CLI("cancel", update.Text("number"))
	s.Await(update, "cancelled")
	aws.Release("Host")
	Contains(t, s.OrderLog(update), "UPDATE_ROLLBACK_COMPLETE")
	Equal(t, s.CIs("class=vm_instance", "attributes.instance_type"), `["t3.micro"]`)

	aws.Drift("Host", map[string]any{"InstanceType": "t3.large"})
	check := s.Operate("shop", Object{"operation": "CheckDrift"}, "succeeded")
	Equal(t, Attribute(check.List("drift"), "Host", "InstanceType"), "t3.micro -> t3.large")
	Equal(t, s.Stack("shop").At("drifted"), "true")
	Equal(t, ChangesOf(s.Update("shop", nil, "succeeded"), "changes"), `["update Host"]`)

	aws.Fail(cfntest.Delete, "Host", "It is protected from termination.")
	s.Operate("shop", Object{"operation": "DeleteStack"}, "failed")
	Equal(t, s.CIs("stack=shop", "address"), `["Host"]`)
	aws.Fail(cfntest.Delete, "Host", "")
	s.Destroy("shop")
	Equal(t, []any{s.CIs("stack=shop", "address"), len(aws.Stacks())}, `[[],0]`)
}

func TestAWSCloudFormationOutlivesTheServer(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	aws.Hold("Jobs")
	order := s.Place("app", "shop", nil)
	s.AwaitLog(order, "Jobs: CREATE_IN_PROGRESS")
	_ = s.Signal(syscall.SIGKILL)
	s.Launch()
	s.AwaitLog(order, "Taking up the run")
	s.Restart() // a gentle stop leaves it going too
	aws.Release("Jobs")
	Equal(t, ChangesOf(s.Await(order, "succeeded"), "changes"), `["create Data","create Host","create Jobs"]`)
	Equal(t, []any{s.CIs("stack=shop", "address"), len(aws.Stacks()), len(aws.Calls("CreateStack"))},
		`[["Data","Host","Jobs"],1,1]`)
	Equal(t, strings.Count(s.OrderLog(order), "Host: CREATE_COMPLETE"), "1")
}

func TestAWSCloudFormationImportsAStackByItsName(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	aws.Do(t, "CreateStack", url.Values{
		"StackName": {"ByHand"}, "TemplateBody": {appTemplate},
		"Parameters.member.1.ParameterKey": {"Name"}, "Parameters.member.1.ParameterValue": {"old"},
	})
	Contains(t, s.CLIFails("import", "app", "--stack", "missing"), "no CloudFormation stack named missing")
	Contains(t, s.CLIFails("import", "app", "--stack", "differs", "--existing", "ByHand"), "would replace Data")
	Contains(t, s.OrderLog(s.Get("/orders/2")), `the parameter Name is "old"`)
	s.CLI("import", "app", "--stack", "shop", "--existing", "ByHand", "--set", "Name=old")
	Equal(t, []any{s.CIs("stack=shop", "name"), aws.ChangeSets()}, `[["Host","old","old-data"],0]`)
	s.CLIFails("import", "app", "--stack", "twice", "--existing", "ByHand", "--set", "Name=old")
	s.Update("shop", Object{"Size": "t3.small"}, "succeeded")
	Equal(t, aws.Stacks(), `{"ByHand":"UPDATE_COMPLETE"}`)
}

func TestAWSCloudFormationRunsInTheIPAMBlock(t *testing.T) {
	s := StartProcess(t)
	aws := useStandIn(s)
	ipam := s.UseIPAM()
	s.CLI("publish", Write(t, "server.yaml", `
Parameters:
  subnet: {Type: String, Default: office}
  address: {Type: String, Default: ""}
Resources:
  Host:
    Type: AWS::EC2::Instance
    Properties: {PrivateIpAddress: !Ref address}`)+"/server.yaml")
	// The example's block is as it comes. Its step passes on no environment.
	mapping := s.Get("/credential-mappings/aws").Any.(Object)
	mapping["block"] = "IPAM Datacenter"
	s.Apply(ValueOf(mapping).String())
	s.CLI("order", "server", "--stack", "host1")
	Equal(t, s.CIs("stack=host1", "attributes.ip_address"), `["10.0.0.1"]`)
	s.Destroy("host1")
	Contains(t, ipam.Took(), "DELETE /api/reservations/r1")

	aws.Fail(cfntest.Create, "Host", "There is no capacity.")
	s.CLIFails("order", "server", "--stack", "host2")
	Contains(t, ipam.Took(), "DELETE /api/reservations/r2")
}
