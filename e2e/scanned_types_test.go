package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cmpd/internal/scans/awslist"
	. "cmpd/internal/server/servertest"
)

// inOneRegion stores the account dev, on moto's eu-west-1 alone.
func inOneRegion(s *Server, m *moto, more ...string) {
	s.Apply(fmt.Sprintf(`
{kind: Credential, name: aws-dev, type: aws, fields: {access_key: MAPPEDKEY, secret_key: %s}}
---
kind: ServiceAccount
name: dev
cloud: aws
account_id: "123456789012"
credential: aws-dev
locations: [eu-west-1]
env: {AWS_ENDPOINT_URL: "%s", HTTP_PROXY: "%[2]s"}
%s`, awsCanary, m.url, strings.Join(more, "\n")))
}

const oneOfMany = `
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.5.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.5.1.0/24}}
  Group: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: Web}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Address: {Type: AWS::EC2::EIP, Properties: {Domain: vpc}}
  Nat: {Type: AWS::EC2::NatGateway, Properties: {SubnetId: !Ref Subnet, AllocationId: !GetAtt Address.AllocationId}}
  Host: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-12345678, InstanceType: t3.micro, SubnetId: !Ref Subnet}}
  Disk: {Type: AWS::EC2::Volume, Properties: {AvailabilityZone: eu-west-1a, Size: 5}}
  Balancer: {Type: AWS::ElasticLoadBalancingV2::LoadBalancer, Properties: {Name: web, Subnets: [!Ref Subnet]}}
  Files: {Type: AWS::S3::Bucket, Properties: {BucketName: files}}
  Database:
    Type: AWS::RDS::DBInstance
    Properties: {DBInstanceIdentifier: main, Engine: postgres, DBInstanceClass: db.t3.micro, AllocatedStorage: "20"}
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: table
      BillingMode: PAY_PER_REQUEST
      KeySchema: [{AttributeName: id, KeyType: HASH}]
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: jobs}}
  Topic: {Type: AWS::SNS::Topic, Properties: {TopicName: events}}
  Role: {Type: AWS::IAM::Role, Properties: {RoleName: run, AssumeRolePolicyDocument: {Statement: []}}}
  Function:
    Type: AWS::Lambda::Function
    Properties: {FunctionName: run, Role: !GetAtt Role.Arn, Runtime: python3.12, Handler: index.run, Code: {ZipFile: pass}}
`

func TestAWSAScanThroughAnAgentFindsCloudFormationsResourcesAsItsOwn(t *testing.T) {
	s := StartProcess(t)
	m := startMoto(t)
	inOneRegion(s, m)
	s.CLI("publish", Write(t, "many.yaml", oneOfMany)+"/many.yaml")
	s.CLI("order", "many", "--stack", "many", "--location", "eu-west-1")

	inOneRegion(s, m, "agent_pool: dc\n---\n{kind: AgentPool, name: dc}")
	link, relayed := s.NewLink(), atomic.Int32{}
	link.LoseAnswers(func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/reply") {
			relayed.Add(1)
		}
		return false
	})
	s.AgentProcess(link.URL, s.PoolToken("dc")).Launch()
	scan := s.Scan("dev")
	Equal(t, []any{scan.At("failures").Any, scan.At("gone").Any, int(relayed.Load()) > len(awslist.Names())}, "[[],0,true]")
	unseen := slices.DeleteFunc(s.Get("/cis?stack=many").List("items"), func(ci Value) bool {
		return ci.Text("last_seen") >= scan.Text("started_at")
	})
	Equal(t, []any{len(s.CIs("stack=many", "id")), unseen}, "[16,[]]")
	// The VPC implies its default security group.
	Equal(t, s.CIs("class=compute_security_group&query=part_ofISNOTEMPTY", "name"), `["default"]`)
	Equal(t, len(s.CIs("unowned=true", "id"))+16+1, scan.Text("found"))
}

const listings = `
{kind: ResourceListing, name: aws_ssm_parameter, provider: hashicorp/aws, config: {region: "{location}"}, complete: true}
---
{kind: ResourceMapping, name: aws_ssm_parameter, class: cmdb_ci_cloud_queue, object_id: arn, attributes: {name: name, short_description: value}}
---
{kind: ResourceListing, name: aws_ecr_repository, provider: hashicorp/aws}
---
kind: ResourceListing
name: aws_route53_record
provider: hashicorp/aws
global: true
within: {type: aws_route53_zone, arguments: {zone_id: zone_id}}
---
{kind: ResourceListing, name: aws_ecs_service, provider: hashicorp/aws, config: {cluster: "${upper(1)}"}}
---
{kind: ResourceListing, name: aws_glacier_vault, provider: hashicorp/aws}
---
{kind: ResourceListing, name: aws_kms_key, provider: hashicorp/aws, engine_version: "< 1.14"}
`

const listedThings = `
import boto3
for name in "one", "two":
    boto3.client("ssm").put_parameter(Name=name, Value="canary-of-a-parameter", Type="SecureString")
    boto3.client("ecr").create_repository(repositoryName=name)
boto3.client("route53").create_hosted_zone(Name="example.com", CallerReference="a")
`

func TestPeerAResourceListingAsksTheAWSProviderOnTheWorkerAndOnAnAgent(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	m.python(t, "-c", listedThings)
	inOneRegion(s, m)
	s.Apply(listings)
	found := func(resourceType string) (ids []string) {
		for _, ci := range s.Get("/cis?limit=1000&unowned=true").List("items") {
			if ci.Text("resource_type") == resourceType {
				ids = append(ids, path.Base(ci.Text("object_id")))
			}
		}
		slices.Sort(ids)
		return ids
	}
	scanWithPatience := func() Value {
		id := s.Expect(202, "POST /service-accounts/dev/scan", nil).Text("id")
		for s.Get("/scans/"+id+"?wait=30s").Text("finished_at") == "" {
			t.Log("the scan goes on")
		}
		return s.Get("/scans/" + id)
	}
	scan := scanWithPatience()
	failures := scan.At("failures")
	Equal(t, len(scan.List("failures")), "3")
	Contains(t, failures.Text("0.type")+" "+failures.Text("0.error"), "aws_ecs_service", "Cluster not found")
	Contains(t, failures.Text("1.error"), `does not support list resource "aws_glacier_vault"`)
	Contains(t, failures.Text("2.error"), "OpenTofu and Terraform before 1.14.0 can't list", "at hand: terraform")
	Equal(t, []any{found("aws_ssm_parameter"), found("aws_ecr_repository"), len(found("aws_route53_record")), found("aws_route53_zone")},
		`[["one","two"],["one","two"],2,null]`)
	s.Hidden("canary-of-a-parameter", awsCanary)

	m.python(t, "-c", `import boto3
boto3.client("ssm").delete_parameter(Name="one")
boto3.client("ecr").delete_repository(repositoryName="one")`)
	// What is left takes one query, so the agent starts the provider no more than it must.
	for _, name := range []string{"aws_ecs_service", "aws_glacier_vault", "aws_kms_key", "aws_route53_record"} {
		s.Expect(204, "DELETE /resource-listings/"+name, nil)
	}
	inOneRegion(s, m, "agent_pool: dc\n---\n{kind: AgentPool, name: dc}")
	agent := s.AgentProcess(s.URL, s.PoolToken("dc"), "--provider-dir", tool(t, "aws/plugins"))
	agent.Args = append(agent.Args, "--data-dir", agent.DataDir())
	storeAWSProvider(agent)
	agent.Launch()
	Equal(t, scanWithPatience().At("failures"), "[]")
	// Only the listing that is marked complete has retired a CI.
	Equal(t, []any{found("aws_ssm_parameter"), found("aws_ecr_repository")}, `[["two"],["one","two"]]`)
	Equal(t, []any{len(Must(os.ReadDir(agent.DataDir()+"/prepared"))) > 0, s.Get("/agents").At("items.0.running").Any}, "[true,0]")
}
