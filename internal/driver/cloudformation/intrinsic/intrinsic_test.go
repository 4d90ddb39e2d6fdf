package intrinsic_test

import (
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// scopeOf gives an expression, written in YAML, with a scope for it.
func scopeOf(t *testing.T, expression string) (*intrinsic.Scope, any) {
	t.Helper()
	template, err := cfntemplate.Parse("t.yaml", []byte(`
Mappings: {Sizes: {prod: {Type: large, Zones: [a, b]}}}
Conditions:
  Prod: !Equals [!Ref Env, prod]
  Dev: !Not [!Condition Prod]
  Open: !Equals [!Ref Missing, x]
  Never: !And [!Condition Open, !Condition Dev]
  Always: !Or [!Condition Open, !Condition Prod]
  Circle: !Not [!Condition Circle]
  Typed: !Equals [true, "true"]
  HasPin: !Not [!Equals [!Ref Pin, ""]]
Outputs:
  It:
    Value: `+expression))
	if err != nil {
		t.Fatal(err)
	}
	scope := template.Scope(map[string]any{"Env": "prod", "List": []any{"x", "y"}, "Pin": seal.Hide("12,34")})
	scope.Resource = func(logicalID, attribute string) any {
		return map[string]any{"Db.": "db-1", "Db.Endpoint.Port": "5432"}[logicalID+"."+attribute]
	}
	scope.Export = func(name string) any { return map[string]any{"prod-vpc": "vpc-1"}[name] }
	return scope, template.Outputs["It"].Value
}

func TestEvaluate(t *testing.T) {
	for _, c := range [][2]string{
		{`!Ref Db`, `db-1`},
		{`!GetAtt Db.Endpoint.Port`, `5432`},
		{`!GetAtt [Db, Endpoint.Port]`, `5432`},
		{`!GetAtt Db.Other`, `?`},
		{`!ImportValue {"Fn::Sub": "${Env}-vpc"}`, `vpc-1`},
		{`!Sub "${Env}:${Db.Endpoint.Port}/${!Literal}$"`, `prod:5432/${Literal}$`},
		{`!Sub ["${Env}-${N}", {Env: own, N: 3}]`, `own-3`},
		{`!Sub "${Missing}"`, `?`},
		{`!Join ["-", !Ref List]`, `x-y`},
		{`!Join ["-", [a, !Ref "AWS::NoValue", 1]]`, `a-1`},
		{`!Join ["", ["{{resolve:", "ssm:a}}"]]`, `?`},
		{`"{{resolve:secretsmanager:db}}"`, `?`},
		{`!Select ["1", !Split ["|", "a|b"]]`, `b`},
		{`!Select [0, [a, !Ref Missing]]`, `a`},
		{`!Select [2, !Ref List]`, `?`},
		{`!Select [0, !GetAZs ""]`, `?`},
		{`!Base64 hi`, `aGk=`},
		{`!Cidr [192.168.0.0/24, 3, 5]`, `["192.168.0.0/27","192.168.0.32/27","192.168.0.64/27"]`},
		{`!Cidr ["2001:db8::/56", 2, 64]`, `["2001:db8::/64","2001:db8:0:1::/64"]`},
		{`!Cidr [255.255.255.0/24, 2, 8]`, `?`},
		{`!FindInMap [Sizes, !Ref Env, Zones]`, `["a","b"]`},
		{`!FindInMap [Sizes, dev, Type, {DefaultValue: low}]`, `low`},
		{`{A: !If [Dev, 1, !Ref "AWS::NoValue"], B: !If [Prod, 1, 2]}`, `{"B":1}`},
		{`[!If [Open, 1, 2], !If [Never, 1, 2], !If [Always, 1, 2], !If [Circle, 1, 2]]`, `["?",2,1,"?"]`},
		{`[!If [Typed, 1, 2], !If [HasPin, 1, 2]]`, `[1,1]`},
		{
			`[!Sub "p=${Pin}", !Base64 {Ref: Pin}, !Select [0, !Split [",", !Ref Pin]]]`,
			`["(sensitive)","(sensitive)","(sensitive)"]`,
		},
		{`{Condition: {StringEquals: {a: b}}}`, `{"Condition":{"StringEquals":{"a":"b"}}}`},
		{
			`[!Join x, !If [], !Select 1, !Sub [], !GetAtt 1, !FindInMap [], !Cidr [], !Not []]`,
			`["?","?","?","?","?","?","?","?"]`,
		},
	} {
		expression, want := c[0], c[1]
		scope, value := scopeOf(t, expression)
		got := jsonval.Text(jsonval.Map(scope.Evaluate(value), func(leaf any) any {
			if leaf == (driver.Pending{}) {
				return "?"
			}
			return leaf
		}))
		if got != want {
			t.Errorf("%s gives %s, want %s", expression, got, want)
		}
	}
}

func TestATextCantGrowWithoutBound(t *testing.T) {
	expression := "x"
	for range 40 {
		expression = `!Sub ["` + strings.Repeat("${a}", 10) + `", {a: ` + expression + `}]`
	}
	if scope, value := scopeOf(t, expression); intrinsic.IsKnown(scope.Evaluate(value)) {
		t.Error("it was worked out")
	}
}

func TestReferences(t *testing.T) {
	scope, value := scopeOf(t,
		`[!Sub ["${A.Arn} ${Own} ${!No}", {Own: !Ref B}], !If [Prod, !Ref B, !Ref No], !If [Open, !Ref C, !Ref D]]`)
	want := `[{"Name":"A","Attribute":"Arn"},{"Name":"B","Attribute":""},` +
		`{"Name":"C","Attribute":""},{"Name":"D","Attribute":""}]`
	if got := jsonval.Text(scope.References(value)); got != want {
		t.Error(got)
	}
}
