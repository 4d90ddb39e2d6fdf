package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// ec2 calls moto behind cmpd's back.
func (m *moto) ec2(t *testing.T, query string) string {
	request := Must(http.NewRequest(http.MethodPost, m.direct, strings.NewReader("Version=2016-11-15&Action="+query)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization",
		"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	reply := Must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	body := string(Must(io.ReadAll(reply.Body)))
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", query, body)
	}
	return body
}

func TestPeerAWSDriftIsFoundMarkedAndPutRight(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	useMoto(s, m)
	s.Publish("net", Write(t, "main.tf", `
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { team = "web" }
}
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_internet_gateway" "untouched" {}
resource "terraform_data" "always" { input = timestamp() }
output "vpc" { value = aws_vpc.main.id }
output "subnet" { value = aws_subnet.a.id }`))
	s.CLI("order", "net", "--stack", "n", "--location", "us-east-1")
	Contains(t, s.CLI("drift", "n"), "No drift was found")
	stack := s.Stack("n")
	state := s.Get("/stacks/n/state").String()
	m.ec2(t, "CreateTags&ResourceId.1="+stack.Text("outputs.vpc")+"&Tag.1.Key=team&Tag.1.Value=intruder")
	m.ec2(t, "DeleteSubnet&SubnetId="+stack.Text("outputs.subnet"))

	got := &Inbox{}
	s.Apply("{kind: Notifier, name: chat, type: slack, events: [stack.drifted], url: " + NewService(t, got).URL +
		"/chat}")
	check := s.Operate("n", Object{"operation": "CheckDrift"}, "succeeded")
	Equal(t, ChangesOf(check, "drift"), `["delete aws_subnet.a","update aws_vpc.main"]`)
	Equal(t, Attribute(check.List("drift"), "aws_vpc.main", "tags.team"), "web -> intruder")
	stack = s.Stack("n")
	Equal(t, []string{stack.Text("status"), stack.Text("drifted"), stack.Text("drift_order")}, `["active","true","`+
		check.Text("id")+`"]`)
	Equal(t, s.CIs("stack=n", "drifted"), `["false","false","true","true"]`)
	Equal(t, len(s.Get("/stacks?drifted=true").List("items")), "1")
	Equal(t, s.Get("/stacks/n/state").String(), state)
	Contains(t, got.Await(t, "/chat", 1)[0].Text("text"), "changed outside cmpd", "delete aws_subnet.a")
	Contains(t, m.vpcs("us-east-1"), "intruder")

	s.CLI("update", "n")
	Equal(t, s.Stack("n").At("drifted"), "false")
	Equal(t, s.CIs("stack=n", "drifted"), `["false","false","false","false"]`)
	m.ec2(t, "DescribeSubnets&SubnetId.1="+s.Stack("n").Text("outputs.subnet"))
	if strings.Contains(m.vpcs("us-east-1"), "intruder") {
		t.Error("the tag was not put right")
	}
}
