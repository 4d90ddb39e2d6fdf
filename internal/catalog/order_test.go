package catalog_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnOutputThatIsTextFillsOnlyAListWithASeparator(t *testing.T) {
	s := Start(t)
	s.Publish("net", Write(t, FakeFile, Says("a,b")))
	s.Order("net", "lo", nil, "succeeded")
	dir := Write(t, "tf/main.tf", `variable "Zones" { type = list(string) }`, "app.yaml", `
Parameters: {Zones: {Type: CommaDelimitedList, AllowedValues: [a, b]}}
Resources: {Queue: {Type: AWS::SQS::Queue}}`)
	s.CLI("publish", dir+"/app.yaml")
	s.CLI("publish", dir+"/tf")
	s.Apply(`
kind: Credential
name: aws
type: aws
fields: {access_key: a, secret_key: b}
---
kind: ServiceAccount
name: aws
cloud: aws
account_id: "123456789012"
credential: aws
locations: [us-east-1]`)
	linked := Object{"Zones": Object{"$output": "lo.says"}}
	Equal(t, len(s.Check(Object{"item": "app", "account": "aws", "parameters": linked})), "0")
	Contains(t, s.Check(Object{"item": "tf", "account": "aws", "parameters": linked})[0],
		"this must be a list, and is text")
}
