package e2e

import "testing"

func TestAWSResourcesAreMappedInTheirOwnRegions(t *testing.T) {
	s := startForAWS(t)
	s.useMoto(startMoto(t))
	s.publish("mixed", write(t, "main.tf", `
resource "aws_vpc" "far" {
  region     = "us-east-1"
  cidr_block = "10.1.0.0/16"
}
resource "aws_route_table" "far" {
  region = "us-east-1"
  vpc_id = aws_vpc.far.id
}
resource "aws_internet_gateway" "far" {
  region = "us-east-1"
  tags   = { team = "network" }
}
resource "aws_s3_bucket" "logs" { bucket = "logs" }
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
	s.cli("order", "mixed", "--stack", "mixed", "--location", "eu-west-1")

	only := func(class string) value { return s.get("/cis?stack=mixed&class=" + class).at("items.0") }
	datacenter := func(class string) string {
		ci := only(class)
		for _, relation := range s.get("/cis/" + ci.text("id") + "/relations").list("items") {
			if relation.text("type") == "Hosted on::Hosts" {
				return s.get("/cis/" + relation.text("child")).text("object_id")
			}
		}
		return ""
	}
	for class, want := range map[string]string{
		"network": "us-east-1", "route_table": "us-east-1", "cmp_resource": "us-east-1",
		"cloud_object_storage": "eu-west-1", "cloud_topic": "eu-west-1", "cloud_identity": "global",
	} {
		equal(t, class+" in "+datacenter(class), class+" in "+want)
	}
	equal(t, only("cloud_object_storage").at("object_id"), "arn:aws:s3:::logs")
	equal(t, only("cloud_topic").at("attributes.tags"), `{"key":"(sensitive)","team":"web"}`)
	equal(t, only("cmp_resource").at("attributes.tags"), `{"team":"network"}`)
	equal(t, only("route_table").at("attributes.network"), only("network").text("id"))
	equal(t, len(s.cis("class=network", "id")), "1")
	s.hidden("canary-3c2b1a-tag")
	s.refused("kind: ResourceMapping\nname: thing\nclass: cmdb_ci_network\nlocation: zone | gogle_region", `there is no filter "gogle_region"`)
}
