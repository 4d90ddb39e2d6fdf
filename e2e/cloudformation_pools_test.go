package e2e

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAWSCloudFormationParametersPoolGivesWayToTheDesigners(t *testing.T) {
	s := StartProcess(t)
	useStandIn(s)
	files := Write(t,
		"net.yaml", `Resources: {Vpc: {Type: "AWS::EC2::VPC", Properties: {CidrBlock: 10.5.0.0/16}}}`,
		"guest.yaml", `
Parameters: {Vpc: {Type: "AWS::EC2::VPC::Id"}}
Resources: {Group: {Type: "AWS::EC2::SecurityGroup", Properties: {GroupDescription: web, VpcId: !Ref Vpc}}}`)
	s.CLI("publish", files+"/net.yaml")
	s.CLI("publish", files+"/guest.yaml")
	s.Order("net", "net", nil, "succeeded")
	problems := func(vpc string) string {
		return strings.Join(s.Check(Object{"item": "guest", "stack": "g", "parameters": Object{"Vpc": vpc}}), "\n")
	}
	design := func(field string) {
		s.Apply("{kind: CatalogItem, name: guest, config_provider: guest, template: guest.yaml, fields: {Vpc: " +
			field + "}}")
	}
	Contains(t, problems("vpc-default"), "not in the pool NetworkPool")

	design("{options: [vpc-default]}")
	s.Order("guest", "by-options", Object{"Vpc": "vpc-default"}, "succeeded")

	s.Apply("{kind: ResourcePool, name: Shared, options: [{value: vpc-default, when: {location: us-east-1}}]}")
	design("{pool: Shared}")
	Contains(t, problems("vpc-other"), "not in the pool Shared")
	s.Order("guest", "by-pool", Object{"Vpc": "vpc-default"}, "succeeded")

	s.Apply("{kind: CIClass, name: u_none}\n---\n{kind: ResourcePool, name: AnyText, class: u_none}")
	design("{pool: AnyText}")
	s.Order("guest", "by-text", Object{"Vpc": "vpc-other"}, "succeeded")

	design("{value: vpc-default}")
	s.Order("guest", "by-value", nil, "succeeded")
}
