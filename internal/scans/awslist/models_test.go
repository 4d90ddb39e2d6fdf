package awslist

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/shipped"
)

// model is AWS's description of a service, as botocore ships it.
type model struct {
	Metadata   struct{ APIVersion, EndpointPrefix, TargetPrefix, ServiceID, Protocol string }
	Operations map[string]struct {
		HTTP          struct{ RequestURI string }
		Input, Output member
		Errors        []member
	}
	Shapes map[string]modelShape
}

type member struct{ Shape, LocationName, ResultWrapper string }

type modelShape struct {
	Type               string
	Members            map[string]member
	Member, Key, Value member
	Required, Enum     []string
	Max                float64
	Error              struct{ Code string }
}

func readModel(t *testing.T, a call) model {
	folder := strings.Replace(a.service.Name, "elasticloadbalancing", "elbv2", 1)
	paths, _ := filepath.Glob("../../../.tools/aws/lib/python3.12/site-packages/botocore/data/" + folder + "/*/service-2.json")
	if len(paths) == 0 {
		t.Fatalf("there is no model of %s: scripts/test --peers installs those", folder)
	}
	var m model
	text, err := os.ReadFile(paths[len(paths)-1])
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// at follows a path in an answer. What it can't follow has no type.
func (m model) at(from modelShape, path string) modelShape {
	isXML := m.Metadata.Protocol == "ec2" || m.Metadata.Protocol == "query"
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		var next member
		for name, inner := range from.Members {
			if cmp.Or(inner.LocationName, name) == step {
				next = inner
			}
		}
		if from.Type == "list" && step == cmp.Or(from.Member.LocationName, "member") {
			next = from.Member
		} else if from.Type == "map" && slices.Contains(m.Shapes[from.Key.Shape].Enum, step) {
			next = from.Value
		}
		if from = m.Shapes[next.Shape]; from.Type == "list" && !isXML {
			from = m.Shapes[from.Member.Shape]
		}
	}
	return from
}

func (m model) checkFields(t *testing.T, from modelShape, all fields) {
	types := map[shape]string{
		aText: "string", someTexts: "string", aNumber: "integer", aFlag: "boolean",
		someBlocks: "structure", tagPairs: "structure", tagObject: "map",
	}
	for name, f := range all {
		found := m.at(from, f.path)
		if found.Type != types[f.shape] {
			t.Errorf("%s is read as %s from %s, whose type is %q", name, types[f.shape], f.path, found.Type)
		}
		m.checkFields(t, found, f.inner)
	}
}

// checkCall gives the shape of its answer.
func (m model) checkCall(t *testing.T, a call, further ...string) modelShape {
	operation, about := m.Operations[a.action], m.Metadata
	if a.service.Name != about.EndpointPrefix || a.service.Target != about.TargetPrefix ||
		a.service.Setting != strings.ToUpper(strings.ReplaceAll(about.ServiceID, " ", "_")) ||
		cmp.Or(a.service.Version, about.APIVersion) != about.APIVersion || cmp.Or(a.path, "/") != operation.HTTP.RequestURI {
		t.Errorf("%+v does not fit %+v at %s", a, about, operation.HTTP.RequestURI)
	}
	input, answer := m.Shapes[operation.Input.Shape], m.Shapes[operation.Output.Shape]
	if wrapper := operation.Output.ResultWrapper; wrapper != "" {
		answer = modelShape{Members: map[string]member{wrapper: operation.Output}}
	}
	if a.nextPage != "" {
		further = append(further, a.pageArgument)
		m.checkFields(t, answer, fields{"the next page": text(a.nextPage)})
	}
	for _, token := range []string{"NextToken", "Marker", "ExclusiveStartTableName"} {
		if _, isPaged := input.Members[token]; isPaged && a.pageArgument != token {
			t.Errorf("%s is not paged by its %s", a.name(), token)
		}
	}
	for name, value := range a.arguments {
		further = append(further, name)
		most := m.Shapes[input.Members[name].Shape].Max
		if number, _ := value.(int); most > 0 && float64(number) > most {
			t.Errorf("%s of %s is above %v", name, a.name(), most)
		}
	}
	for _, name := range further {
		if _, ok := input.Members[name]; !ok {
			t.Errorf("%s takes no %s", a.name(), name)
		}
	}
	for _, name := range input.Required {
		if !slices.Contains(further, name) {
			t.Errorf("%s needs %s", a.name(), name)
		}
	}
	return answer
}

func (m model) checkDetail(t *testing.T, d detail) {
	m.checkFields(t, m.checkCall(t, d.call, strings.TrimSuffix(d.argument, ".member.1")), d.fields)
	codes := slices.Concat(d.gone, d.notYet)
	if !slices.ContainsFunc(m.Operations[d.action].Errors, func(e member) bool {
		return slices.Contains(codes, cmp.Or(m.Shapes[e.Shape].Error.Code, e.Shape))
	}) {
		t.Errorf("%s has none of the errors %v", d.name(), codes)
	}
}

func TestPeerTheCallsFitAWSsModels(t *testing.T) {
	models := map[string]model{}
	for _, k := range slices.Concat(ec2Kinds, serviceKinds) {
		m, isRead := models[k.list.service.Name]
		if !isRead {
			m = readModel(t, k.list)
			models[k.list.service.Name] = m
		}
		item := m.at(m.checkCall(t, k.list), k.items)
		m.checkFields(t, item, k.fields)
		for path, values := range k.leftOut {
			found := m.at(item, path)
			if found.Type != "string" || found.Enum != nil && !slices.Contains(found.Enum, values[len(values)-1]) {
				t.Errorf("%s has no %v at %s", k.Name, values, path)
			}
		}
		for _, d := range k.details {
			m.checkDetail(t, d)
		}
	}
}

func TestTheManualsPolicyAllowsTheCallsAndNoOthers(t *testing.T) {
	calls := []string{listBuckets, bucketLocation, bucketTagging}
	for _, k := range slices.Concat(ec2Kinds, serviceKinds) {
		calls = append(calls, k.list.name())
		for _, d := range k.details {
			calls = append(calls, d.name())
		}
	}
	page, err := os.ReadFile("../../../docs/scanned-types.md")
	var allowed []string
	for _, match := range regexp.MustCompile(`"([a-z0-9]+:[A-Z]\w+)"`).FindAllStringSubmatch(string(page), -1) {
		allowed = append(allowed, match[1])
	}
	slices.Sort(calls)
	if slices.Sort(allowed); err != nil || !slices.Equal(allowed, calls) {
		t.Errorf("the policy allows %v (%v), and the calls are %v", allowed, err, calls)
	}
}

func TestEachTypeIsMappedAndNoAliasToAnotherClass(t *testing.T) {
	documents, err := shipped.Documents()
	if err != nil {
		t.Fatal(err)
	}
	classes := map[string]any{}
	for _, document := range documents {
		if jsonval.At(document.Value, "kind") == "ResourceMapping" {
			classes[jsonval.Text(jsonval.At(document.Value, "name"))] = jsonval.At(document.Value, "class")
		}
	}
	for _, k := range kinds {
		for _, name := range append([]string{k.Name}, k.Aliases...) {
			if classes[k.Name] == nil || cmp.Or(classes[name], classes[k.Name]) != classes[k.Name] {
				t.Errorf("%s has the class %v, and %s has %v", name, classes[name], k.Name, classes[k.Name])
			}
		}
	}
}
