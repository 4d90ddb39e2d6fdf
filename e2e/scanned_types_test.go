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

	"cmpd/internal/format/jsonval"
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

// portraits describes the CIs of a query by what no server's own ids are part of, by class and object_id.
func portraits(s *Server, query string) map[string]string {
	names := map[string]string{}
	for _, ci := range s.Get("/cis?limit=1000").List("items") {
		names[ci.Text("id")] = ci.Text("class") + " " + ci.Text("object_id")
	}
	described := map[string]string{}
	for _, ci := range s.Get("/cis?limit=1000&" + query).List("items") {
		var lines []string
		for name, value := range ci.At("attributes").Any.(Object) {
			if text := jsonval.Text(value); names[text] == "" && !strings.HasPrefix(text, "http") { // a queue's URL has the host that was called
				lines = append(lines, name+": "+text)
			}
		}
		// The other end of a relation may be a resource that only one of two servers has.
		for _, relation := range s.Get("/cis/" + ci.Text("id") + "/relations").List("items") {
			if relation.Text("parent") == ci.Text("id") && !strings.HasPrefix(relation.Text("type"), "Contains") {
				lines = append(lines, relation.Text("type")+" "+names[relation.Text("child")])
			} else if relation.Text("child") == ci.Text("id") && strings.HasPrefix(relation.Text("type"), "Contains") {
				lines = append(lines, "within "+names[relation.Text("parent")])
			}
		}
		slices.Sort(lines)
		described[names[ci.Text("id")]] = strings.Join(lines, "\n")
	}
	return described
}

// requiredArguments are those without which the provider plans no such resource. Their values are ignored.
var requiredArguments = map[string]string{
	"aws_subnet":          `vpc_id = "a"`,
	"aws_instance":        "ami = \"a\"\ninstance_type = \"t3.micro\"",
	"aws_ebs_volume":      "availability_zone = \"a\"\nsize = 1",
	"aws_lb":              `subnets = ["a"]`,
	"aws_db_instance":     `instance_class = "a"`,
	"aws_rds_cluster":     `engine = "aurora-postgresql"`,
	"aws_dynamodb_table":  `name = "first"`,
	"aws_iam_role":        `assume_role_policy = "{}"`,
	"aws_lambda_function": "function_name = \"a\"\nrole = \"arn:aws:iam::123456789012:role/a\"\nimage_uri = \"a\"",
}

// The provider imports the resources, since it would wait minutes for those that it makes. That also shows that each
// can be imported by the id which the scan has for it.
func TestPeerAScanAndTerraformMakeTheSameCIOfAResourceOnAWS(t *testing.T) {
	s, scanner := startForAWS(t), NewProcess(t, "--offline").StartSeeded()
	m := startMoto(t)
	m.python(t, "testdata/estate.py")
	inOneRegion(s, m)
	inOneRegion(scanner, m)
	Equal(t, scanner.Scan("dev").At("failures"), "[]")
	scanner.Hidden("canary-in-the-cloud", awsCanary)

	var template strings.Builder
	for _, resourceType := range awslist.Names() {
		for _, resource := range Must(listThrough(t, m, resourceType, nil)).Resources {
			if jsonval.At(resource.Attributes, "tags.team") != nil {
				fmt.Fprintf(&template, "import {\nto = %s.it\nid = %q\n}\n", resourceType, resource.ID)
				fmt.Fprintf(&template, "resource %q \"it\" {\n%s\nlifecycle { ignore_changes = all }\n}\n",
					resourceType, requiredArguments[resourceType])
			}
		}
	}
	s.Publish("all", Write(t, "main.tf", template.String()))
	s.CLI("order", "all", "--stack", "all", "--location", "eu-west-1")
	scanned, ofStack := portraits(scanner, "unowned=true"), portraits(s, "stack=all")
	Equal(t, len(ofStack), fmt.Sprint(len(awslist.Names())))
	for name, want := range ofStack {
		// On moto, the provider reads neither the subnet nor the address of a NAT gateway that it imports.
		if strings.HasPrefix(name, "cmdb_ci_nat_gateway ") {
			Contains(t, scanned[name], strings.Split(want, "\n")...)
		} else if scanned[name] != want {
			t.Errorf("of %s, a scan has\n%s\n\nand a stack has\n%s", name, scanned[name], want)
		}
	}
	scan := s.Scan("dev")
	Equal(t, []any{scan.At("failures").Any, scan.At("gone").Any, len(s.CIs("unowned=true", "id")) + len(ofStack)},
		fmt.Sprintf("[[],0,%d]", len(scanned)))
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
	Equal(t, len(s.CIs("unowned=true", "id"))+16, scan.Text("found"))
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
	for _, name := range []string{"aws_ecs_service", "aws_glacier_vault", "aws_kms_key"} {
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
