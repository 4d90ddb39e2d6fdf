package cloudformation

import (
	"testing"

	"cmpd/internal/driver/cloudformation/cfntest"
	"cmpd/internal/driver/drivertest"
)

const ofTheSuite = `
Parameters:
  text: {Type: String, Default: one}
  secret: {Type: String, NoEcho: true, Default: none}
  fail: {Type: String, Default: "no"}
  slow: {Type: String, Default: "no"}
Conditions:
  Fails: !Equals [!Ref fail, "yes"]
  IsSlow: !Equals [!Ref slow, "yes"]
Resources:
  Main:
    Type: AWS::SNS::Topic
    Properties: {DisplayName: !Ref text, Tags: [{Key: secret, Value: !Ref secret}]}
  Failing: {Type: AWS::SNS::Topic, Condition: Fails, DependsOn: Main}
  Slow: {Type: AWS::SNS::Topic, Condition: IsSlow, DependsOn: Main}
Outputs:
  text: {Value: !Ref text}
`

func TestConformance(t *testing.T) {
	drivertest.Conformance(t, func(t *testing.T) drivertest.Subject {
		aws := cfntest.Start(t)
		aws.Fail(cfntest.Create, "Failing", "it was asked to")
		aws.Hold("Slow")
		return drivertest.Subject{
			Driver: fast, Engine: Engine, Env: aws.Env(), Path: "main.yaml", BrokenPath: "broken.yaml",
			Files:  map[string]string{"main.yaml": ofTheSuite, "broken.yaml": "Resources:\n  A:\n    Type: A::B: c\n"},
			Finish: func() { aws.Release("Slow") },
		}
	})
}
