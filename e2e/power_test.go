package e2e

import (
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/platform/awsapi"
	. "cmpd/internal/server/servertest"
)

func TestStopAndStartSwitchAStacksMachinesOnAWS(t *testing.T) {
	s, m := StartProcess(t), startMoto(t)
	useMoto(s, m)
	s.Apply("{kind: ConfigProvider, name: machines, source: " + Write(t, "machines.yaml", `
AWSTemplateFormatVersion: "2010-09-09"
Resources:
  Web: {Type: "AWS::EC2::Instance", Properties: {ImageId: ami-12c6146b, InstanceType: t3.micro}}
  Data:
    Type: AWS::RDS::DBInstance
    Properties: {DBInstanceIdentifier: data, DBInstanceClass: db.t3.micro, Engine: postgres, AllocatedStorage: "20", StorageType: gp3, MasterUsername: app, MasterUserPassword: made-up-password}
`, "queue.yaml", `Resources: {Jobs: {Type: "AWS::SQS::Queue"}}`) + "}\n---\n" +
		"{kind: CatalogItem, name: machines, config_provider: machines, template: machines.yaml}\n---\n" +
		"{kind: CatalogItem, name: queue, config_provider: machines, template: queue.yaml}")
	s.Apply(strings.ReplaceAll(s.CLI("prices", "import", "../internal/costs/awsprices/testdata/made-up.csv"), "eu-west-1", "us-east-1"))
	Contains(t, s.CLI("order", "machines", "--stack", "p", "--location", "us-east-1", "--preview"),
		"Cost: 0.00 → 5115.00 USD a month (+5115.00), without parts of 2 resources\n", "Data: 0.00 → 4385.00",
		"Web: 0.00 → 730.00, without its root volume")
	s.CLI("order", "machines", "--stack", "a", "--location", "us-east-1")
	s.CLI("order", "queue", "--stack", "q", "--location", "us-east-1")
	Equal(t, []string{s.Get("/stacks/a/operations").Column("items", "name"), s.Get("/stacks/q/operations").Column("items", "name")}, `["Stop Start",""]`)
	states := func() []string {
		route, key := awsapi.NewRoute("us-east-1", map[string]string{"AWS_ENDPOINT_URL": m.direct}), awsapi.Key("id", "secret", "")
		ask := func(service, version, action string) awsapi.Element {
			return Must(route.Query(t.Context(), key, awsapi.Service{Name: service, Version: version}, action, url.Values{}))
		}
		return append(s.CIs("stack=a", "attributes.state"),
			ask("ec2", "2016-11-15", "DescribeInstances").At("reservationSet/item/instancesSet/item/instanceState/name"),
			ask("rds", "2014-10-31", "DescribeDBInstances").At("DescribeDBInstancesResult/DBInstances/DBInstance/DBInstanceStatus"))
	}
	for range 2 {
		Contains(t, s.CLI("run", "a", "Stop"), "Web is off", "Data is off")
		Equal(t, states(), `["off","off","stopped","stopped"]`)
		Equal(t, s.Stack("a").At("monthly_cost"), "5")
	}
	s.CLI("run", "a", "Start")
	Equal(t, states(), `["on","on","running","available"]`)
	Equal(t, s.Get("/costs").At("total.monthly"), "5115")
}

// TestPeerAnEnvironmentOfTwoEnginesIsStoppedAndHasNotDriftedOnAWS orders the shipped example.
func TestPeerAnEnvironmentOfTwoEnginesIsStoppedAndHasNotDriftedOnAWS(t *testing.T) {
	s := startForAWS(t)
	useMoto(s, startMoto(t))
	s.CLI("apply", "-f", "../examples/cloudformation", "-f", "../examples/shop")
	Contains(t, s.CLI("order", "shop", "--environment", "dev", "--location", "us-east-1", "--set", "name=shop"), `address = "10.30.`, "arn:aws:sqs")
	s.CLI("run", "dev-app", "Stop")
	s.CLI("drift", "dev-app")
	Equal(t, []any{s.CIs("stack=dev-app", "attributes.state"), s.Stack("dev-app").Text("drifted")}, `[["off"],"false"]`)
	s.CLI("destroy", "--environment", "dev")
	Equal(t, s.Get("/environments/dev").Text("status"), "terminated")
}
