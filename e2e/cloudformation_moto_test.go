package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAWSCloudFormationExampleThroughServiceNowsBlock(t *testing.T) {
	s := StartProcess(t)
	m := startMoto(t)
	useMoto(s, m)
	s.CLI("apply", "-f", "../examples/cloudformation")
	s.CLI("apply", "-f", "testdata/servicenow-block.yaml")
	Equal(t, s.Form("job-queue").At("required"), `["Name"]`)

	Contains(t, s.CLI("order", "job-queue", "--stack", "jobs", "--location", "eu-west-1", "--set", "Name=jobs"),
		"CREATE_COMPLETE", "[Our deploy processor] info: deployed 123456789012 in eu-west-1 for admin")
	Equal(t, m.takeSigners(), `["MAPPEDKEY in eu-west-1"]`)
	Equal(t, s.CIs("stack=jobs", "class"),
		`["cmdb_ci_cloud_object_storage","cmdb_ci_cloud_queue","cmdb_ci_cloud_queue"]`)
	Contains(t, strings.Join(s.CIs("stack=jobs", "object_id"), " "), s.Stack("jobs").Text("outputs.QueueArn"))
	Equal(t, ChangesOf(s.Update("jobs", Object{"Timeout": 60}, "succeeded"), "changes"), `["update Jobs"]`)
	s.Update("jobs", nil, "succeeded")

	Contains(t, s.CLI("destroy", "jobs"), "[Our destroy processor] warn: retired: true")
	Equal(t, []any{s.CIs("class=cloud_queue", "id"), s.CIs("class=cloud_object_storage", "stack")}, `[[],[""]]`)

	b := newTab(s)
	b.signIn("ada", "admin")
	b.open("/templates")
	b.see("job-queue.yaml", "CloudFormation")
	b.open("/catalog/job-queue")
	b.see("Queue name", "From 3 to 40 characters.", "Delivery", "Seconds for a job")
	b.fill("Stack name", "mail")
	b.fill("Location", "us-east-1")
	b.fill("Queue name", "Mail")
	b.click("Order")
	b.see("The name has 3 to 40 small letters")
	b.fill("Queue name", "mail")
	b.fill("Stage", "prod")
	b.inspect("form-cloudformation")
	b.click("Order")
	b.see("Succeeded")
	Equal(t, s.CIs("class=cloud_queue", "name"), `["mail-prod","mail-prod-failed"]`)
	b.open("/stacks/mail")
	b.see("QueueArn", "mail-prod-failed")
}

// estate has, with its nested stack, a resource of each type whose CI is not known by its physical id alone.
const estate = `
Parameters:
  Vpc: {Type: AWS::EC2::VPC::Id}
Resources:
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.5.1.0/24, Tags: [{Key: Name, Value: inner}]}
  Group:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: web, VpcId: !Ref Vpc}
  Host:
    Type: AWS::EC2::Instance
    Properties: {ImageId: ami-12c6146b, InstanceType: t3.small, SubnetId: !Ref Subnet, SecurityGroupIds: [!Ref Group]}
  Address:
    Type: AWS::EC2::EIP
    Properties: {Domain: vpc}
  Role:
    Type: AWS::IAM::Role
    Properties: {RoleName: worker, Path: /team/, AssumeRolePolicyDocument: {Version: "2012-10-17", Statement: []}}
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: carts
      BillingMode: PAY_PER_REQUEST
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
  Messages:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: parts/messages.yaml}
Outputs:
  Ip: {Value: !GetAtt Host.PrivateIp}
  Host: {Value: !Ref Host}
  Subnet: {Value: !Ref Subnet}
  Group: {Value: !Ref Group}
`

const messages = `
Resources:
  Jobs: {Type: AWS::SQS::Queue, Properties: {QueueName: jobs}}
  News: {Type: AWS::SNS::Topic, Properties: {TopicName: news}}
  Files: {Type: AWS::S3::Bucket, Properties: {BucketName: estate-files}}
`

// estateReader asks Terraform's provider for the same resources, and gives the ids that its mappings would take.
const estateReader = `
variable "subnet" {}
variable "host" {}
variable "group" {}
data "aws_subnet" "it" { id = var.subnet }
data "aws_security_group" "it" { id = var.group }
data "aws_eip" "it" {}
data "aws_iam_role" "it" { name = "worker" }
data "aws_dynamodb_table" "it" { name = "carts" }
data "aws_sqs_queue" "it" { name = "jobs" }
data "aws_sns_topic" "it" { name = "news" }
data "aws_s3_bucket" "it" { bucket = "estate-files" }
resource "aws_network_interface" "own" { subnet_id = var.subnet }
output "ids" {
  value = [
    "vm_instance ${var.host}", "cloud_subnet ${data.aws_subnet.it.id}",
    "compute_security_group ${data.aws_security_group.it.id}",
    "cloud_public_ipaddress ${data.aws_eip.it.id}", "cloud_identity ${data.aws_iam_role.it.arn}",
    "cloud_database ${data.aws_dynamodb_table.it.arn}", "cloud_queue ${data.aws_sqs_queue.it.arn}",
    "cloud_topic ${data.aws_sns_topic.it.arn}", "cloud_object_storage ${data.aws_s3_bucket.it.arn}",
  ]
}`

func TestPeerAWSCloudFormationAndTerraformShareOutputsAndIdentities(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	useMoto(s, m)
	order := func(item string, more ...string) string {
		return s.CLI(append([]string{"order", item, "--stack", item, "--location", "us-east-1"}, more...)...)
	}
	// Only the last stack has the AWS provider, which takes long to start.
	s.Publish("ranges", Write(t, "main.tf", `output "free" { value = cidrsubnet("10.0.0.0/8", 8, 5) }`))
	order("ranges", "--account", "dev")
	s.CLI("publish", Write(t, "network.json", `{
  "Parameters": {"Range": {"Type": "String"}},
  "Resources": {"Vpc": {"Type": "AWS::EC2::VPC", "Properties": {"CidrBlock": {"Ref": "Range"}}}},
  "Outputs": {"id": {"Value": {"Ref": "Vpc"}}}
}`)+"/network.json")
	order("network", "--set-output", "Range=ranges.free")
	Equal(t, s.CIs("stack=network", "attributes.cidr"), `["10.5.0.0/16"]`)

	Contains(t, s.CLI("publish",
		Write(t, "estate.yaml", estate, "parts/messages.yaml", messages, "notes.txt", "")+"/estate.yaml"),
		"To order it: cmpd order estate")
	Equal(t, s.Get("/catalog-items/estate/form?account=dev&location=us-east-1").At("properties.Vpc.enum"),
		`["`+s.Stack("network").Text("outputs.id")+`"]`)
	Contains(t,
		s.CLIFails("order", "estate", "--stack", "early", "--location", "us-east-1", "--set-output", "Vpc=network.id"),
		"artifact_bucket")
	reply, err := http.DefaultClient.Do(Must(http.NewRequest(http.MethodPut, m.direct+"/files-us-east-1", nil)))
	if err != nil {
		t.Fatal(err)
	}
	reply.Body.Close()
	account := s.Get("/service-accounts/dev").Any.(Object)
	account["artifact_bucket"] = "files-{location}"
	s.Expect(200, "PUT /service-accounts/dev", account)
	order("estate", "--set-output", "Vpc=network.id")

	s.Publish("reader", Write(t, "main.tf", estateReader))
	order("reader", "--set-output", "subnet=estate.Subnet", "--set-output", "host=estate.Host", "--set-output",
		"group=estate.Group")
	var fromTerraform, fromCloudFormation []string
	for _, id := range s.Stack("reader").List("outputs.ids") {
		fromTerraform = append(fromTerraform, "cmdb_ci_"+id.String())
	}
	for _, ci := range s.Get("/cis?stack=estate").List("items") {
		if ci.Text("address") != "Messages" {
			fromCloudFormation = append(fromCloudFormation, ci.Text("class")+" "+ci.Text("object_id"))
		}
	}
	slices.Sort(fromTerraform)
	slices.Sort(fromCloudFormation)
	Equal(t, strings.Join(fromCloudFormation, "\n"), strings.Join(fromTerraform, "\n"))

	host := s.Get("/cis?class=vm_instance").At("items.0")
	Equal(t, []string{host.Text("attributes.cpus"), host.Text("attributes.state"), host.Text("attributes.ip_address")},
		`["2","on","`+s.Stack("estate").Text("outputs.Ip")+`"]`)
	Contains(t, strings.Join(s.Relations(host), "\n"), "Used by cloud_subnet", "Used by compute_security_group")
	Contains(t, strings.Join(s.Relations(s.Get("/cis?class=network").At("items.0")), "\n"), "Contained by cloud_subnet")
	Equal(t, s.CIs("class=cloud_queue", "address"), `["Messages/Jobs"]`)
	// What Terraform makes refers to the CI that CloudFormation's subnet has.
	Equal(t, s.CIs("stack=reader", "attributes.cloud_subnet"), ValueOf(s.CIs("class=cloud_subnet", "id")).String())
}
