package e2e

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestPeerAWSResourcesAreMappedInTheirOwnRegions(t *testing.T) {
	s := startForAWS(t)
	useMoto(s, startMoto(t))
	s.Publish("mixed", Write(t, "main.tf", `
resource "aws_vpc" "far" {
  region     = "us-east-1"
  cidr_block = "10.1.0.0/16"
}
resource "aws_route_table" "far" {
  region = "us-east-1"
  vpc_id = aws_vpc.far.id
}
resource "aws_ec2_managed_prefix_list" "far" {
  region         = "us-east-1"
  name           = "far"
  address_family = "IPv4"
  max_entries    = 1
  tags           = { team = "network" }
}
resource "aws_s3_bucket" "logs" { bucket = "logs" }
resource "aws_s3_bucket_ownership_controls" "logs" {
  bucket = aws_s3_bucket.logs.id
  rule { object_ownership = "BucketOwnerPreferred" }
}
resource "aws_s3_bucket_public_access_block" "logs" { bucket = aws_s3_bucket.logs.id }
resource "aws_sns_topic" "events" {
  name = "events"
  tags = { team = "web", key = sensitive(join("-", ["canary", "3c2b1a", "tag"])) }
}
resource "aws_iam_role" "run" {
  name = "run"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}`))
	s.CLI("order", "mixed", "--stack", "mixed", "--location", "eu-west-1")

	only := func(class string) Value { return s.Get("/cis?stack=mixed&class=" + class).At("items.0") }
	datacenter := func(class string) string {
		ci := only(class)
		for _, relation := range s.Get("/cis/" + ci.Text("id") + "/relations").List("items") {
			if relation.Text("type") == "Hosted on::Hosts" {
				return s.Get("/cis/" + relation.Text("child")).Text("object_id")
			}
		}
		return ""
	}
	for class, want := range map[string]string{
		"network": "us-east-1", "route_table": "us-east-1", "cmp_resource": "us-east-1",
		"cloud_object_storage": "eu-west-1", "cloud_topic": "eu-west-1", "cloud_identity": "global",
	} {
		Equal(t, class+" in "+datacenter(class), class+" in "+want)
	}
	Equal(t, only("cloud_object_storage").At("object_id"), "arn:aws:s3:::logs")
	Equal(t, only("cloud_topic").At("attributes.tags"), `{"key":"(sensitive)","team":"web"}`)
	Equal(t, only("cmp_resource").At("attributes.tags"), `{"team":"network"}`)
	Equal(t, only("route_table").At("attributes.network"), only("network").Text("id"))
	Equal(t, len(s.CIs("class=network", "id")), "1")
	bucket := only("cloud_object_storage").Text("id")
	Equal(t, s.CIs("class=resource_part&query=part_of="+bucket, "object_id"), `["logs","logs"]`)
	_, page := s.PageReader("olga", "operator")("/cmdb?stack=mixed")
	Contains(t, page, "2 parts")
	Equal(t, strings.Count(page, ">aws_s3_bucket_public_access_block.logs<"), "1")

	// Another stack holds on to these by a data source, by a name, and by an ARN within a text.
	s.Publish("user", Write(t, "main.tf", `
data "aws_vpc" "far" {
  region     = "us-east-1"
  cidr_block = "10.1.0.0/16"
}
resource "terraform_data" "reader" { input = data.aws_vpc.far.cidr_block }
resource "aws_iam_role_policy" "named" {
  role   = "run"
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "s3:ListAllMyBuckets", Resource = "*" }] })
}
resource "terraform_data" "text" { input = jsonencode({ Resource = "arn:aws:s3:::logs/*" }) }`))
	s.CLI("order", "user", "--stack", "user", "--location", "eu-west-1")
	Contains(t, strings.Join(strings.Fields(s.CLI("destroy", "mixed", "--preview")), " "),
		"Impact: 3 things outside the stack",
		"aws_vpc.far terraform_data.reader in the stack user (admin) depends on it",
		"aws_s3_bucket.logs terraform_data.text in the stack user (admin) has its id in input",
		"aws_iam_role.run terraform-")
	s.Hidden("canary-3c2b1a-tag")
	s.Refused("kind: ResourceMapping\nname: thing\nclass: cmdb_ci_network\nlocation: zone | gogle_region",
		`there is no filter "gogle_region"`)
}
