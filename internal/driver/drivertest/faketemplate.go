package drivertest

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/platform/seal"
)

// fakeTemplate is a template of the fakes: its variables, a line of three dashes, and a text/template that gives what
// the stack is to have. Both parts are YAML, and either may be empty.
//
//	variables:
//	  - {name: size, type: number, default: 1}
//	  - {name: password, type: string, sensitive: true}
//	---
//	resources:
//	  - {name: disk, input: {{json .size}}, secret: {{json .password}}}
//	outputs: {size: {{json .size}}}
//
// The functions are json, md5, keys, and outside, which gives what Cloud.SetOutside has set.
type fakeTemplate struct {
	file      string
	variables []*driver.Variable
	outputs   []string
	reads     map[string]fakeRead
	body      *template.Template
}

type fakeVariable struct {
	Name string `json:"name"`
	// Type is any unless it is given. A list or a map is one of strings.
	Type      driver.Kind `json:"type"`
	Default   any         `json:"default"`
	Sensitive bool        `json:"sensitive"`
}

// fakeGoal is what a template asks for, given its values.
type fakeGoal struct {
	// Resources are made in this order.
	Resources     []fakeResource `json:"resources"`
	Outputs       map[string]any `json:"outputs"`
	SecretOutputs map[string]any `json:"secret_outputs"`
}

// fakeResource is one thing, at the address thing.NAME or thing.NAME[KEY].
type fakeResource struct {
	Name string `json:"name"`
	Key  any    `json:"key,omitempty"`
	// Input and Secret become its attributes.
	Input     any      `json:"input,omitempty"`
	Secret    any      `json:"secret,omitempty"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Says is a line for the log.
	Says string `json:"says,omitempty"`
	// Fails is an error that ends the run once the thing is made or changed. One that was being made is tainted.
	Fails string `json:"fails,omitempty"`
}

// fakeType starts every address.
const fakeType = "thing"

// typeAt gives a resource's type: fakeType, or its name if that is an AWS type's, for tests of the shipped mappings.
func typeAt(address string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(address, fakeType+"."), "[")
	if strings.HasPrefix(name, "aws_") {
		return name
	}
	return fakeType
}

func (r fakeResource) address() string {
	if r.Key == nil {
		return fakeType + "." + r.Name
	}
	return fmt.Sprintf("%s.%s[%s]", fakeType, r.Name, asJSON(r.Key))
}

func asJSON(value any) string {
	data, _ := jsonval.Marshal(value) // the fakes have only what came from JSON, and structs of that
	return string(data)
}

func parseFakeTemplate(file, text string) (*fakeTemplate, error) {
	head, body, _ := strings.Cut("\n"+text, "\n---\n")
	var declared struct {
		Variables []fakeVariable `json:"variables"`
		// Outputs names those that a blueprint can take.
		Outputs []string            `json:"outputs"`
		Reads   map[string]fakeRead `json:"reads"`
	}
	if err := decodeYAML(file, strings.TrimPrefix(head, "\n"), &declared); err != nil {
		return nil, err
	}
	parsed, err := template.New(file).Option("missingkey=error").Funcs(fakeFunctions(nil)).Parse(body)
	if err != nil {
		return nil, err
	}
	t := &fakeTemplate{file: file, body: parsed, outputs: declared.Outputs, reads: declared.Reads}
	for _, v := range declared.Variables {
		variableType := &driver.Type{Kind: cmp.Or(v.Type, driver.Any)}
		if v.Type == driver.List || v.Type == driver.Map {
			variableType.Element = &driver.Type{Kind: driver.String}
		}
		t.variables = append(t.variables, &driver.Variable{
			Name: v.Name, Type: variableType, Default: v.Default, HasDefault: v.Default != nil,
			Sensitive: v.Sensitive, Nullable: true,
		})
	}
	return t, nil
}

func fakeFunctions(cloud *Cloud) template.FuncMap {
	return template.FuncMap{
		"json":    asJSON,
		"md5":     func(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) },
		"keys":    func(object map[string]any) []string { return append([]string{}, sortedKeys(object)...) },
		"outside": cloud.outsideValue,
	}
}

func sortedKeys[V any](object map[string]V) []string { return slices.Sorted(maps.Keys(object)) }

func decodeYAML(file, text string, into any) error {
	documents, err := manifest.Parse(file, []byte(text), nil)
	if err != nil || len(documents) == 0 {
		return err
	}
	if err := jsonval.Unmarshal([]byte(asJSON(documents[0].Value)), into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// goal fills the template in.
func (t *fakeTemplate) goal(cloud *Cloud, given map[string]any) (fakeGoal, error) {
	values := map[string]any{}
	for _, variable := range t.variables {
		value, ok := given[variable.Name]
		if !ok && !variable.HasDefault {
			return fakeGoal{}, fmt.Errorf("the variable %s has no value", variable.Name)
		} else if !ok {
			value = variable.Default
		}
		values[variable.Name] = seal.Reveal(value)
	}
	for name := range t.reads {
		values[name] = given[name]
	}
	body, err := t.body.Clone()
	if err != nil {
		return fakeGoal{}, err
	}
	var text strings.Builder
	if err := body.Funcs(fakeFunctions(cloud)).Execute(&text, values); err != nil {
		return fakeGoal{}, err
	}
	var goal fakeGoal
	err = decodeYAML(t.file, text.String(), &goal)
	return goal, err
}

// Validate finds nothing, since a fake template has no rules but its types.
func (*fakeTemplate) Validate(map[string]any) []driver.BrokenRule { return nil }

func (*fakeTemplate) Choices(string) []any { return nil }
