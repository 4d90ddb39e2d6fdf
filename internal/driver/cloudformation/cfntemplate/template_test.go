package cfntemplate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

const oneTopic = "Resources: {Topic: {Type: AWS::SNS::Topic}}\n"

func read(t *testing.T, name, text string) *Template {
	t.Helper()
	template, err := Read(name, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if text := jsonval.Text(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestWhatIsATemplate(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"a.yml", oneTopic, true},
		{"a.template", `{"Resources": {"A": {"Type": "Custom::Thing"}}}`, true},
		{"a.yaml", "AWSTemplateFormatVersion: 2010-09-09", true},
		{"broken.yaml", "Resources:\n  A:\n    Type: AWS::SNS::Topic\n   B: [", true},
		{"broken.json", `{"Resources": {"A": {"Type": "AWS::SNS::Topic",}}}`, true},
		{"noted.json", "// a note\n" + `{"AWSTemplateFormatVersion": "2010-09-09"}`, true},
		{"a.md", oneTopic, false},
		{"empty.yaml", "", false},
		{"serverless.yml", "service: a\nresources:\n  " + oneTopic, false},
		{"policy.json", `{"Statement": [{"Resources": ["arn:aws:s3:::a"]}]}`, false},
		{"list.json", `{"Resources": [{"Type": "AWS::SNS::Topic"}]}`, false},
		{"map.yaml", "kind: ConfigMap\ndata:\n  t: |\n    AWSTemplateFormatVersion: x\n    " + oneTopic, false},
		{"chart.yaml", "{{ if .Values.Resources }}\nhost: '::1'\n{{ end }}: [", false},
	} {
		if got := Is(c.name, []byte(c.text)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestABrokenTemplateNamesItsLine(t *testing.T) {
	bomb := "Metadata:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"Resources:\n  A:\n    Type: a: b\n", "t:3: mapping values are not allowed"},
		{"{\n\"Resources\": {\n\"A\": 1,\n}}", "t:4: invalid character '}'"},
		{"{\n\"Resources\": {\n\"A\": {}}}", "t:3: the resource A needs a Type"},
		{"#\nResources:\n  A:\n    Type: A::B\n    X: 1\n   Y: 2\n  B: 1\n", "t:6: did not find expected key"},
		{"#\nResources:\n  A: [\n  1]\n  B: [1, 2\n  C:\n    D: 1\n", "t:5: did not find expected ',' or ']'"},
		{"#\nResources:\n\tA: 1\n", "t:3: found character that cannot start any token"},
		{"Description: x\n", "t:1: a template needs at least one entry"},
		{oneTopic + "Output: {}", `t:2: a template has no section Output; did you mean "Outputs"?`},
		{oneTopic + "Outputs:\n  A: {Value: !Ref Topik}", "t:3: there is no parameter or resource Topik"},
		{oneTopic + "Outputs:\n  A: {Description: x}", "t:3: the output A needs a Value"},
		{oneTopic + "Parameters: [A]", "t:2: Parameters must be an object"},
		{oneTopic + "Parameters:\n  A: {Type: string}", "t:3: the parameter A has the type string"},
		{
			oneTopic + "Parameters:\n  A: {Type: Number, MinValue: x}",
			"t:3: the parameter A has a MinValue that is no number",
		},
		{oneTopic + "Parameters:\n  a_b: {Type: String}", "t:3: the parameter a_b may have only letters"},
		{oneTopic + "Metadata: !Rain::Embed x", "t:2: CloudFormation has no tag !Rain::Embed"},
		{oneTopic + "Outputs:\n  A: {Value: !Reff Topic}", `t:3: CloudFormation has no tag !Reff; did you mean "!Ref"`},
		{oneTopic + "Transform: Own\nMetadata: [!Own x]", "t:3: CloudFormation has no tag !Own"},
		{"Resources:\n  A:\n    Type: A::B\n    DependsOn: B", "t:4: A depends on B, which is no resource"},
		{"Resources:\n  A:\n    Type: A::B\n    Condition: C", "t:4: there is no condition C"},
		{"Metadata: &a [*a]", "t:1: this is nested more than 200 levels deep"},
		{"Metadata: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "t:1: this is nested more"},
		{`{"a":` + strings.Repeat("[", 100_000), "t:1: invalid character '[' exceeded max depth"},
		{bomb, "with its aliases written out, the template is too large"},
		{oneTopic + "#" + strings.Repeat("x", MaxBytes), "CloudFormation takes 1 MB at most"},
	} {
		text, want := c[0], c[1]
		if _, err := Read("t", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestFunctionsThatAreNotRefused(t *testing.T) {
	read(t, "a.yaml", oneTopic+`
Transform: [AWS::LanguageExtensions, Own]
Metadata: [!ToJsonString {}, !Length [], !GetStackOutput {}, !RefAll x, !!str 1, {"Fn::Own": x}]`)
	fromAWS, err := Parse("a.yaml", []byte("Metadata: !Newer x"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, fromAWS.body, `{"Metadata":{"Fn::Newer":"x"}}`)
}

func TestYAMLReadsAsItsJSON(t *testing.T) {
	const inJSON = "{\n\t\"AWSTemplateFormatVersion\": \"2010-09-09\", " +
		`"Resources": {"A": {"Type": "A::B", "Properties": {` +
		`"On": true, "Id": "012", "N": 1.10, "Face": "\ud83d\ude00\/", "Z": {"Fn::GetAZs": ""},
		"B": {"Fn::Base64": {"Fn::GetAtt": ["A", "X.Y"]}}}}}}`
	const inYAML = `AWSTemplateFormatVersion: 2010-09-09
Resources:
  A:
    Type: A::B
    Properties:
      <<: &shared {On: yes, Id: 012}
      N: 1.10
      Face: 😀/
      Z: !GetAZs
      B:
        Fn::Base64: !GetAtt A.X.Y
`
	want := jsonval.Text(read(t, "a.json", inJSON).body)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(inYAML)
	for _, text := range []string{inYAML, "\ufeff" + inYAML, strings.ReplaceAll(inYAML, "\n", "\r\n"), utf16} {
		equal(t, Is("a.yaml", []byte(text)), "true")
		template := read(t, "a.yaml", text)
		equal(t, template.body, want)
		// CloudFormation has no merge keys, so it gets them written out.
		equal(t, string(template.Text), want)
	}
	equal(t, string(read(t, "a.yaml", "\ufeff# kept\r\n"+oneTopic).Text), "# kept\n"+oneTopic)
	equal(t, read(t, "a.yaml", oneTopic+oneTopic).Warnings,
		`["a.yaml:2: Resources is given twice, and the last one counts"]`)
}

const parameters = oneTopic + `
Metadata:
  AWS::CloudFormation::Interface:
    ParameterGroups:
      - {Label: {default: Network}, Parameters: [Vpc, Subnets, Gone]}
    ParameterLabels: {Vpc: {default: "Which network?"}}
Parameters:
  Name: {Type: String, MinLength: "2", MaxLength: 4, AllowedPattern: "[a-z]+|X", Default: ab}
  Count: {Type: Number, MinValue: 1, MaxValue: 9, Default: "3", ConstraintDescription: one to nine}
  Version: {Type: Number, AllowedValues: ["1.0", 2], Default: 2}
  Ports: {Type: List<Number>, MaxValue: 100, Default: "80, 81"}
  Zones: {Type: CommaDelimitedList, AllowedValues: [a, b], Default: ""}
  Pin: {Type: String, NoEcho: "true", AllowedPattern: '(?=.*\d)\w+'}
  Odd: {Type: String, AllowedPattern: "[a-z&&[^b]]+", Default: a}
  Image: {Type: "AWS::SSM::Parameter::Value<List<String>>", Default: /a/b}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>"}
  Vpc: {Type: AWS::EC2::VPC::Id}
Rules:
  Pairs:
    RuleCondition: !Equals [!Ref Count, 2]
    Assertions:
      - {Assert: !Contains [!Ref Zones, b], AssertDescription: two need zone b}
      - Assert: !Equals [!ValueOf [Vpc, DefaultSecurityGroup], x]
`

func TestTheFormComesFromParameters(t *testing.T) {
	schema := read(t, "a.yaml", parameters).Schema()
	var names []string
	for _, variable := range schema.Variables {
		names = append(names, variable.Name)
	}
	equal(t, strings.Join(names, " "), "Vpc Subnets Name Count Version Ports Zones Pin Odd Image")
	v := schema.Variable
	equal(t, []any{v("Vpc").Label, v("Vpc").Group, v("Vpc").Pool.Name, v("Vpc").HasDefault},
		`["Which network?","Network","NetworkPool",false]`)
	equal(t, []any{v("Subnets").Type.IsList(), v("Subnets").Pool.Name, v("Subnets").Pool.Filter},
		`[true,"SubnetPool",{"Network":"Vpc"}]`)
	equal(t, []any{v("Name").Bounds, v("Count").Bounds, v("Odd").Bounds},
		`[{"minLength":2,"maxLength":4,"pattern":"^(?:[a-z]+|X)$"},{"minimum":1,"maximum":9},{}]`)
	equal(t, []any{v("Count").Default, v("Ports").Default, v("Zones").Default, v("Image").Default},
		`[3,[80,81],[],"/a/b"]`)
	equal(t, []any{schema.Choices("Version"), schema.Choices("Zones"), v("Pin").Sensitive}, `[[1,2],["a","b"],true]`)

	var problems fault.Problems
	v("Zones").Check(&problems, "Zones", []any{"a,b"})
	v("Name").Check(&problems, "Name", strings.Repeat("x", 5000))
	equal(t, len(problems), "2")
}

func TestValuesAreHeldToTheirConstraints(t *testing.T) {
	template := read(t, "a.yaml", parameters)
	for _, c := range []struct {
		name  string
		value any
		want  string
	}{
		{"Name", "abcd", ""},
		{"Name", "a", "Name: this must have at least 2 characters"},
		{"Name", "abcde", "Name: this must have at most 4 characters"},
		{"Name", "abX", "Name: this must match the pattern [a-z]+|X"},
		{"Name", "ab\n", "Name: this must match the pattern [a-z]+|X"},
		{"Name", driver.UnknownValue{}, ""},
		{"Name", seal.Hide("a"), ""},
		{"Count", json.Number("10"), "Count: one to nine"},
		{"Count", json.Number("2"), "Zones: two need zone b"},
		{"Version", json.Number("3"), "Version: this must be one of 1, 2"},
		{"Ports", []any{json.Number("1"), json.Number("101")}, "Ports: this must be at most 100"},
		{"Zones", []any{"a", "c"}, "Zones: this must be one of a, b"},
		{"Pin", "abc1", ""},
		{"Pin", "abc", `Pin: this must match the pattern (?=.*\d)\w+`},
		{"Odd", "left to AWS", ""},
	} {
		var got []string
		for _, broken := range template.Validate(map[string]any{c.name: c.value}) {
			got = append(got, broken.Variable+": "+broken.Message)
		}
		equal(t, strings.Join(got, "; "), c.want)
	}
	equal(t, template.Parameter("Version").Text(json.Number("1")), "1.0")
	equal(t, template.Parameter("Ports").Text([]any{json.Number("1"), json.Number("2")}), "1,2")
}

func TestAListMayBeGivenAsText(t *testing.T) {
	v := read(t, "a.yaml", parameters).Schema().Variable
	var problems fault.Problems
	check := func(name, text string) any { return v(name).Check(&problems, name, text) }
	equal(t, []any{check("Subnets", "s-1, s-2"), check("Ports", "80,81"), check("Zones", ""), check("Name", "a,b")},
		`[["s-1","s-2"],[80,81],[],"a,b"]`)
	equal(t, len(problems), "0")
	check("Ports", "80,x")
	equal(t, []string{problems[0].Location, problems[0].Message}, `["Ports[1]","this must be a number, and is text"]`)
}

func FuzzRead(f *testing.F) {
	f.Add(`Parameters:
  A: {Type: String, Default: a, AllowedValues: [a, b], AllowedPattern: "[a-z]+", MinLength: 1}
  N: {Type: "List<Number>", Default: "1,2", MaxValue: 3}
Rules:
  R: {Assertions: [{Assert: !Contains [[a], !Ref A]}]}
Conditions: {C: !Equals [!Ref A, a]}
Metadata: {"AWS::CloudFormation::Interface": {ParameterGroups: [{Label: {default: G}, Parameters: [A]}]}}
Resources:
  Q: &q {Type: "AWS::SQS::Queue", Condition: C, Properties: {QueueName: !Sub "${A}-x"}}
  S: {<<: *q, Type: "AWS::CloudFormation::Stack", Properties: {TemplateURL: a.yaml}}
Outputs: {O: {Value: !GetAtt Q.Arn}}`)
	f.Add(`{"Resources": {"Q": {"Type": "AWS::SQS::Queue"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		Is("t.template", []byte(text))
		if template, err := Read("t.template", []byte(text)); err == nil {
			template.Schema().Try()
		} else if !strings.HasPrefix(err.Error(), "t.template:") {
			t.Errorf("the error lacks the file: %v", err)
		}
	})
}

func TestYAMLInBracesIsReadWithoutAFileName(t *testing.T) {
	template, err := ParseDeployed("{Resources: {Queue: {Type: AWS::SQS::Queue}}}")
	if err != nil || len(template.Resources) != 1 {
		t.Errorf("got %v and %v", template, err)
	}
}
