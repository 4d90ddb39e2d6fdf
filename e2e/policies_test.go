package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestPeerTheExamplePoliciesAndACPUQuotaJudgeAWSPlans(t *testing.T) {
	s := startForAWS(t)
	useMoto(s, startMoto(t))
	s.CLI("apply", "-f", "../examples/policies")
	s.Apply("{kind: Quota, name: cpus, user: admin, limits: [{class: vm_instance, sum: cpus, max: 3}]}")
	s.Publish("app", Write(t, "main.tf", `
variable "bad" { type = bool }
resource "aws_instance" "vm" {
  count         = 2
  ami           = "ami-12c6146b"
  instance_type = var.bad ? "m5.24xlarge" : "t3.micro"
  tags          = var.bad ? null : { cost-center = "7" }
}
resource "aws_s3_bucket_policy" "b" {
  bucket = "b"
  policy = jsonencode({ Statement = [{ Effect = "Allow", Action = "s3:GetObject", Principal = var.bad ? "*" : "arn:aws:iam::123456789012:root" }] })
}`))
	refusal := func(bad string) string {
		return s.CLIFails("order", "app", "--stack", "a", "--location", "us-east-1", "--set", "bad="+bad)
	}
	Contains(t, refusal("true"), "Instances may be", "needs the tag cost-center", "may not be public")
	Contains(t, refusal("false"), "the quota cpus allows 3 for cpus of cmdb_ci_vm_instance, and this would make it 4")
}

func TestTerraformsPlanHidesNoValueFromAPolicyBecauseItIsAlsoASecret(t *testing.T) {
	s := StartProcess(t)
	s.Publish("app", Write(t, "main.tf", `
variable "acl" {}
variable "password" { sensitive = true }
resource "terraform_data" "bucket" { input = var.acl }`))
	s.Apply(`{kind: Policy, name: p, stage: plan, action: deny, when: "plan.changes.some(c => c.after.input === 'public-read')"}`)
	s.Order("app", "a", Object{"acl": "public-read", "password": "public-read"}, "rejected")
}

func TestAWSCloudFormationPlansAreJudgedByTheExamplePolicies(t *testing.T) {
	s := StartProcess(t)
	useStandIn(s)
	s.CLI("apply", "-f", "../examples/policies")
	s.CLI("publish", Write(t, "site.yaml", `
Parameters:
  Size: {Type: String, Default: t3.micro}
  Acl: {Type: String, Default: Private}
  Block: {Type: String, Default: "true"}
  Reader: {Type: String, Default: "arn:aws:iam::123456789012:root"}
  Tagged: {Type: String, Default: "1"}
Conditions:
  IsTagged: !Equals [!Ref Tagged, "1"]
Resources:
  Host:
    Type: AWS::EC2::Instance
    Properties:
      InstanceType: !Ref Size
      Tags: !If [IsTagged, [{Key: cost-center, Value: 7}], !Ref AWS::NoValue]
  Files:
    Type: AWS::S3::Bucket
    Properties:
      AccessControl: !Ref Acl
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: !Ref Block, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      Tags: [{Key: cost-center, Value: 7}]
  Readers:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Files
      PolicyDocument:
        Statement: [{Effect: Allow, Action: s3:GetObject, Resource: !GetAtt Files.Arn, Principal: {AWS: !Ref Reader}}]
`)+"/site.yaml")
	for _, bad := range []struct{ parameter, value, denial string }{
		{"Size", "m5.24xlarge", "allowed-sizes denies this: Instances may be"},
		{"Tagged", "0", "required-tags denies this: Each new resource"},
		{"Acl", "PublicRead", "no-public-bucket denies this: A bucket may not be public"},
		{"Block", "false", "no-public-bucket denies this: A bucket may not be public"},
		{"Reader", "*", "no-public-bucket denies this: A bucket may not be public"},
	} {
		Contains(t, s.Order("site", "bad", Object{bad.parameter: bad.value}, "rejected").Text("error"), bad.denial)
	}
	s.Order("site", "good", nil, "succeeded")
}
