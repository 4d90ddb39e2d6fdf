package cloudformation

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntest"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

func TestCreateUpdateAndDestroy(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	equal(t, r.phase(driver.Planned), "create Dead, create Jobs")
	equal(t, r.phase(driver.Begun), "create Dead, create Jobs")
	equal(t, r.phase(driver.Finished), "create Dead, create Jobs")
	jobs := r.resource("Jobs")
	equal(t, []any{jobs.Attributes["arn"], jobs.Attributes["tags"], jobs.DependsOn},
		`["arn:aws:sqs:us-east-1:123456789012:jobs",{"team":"jobs-team"},["Dead"]]`)
	equal(t, jsonval.At(jobs.Attributes, "RedrivePolicy.deadLetterTargetArn"),
		r.resource("Dead").Attributes["arn"].(string))
	equal(t, r.snapshot().Outputs["Url"].Value, jobs.ID)
	contains(t, r.snapshot().Lineage, ":stack/app-")
	equal(t, len(r.aws.Calls("CreateChangeSet")), "0")

	r.ok(r.apply(values{"Name": "work", "Delay": "5", "Alerts": "on"}))
	equal(t, r.phase(driver.Planned), "update Dead, replace Jobs, create Topic")
	equal(t, r.resource("Jobs").Attributes["name"], "work")
	r.ok(r.apply(values{"Name": "work", "Delay": "5"}))
	equal(t, r.phase(driver.Planned), "delete Topic")
	equal(t, r.addresses(), "Dead Jobs")

	r.ok(r.destroy())
	equal(t, r.phase(driver.Finished), "delete Jobs, delete Dead")
	equal(t, []any{r.snapshot().IsEmpty(), r.snapshot().Outputs, r.aws.Existing(), r.statuses()}, `[true,{},null,""]`)
}

func TestAnUpdateWithNoChangeSucceeds(t *testing.T) {
	r := newRig(t, queues)
	r.ok(r.apply(nil))
	r.ok(r.apply(nil))
	equal(t, []any{r.logText(), r.addresses(), len(r.events)}, `["The stack is up to date.","Dead Jobs",0]`)

	plan := r.plan(nil)
	equal(t, []any{plan.Shown.Resources, plan.Shown.Outputs, r.aws.ChangeSets()}, `[[],[],0]`)
	r.ok(r.run(t.Context(), r.job(nil), plan))
	equal(t, []int{len(r.aws.Calls("UpdateStack")), len(r.aws.Calls("ExecuteChangeSet"))}, "[1,0]")
}

func TestEachStackGetsAValidNameOfItsOwn(t *testing.T) {
	aws := cfntest.Start(t)
	names := []string{"a.b", "a_b", "a-b", "a-b", "1st", "_", strings.Repeat("long.", 40)}
	for i, name := range names {
		r := rigOn(t, aws, fmt.Sprint("0193-same-start-", i), "Resources: {Topic: {Type: AWS::SNS::Topic}}")
		r.request.StackName = name
		r.ok(r.apply(nil))
	}
	equal(t, len(aws.Stacks()), fmt.Sprint(len(names)))
}

func TestNestedStacksCount(t *testing.T) {
	r := newNestedRig(t)
	r.ok(r.apply(nil))
	equal(t, r.addresses(), "Net Net/Vpc Net/Zlogs Subnet")
	equal(t, r.phase(driver.Finished), "create Net/Vpc, create Net/Zlogs, create Net, create Subnet")
	subnet := r.resource("Subnet")
	equal(t, []any{subnet.Attributes["CidrBlock"], subnet.Attributes["VpcId"] == r.resource("Net/Vpc").ID},
		`["10.0.1.0/24",true]`)
	// The nested template doesn't know that it was handed a secret.
	equal(t, []any{r.resource("Net/Vpc").Attributes["tags"], r.snapshot().Outputs["Leak"].Sensitive},
		`[{"note":"(sensitive)"},true]`)
	contains(t, r.logText(), "Warning: the CI of Subnet lacks what only its own service knows", "ec2:DescribeSubnets")

	r.ok(r.apply(values{"Token": seal.Hide("canary-token-2")}))
	equal(t, r.phase(driver.Planned), "update Net, update Net/Vpc")
	r.ok(r.destroy())
	equal(t, r.addresses(), "Net/Zlogs*")
}

func TestNoEchoValuesAreSecrets(t *testing.T) {
	r := newRig(t, `
Parameters:
  Pin: {Type: String, NoEcho: true}
  Plain: {Type: String}
Resources:
  Topic:
    Type: AWS::SNS::Topic
    Properties: {DisplayName: !Sub "pin=${Pin}", Other: !Ref Plain}
Outputs:
  Encoded: {Value: !Base64 {Ref: Pin}}
  Arn: {Value: !Ref Topic}`)
	given := values{"Pin": seal.Hide("abc"), "Plain": seal.Hide("from-an-output")}
	job := r.job(given)
	contains(t, r.logText(), "Plain gets a secret, and is not NoEcho")
	r.ok(r.run(t.Context(), job, nil))
	snapshot := r.snapshot()
	equal(t, r.resource("Topic").Attributes["DisplayName"], seal.Mask)
	equal(t, seal.Reveal(r.resource("Topic").Attributes["DisplayName"]), "pin=abc")
	equal(t, []bool{snapshot.Outputs["Encoded"].Sensitive, snapshot.Outputs["Arn"].Sensitive}, "[true,false]")
	contains(t, snapshot.Secrets, "abc", "from-an-output")

	// A password that is also another value must not hide that one from a policy.
	plan := r.plan(values{"Pin": seal.Hide("m5.24xlarge"), "Plain": "m5.24xlarge"})
	equal(t, plan.Shown.Resources[0].Attributes,
		`[{"path":"DisplayName","before":"(sensitive)","after":"(sensitive)"},`+
			`{"path":"Other","before":"(sensitive)","after":"(sensitive)"}]`)
	equal(t, []any{jsonval.At(plan.Judged.Resources[0].After, "Other"),
		jsonval.At(plan.Judged.Resources[0].After, "DisplayName")},
		`["m5.24xlarge","(sensitive)"]`)
}

func TestRetainedResourcesAreReportedOnce(t *testing.T) {
	const template = `
Parameters: {Name: {Type: String}}
Resources:
  Data:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: {BucketName: !Ref Name}
  Topic: {Type: AWS::SNS::Topic}
`
	r := newRig(t, template+"  Logs: {Type: AWS::S3::Bucket, DeletionPolicy: Retain}\n  Stuck: {Type: AWS::SNS::Topic}")
	r.ok(r.apply(values{"Name": "first"}))
	r.publish(template)
	equal(t, actions(r.plan(values{"Name": "second"}).Shown.Resources), "replace Data, forget Logs, delete Stuck")

	r.aws.Fail(cfntest.Delete, "Stuck", "it is in use")
	r.ok(r.apply(values{"Name": "second"}))
	equal(t, r.addresses(), "Data Topic Data* Logs* Stuck*")
	old := r.snapshot().Resources[2]
	equal(t, []any{old.Deposed, old.Attributes["arn"]}, `["first","arn:aws:s3:::first"]`)
	contains(t, r.logText(), "could not be deleted, and has left the stack")

	equal(t, actions(must(r.destroyJob().Plan(t.Context(), r)).Shown.Resources), "forget Data, delete Topic")
	r.ok(r.destroy())
	equal(t, []any{r.addresses(), r.snapshot().IsEmpty(), r.aws.Existing()},
		`["Data*",true,["Data","Data","Logs","Stuck"]]`)
}

func TestANestedStackThatIsRetainedKeepsAllItHolds(t *testing.T) {
	r := newRig(t, strings.Replace(parent, "  Net:\n", "  Net:\n    DeletionPolicy: Retain\n", 1), "parts/net.yaml",
		network)
	r.request.Bucket = "artifacts"
	r.ok(r.apply(nil))
	r.ok(r.destroy())
	equal(t, r.addresses(), "Net* Net/Vpc* Net/Zlogs*")
	equal(t, r.phase(driver.Planned), "delete Subnet, forget Net, forget Net/Vpc, forget Net/Zlogs")
}

func TestALargeTemplateGoesThroughTheBucket(t *testing.T) {
	r := newRig(t, queues+"# "+strings.Repeat("x", 52_000))
	_, err := fast.Prepare(t.Context(), r.newRequest(nil))
	contains(t, err, "more than 51,200 bytes", "artifact_bucket")
	r.request.Bucket = "with.dots"
	r.ok(r.apply(nil))
	contains(t, r.aws.Calls("CreateStack")[0].Get("TemplateURL"), "https://s3.us-east-1.amazonaws.com/with.dots/cmpd/")
	equal(t, actions(r.plan(values{"Alerts": "on"}).Shown.Resources), "create Topic")
}

func TestLocalCodeIsPackedAndMacrosRun(t *testing.T) {
	const template = `
Transform: AWS::Serverless-2016-10-31
Resources:
  Handler:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: src/}
  Role:
    Type: AWS::IAM::Role
    Properties: {RoleName: named, Path: /team/}`
	r := newRig(t, template, "src/app.py", "print(1)", "src/lib/util.py", "", "other.txt", "")
	r.request.Bucket = "artifacts"
	equal(t, r.plan(nil).Shown.Resources[0].Type, "AWS::Lambda::Function")
	r.ok(r.apply(nil))
	contains(t, r.resource("Role").Attributes["arn"], "arn:aws:iam::123456789012:role/team/app-")
	packed := r.aws.Objects()[strings.TrimPrefix(r.resource("Handler").Attributes["CodeUri"].(string), "s3://")]
	var names []string
	for _, file := range must(zip.NewReader(bytes.NewReader(packed), int64(len(packed)))).File {
		names = append(names, file.Name)
	}
	equal(t, names, `["app.py","lib/util.py"]`)

	equal(t, actions(r.plan(nil).Shown.Resources), "")
	r.publish(template, "src/app.py", "print(2)")
	equal(t, actions(r.plan(nil).Shown.Resources), "update Handler")
}

func TestStoredAndImportedValuesAreResolved(t *testing.T) {
	r := newRig(t, `
Parameters:
  Image: {Type: "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", Default: /images/latest}
  Groups: {Type: "List<AWS::EC2::SecurityGroup::Id>"}
Resources:
  Host:
    Type: AWS::EC2::Instance
    Properties: {ImageId: !Ref Image, SubnetId: !ImportValue ExportedSubnet, SecurityGroupIds: !Ref Groups}`)
	r.aws.Do(t, "CreateStack", url.Values{"StackName": {"shared"}, "TemplateBody": {
		"Resources: {Topic: {Type: AWS::SNS::Topic}}\nOutputs: {ExportedSubnet: {Value: subnet-7}}",
	}})
	given := values{"Groups": []any{"sg-1", "sg-2"}}
	equal(t, r.plan(given).Judged.Resources[0].After,
		`{"ImageId":"stored-images-latest","InstanceType":"(known after apply)",`+
			`"SecurityGroupIds":["sg-1","sg-2"],"SubnetId":"subnet-7","id":"(known after apply)"}`)
	r.ok(r.apply(given))
	host := r.resource("Host").Attributes
	equal(t, []any{host["ImageId"], host["SubnetId"], host["SecurityGroupIds"]},
		`["stored-images-latest","subnet-7",["sg-1","sg-2"]]`)
}

func TestKeysComeOnlyFromTheAccount(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "OWNKEY")
	r := rigOn(t, cfntest.Start(t), "stack-1", queues)
	delete(r.request.Env, "AWS_ACCESS_KEY_ID")
	_, err := fast.Prepare(t.Context(), r.newRequest(nil))
	contains(t, err, "needs an account of AWS", "AWS_ACCESS_KEY_ID")
}

func TestAnImportTakesAStackByItsName(t *testing.T) {
	const template = `
Parameters:
  Delay: {Type: Number, Default: 0}
  Pin: {Type: String, NoEcho: true}
Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties: {DelaySeconds: !Ref Delay, Note: !Ref Pin}
Outputs: {Odd: {Value: !GetAtt Jobs.Unheard}}`
	r := newRig(t, template)
	r.aws.Do(t, "CreateStack", url.Values{
		"StackName": {"ByHand"}, "TemplateBody": {template},
		"Parameters.member.1.ParameterKey": {"Delay"}, "Parameters.member.1.ParameterValue": {"7"},
		"Parameters.member.2.ParameterKey": {"Pin"}, "Parameters.member.2.ParameterValue": {"right"},
	})
	_, err := fast.Find(t.Context(), r.newRequest(nil), "Other")
	contains(t, err, "no CloudFormation stack named Other in us-east-1")

	planWith := func(given values) driver.Changes {
		r.state = must(fast.Find(t.Context(), r.newRequest(given), "ByHand"))
		return r.plan(given).Shown
	}
	equal(t, actions(planWith(values{"Pin": "right"}).Resources), "update Jobs")
	contains(t, r.logText(), `in AWS the parameter Delay is "7", and this order gives "0"`)
	equal(t, actions(planWith(values{"Pin": "wrong", "Delay": "7"}).Resources), "update Jobs")
	same := planWith(values{"Pin": "right", "Delay": "7"})
	equal(t, []any{same.Resources, same.Outputs}, "[[],[]]")

	r.ok(r.apply(values{"Pin": "right", "Delay": "8"}))
	equal(t, r.aws.Stacks(), `{"ByHand":"UPDATE_COMPLETE"}`)
}

func TestExport(t *testing.T) {
	r := newNestedRig(t)
	r.ok(r.apply(values{"Cidr": "10.1.0.0/16"}))
	dir := t.TempDir()
	exported := driver.ExportedStack{
		Template: r.request.Template, State: r.state, Values: values{"Cidr": "10.1.0.0/16"},
	}
	r.ok(fast.Export(t.Context(), exported, dir))
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(dir, name))) }
	equal(t, string(read("parts/net.yaml")), network)
	equal(t, must(jsonval.Decode(read("cmpd-parameters.json"))),
		`[{"ParameterKey":"Cidr","ParameterValue":"10.1.0.0/16"},{"ParameterKey":"Token","UsePreviousValue":true}]`)
	contains(t, string(read("EXPORTED.md")), "aws cloudformation package",
		"update-stack --region us-east-1 --stack-name "+r.awsName())
}

func TestWhatATemplateCutsOutOfASecretIsSecret(t *testing.T) {
	r := newRig(t, `
Parameters:
  Pw: {Type: String, NoEcho: true}
  Plain: {Type: String, Default: "open-text:open-tail"}
Resources:
  A: {Type: AWS::SQS::Queue, Properties: {QueueName: !Select [1, !Split [_, !Ref Pw]]}}
  B: {Type: AWS::SQS::Queue, Properties: {QueueName: !Select [1, !Split [":", !Ref Plain]]}}
  C: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: part.yaml, Parameters: {Key: !Ref Pw}}}
`, "part.yaml", `
Parameters: {Key: {Type: String}}
Resources: {D: {Type: AWS::SQS::Queue, Properties: {QueueName: !Select [0, !Split [+, !Ref Key]]}}}`)
	r.request.Bucket = "artifacts"
	const shown, masked = "q/canary-one q/canary-tail q/open-tail", "q/(sensitive) q/(sensitive) q/open-tail"
	request := r.newRequest(values{"Pw": seal.Hide("canary-one+two_canary-tail")})
	job := must(fast.Prepare(t.Context(), request))
	equal(t, request.Redactor.Text(shown), masked)

	// A worker that resumes the run has only the state, and so has whoever reads the stack later.
	_ = r.interrupt(job, "A", driver.ErrWorkerLeaving)
	fromState := func() string {
		var redactor seal.Redactor
		redactor.Add(r.snapshot().Secrets)
		return redactor.Text(shown)
	}
	equal(t, fromState(), masked)
	r.aws.Release("A")
	r.ok(r.resume(t.Context()))
	equal(t, fromState(), masked)
}
