package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// ec2 calls moto behind cmpd's back.
func (m *moto) ec2(t *testing.T, query string) string {
	request := must(http.NewRequest(http.MethodPost, m.direct, strings.NewReader("Version=2016-11-15&Action="+query)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/ec2/aws4_request, SignedHeaders=host, Signature=0")
	reply := must(http.DefaultClient.Do(request)) //nolint:bodyclose // closed on the next line
	defer reply.Body.Close()
	body := string(must(io.ReadAll(reply.Body)))
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", query, body)
	}
	return body
}

func TestAWSDriftIsFoundMarkedAndPutRight(t *testing.T) {
	s := startForAWS(t)
	m := startMoto(t)
	s.useMoto(m)
	s.publish("net", write(t, "main.tf", `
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
	s.cli("order", "net", "--stack", "n", "--location", "us-east-1")
	contains(t, s.cli("drift", "n"), "No drift was found")
	stack := s.stack("n")
	state := s.get("/stacks/n/state").String()
	m.ec2(t, "CreateTags&ResourceId.1="+stack.text("outputs.vpc")+"&Tag.1.Key=team&Tag.1.Value=intruder")
	m.ec2(t, "DeleteSubnet&SubnetId="+stack.text("outputs.subnet"))

	got := &inbox{}
	s.apply("{kind: Notifier, name: chat, type: slack, events: [stack.drifted], url: " + newService(t, got).URL + "/chat}")
	check := s.operate("n", object{"operation": "CheckDrift"}, "succeeded")
	equal(t, changesOf(check, "drift"), `["delete aws_subnet.a","update aws_vpc.main"]`)
	equal(t, attribute(check.list("drift"), "aws_vpc.main", "tags.team"), "web -> intruder")
	stack = s.stack("n")
	equal(t, []string{stack.text("status"), stack.text("drifted"), stack.text("drift_order")}, `["active","true","`+check.text("id")+`"]`)
	equal(t, s.cis("stack=n", "drifted"), `["false","false","true","true"]`)
	equal(t, len(s.get("/stacks?drifted=true").list("items")), "1")
	equal(t, s.get("/stacks/n/state").String(), state)
	contains(t, got.await(t, "/chat", 1)[0].text("text"), "changed outside cmpd", "delete aws_subnet.a")
	contains(t, m.vpcs("us-east-1"), "intruder")

	s.cli("update", "n")
	equal(t, s.stack("n").at("drifted"), "false")
	equal(t, s.cis("stack=n", "drifted"), `["false","false","false","false"]`)
	m.ec2(t, "DescribeSubnets&SubnetId.1="+s.stack("n").text("outputs.subnet"))
	if strings.Contains(m.vpcs("us-east-1"), "intruder") {
		t.Error("the tag was not put right")
	}
}

func TestEnginesCheckForDriftOnScheduleAndGiveWay(t *testing.T) {
	s := start(t, "--workers", "1", "--provider-dir", tool(t, "providers/plugins"))
	flags := t.TempDir()
	dir := write(t, "main.tf", `data "external" "wait" {
  program = ["sh", "-c", "while test -e `+flags+`/hold; do touch `+flags+`/held; sleep 0.1; done; echo {}"]
}`)
	s.item("shapes")
	s.publish("app", dir)
	s.order("app", "a", nil, "succeeded")
	s.refused("{kind: CatalogItem, name: app, config_provider: app, template: ., drift_interval: often}", "drift_interval", "such as 30m")
	s.publish("app", dir, "drift_interval: 1s")
	eventually(t, "a check has run", func() bool { return s.stack("a").text("drift_checked_at") != "" })

	rewrite(t, flags, "hold", "")
	eventually(t, "a check holds the only worker", func() bool { return exists(flags + "/held") })
	check := s.get("/orders?operation=CheckDrift").at("items.0")
	equal(t, []string{check.text("requester"), s.stack("a").text("status")}, `["cmpd","active"]`)
	s.order("shapes", "s", nil, "succeeded")
	contains(t, s.await(check, "cancelled").text("error"), "gave way")
	s.operate("a", object{"operation": "AbandonStack"}, "succeeded")
}
