// Package cfntemplate reads CloudFormation templates, in JSON and YAML: their parameters, their resources, and the
// local files that they name.
package cfntemplate

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fault"
)

const (
	// MaxBytes is the size of the largest template that CloudFormation takes.
	MaxBytes = 1 << 20
	// MaxBodyBytes is that of the largest which it takes in a request, and not from S3.
	MaxBodyBytes = 51_200

	// NestedStack is the type of a resource that is a stack of its own.
	NestedStack = "AWS::CloudFormation::Stack"
)

// Template is one file.
type Template struct {
	// Path is its file in the source.
	Path string
	// Text is what to send to CloudFormation, unless it names local files.
	Text []byte
	// Parameters are in the order of its form.
	Parameters []*Parameter
	Resources  map[string]Resource
	Outputs    map[string]Output
	// HasMacros is set if AWS rewrites it before use. It may then have other resources than it shows.
	HasMacros bool
	Warnings  []string

	body map[string]any
	root *yaml.Node
}

// Resource is an entry of Resources. Its values may hold intrinsic functions.
type Resource struct {
	Type, Condition                     string
	Properties                          any
	DependsOn                           []string
	DeletionPolicy, UpdateReplacePolicy any
}

// Output is an entry of Outputs.
type Output struct {
	Condition string
	Value     any
}

var (
	extensions = []string{".json", ".yaml", ".yml", ".template", ".cfn"}
	// These tell a template by its text alone, for one that can't be parsed.
	yamlSigns = regexp.MustCompile(
		`(?m)^["']?AWSTemplateFormatVersion["']?\s*:|^["']?Resources["']?\s*:(?s:.*)Type["']?\s*:\s*["']?\w+::\w`)
	jsonSigns = regexp.MustCompile(
		`"AWSTemplateFormatVersion"\s*:|"Resources"\s*:\s*\{(?s:.*)"Type"\s*:\s*"\w+::\w`)
)

// HasExtension reports whether a file of this name may be a template.
func HasExtension(name string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// Is reports whether a file is meant as a template, though it may be a broken one. Most other files cost it only a
// search for a few words.
func Is(name string, data []byte) bool {
	// Anything far above CloudFormation's limit is data.
	if !HasExtension(name) || len(data) > 4*MaxBytes {
		return false
	}
	text := textfile.Clean(data)
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	if !has("AWSTemplateFormatVersion") && (!has("Resources") || !has("::")) {
		return false
	}
	if driver.Enter(name) != nil {
		return true // so that it is listed, with that error
	}
	root, err := parseTree(name, text)
	if err != nil {
		return yamlSigns.Match(text) || jsonSigns.Match(text)
	}
	if key, _ := locate(root, "AWSTemplateFormatVersion"); key != root {
		return true
	}
	key, resources := locate(root, "Resources")
	return key != root && resources.Kind == yaml.MappingNode &&
		slices.ContainsFunc(resources.Content, func(resource *yaml.Node) bool {
			_, resourceType := locate(resource, "Type")
			return resourceType != resource && strings.Contains(resourceType.Value, "::")
		})
}

// Read reads a template of a source, and checks it. An error starts with the file and the line.
func Read(name string, data []byte) (*Template, error) {
	t, err := Parse(name, data)
	if err != nil {
		return nil, err
	}
	if err := t.check(); err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	return t, nil
}

// ParseDeployed is Parse for the text that AWS gives back. That has no file name, and may be JSON or any form of YAML.
func ParseDeployed(text string) (*Template, error) {
	return Parse("deployed-template.yaml", []byte(text))
}

// Parse reads a template that CloudFormation has accepted already, and checks no more than its syntax.
func Parse(name string, data []byte) (*Template, error) {
	if err := driver.Enter(name); err != nil {
		return nil, fmt.Errorf("%s:1: %w", name, err)
	}
	t := &Template{Path: name, Text: textfile.Clean(data)}
	var err error
	if t.root, err = parseTree(name, t.Text); err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	var c converter
	body, err := c.convert(t.root, 0)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	if t.body = asObject(body); t.body == nil {
		return nil, fmt.Errorf("%s:%d: a template is an object with Resources", name, t.root.Line)
	}
	for _, warning := range c.warnings {
		t.Warnings = append(t.Warnings, name+":"+warning.Error())
	}
	if c.hasAliases { // CloudFormation does not take all of them
		t.Text = []byte(jsonval.Text(t.body))
	}
	t.readSections()
	return t, nil
}

func (t *Template) readSections() {
	t.Resources, t.Outputs = map[string]Resource{}, map[string]Output{}
	for name, entry := range t.section("Resources") {
		fields := asObject(entry)
		resource := Resource{
			Type: jsonval.Text(fields["Type"]), Condition: jsonval.Text(fields["Condition"]),
			Properties:     fields["Properties"],
			DeletionPolicy: fields["DeletionPolicy"], UpdateReplacePolicy: fields["UpdateReplacePolicy"],
		}
		for _, other := range asList(fields["DependsOn"]) {
			resource.DependsOn = append(resource.DependsOn, jsonval.Text(other))
		}
		if !strings.HasPrefix(name, "Fn::") {
			t.Resources[name] = resource
		}
		t.HasMacros = t.HasMacros || strings.HasSuffix(resource.Type, "::MODULE")
	}
	for name, entry := range t.section("Outputs") {
		if fields := asObject(entry); !strings.HasPrefix(name, "Fn::") {
			t.Outputs[name] = Output{Condition: jsonval.Text(fields["Condition"]), Value: fields["Value"]}
		}
	}
	t.HasMacros = t.HasMacros || t.body["Transform"] != nil || len(macroCalls(t.body)) > 0
	t.readParameters()
}

func (t *Template) section(name string) map[string]any { return asObject(t.body[name]) }

// macroCalls lists the arguments of each Fn::Transform in a value.
func macroCalls(value any) []any {
	var calls []any
	for _, call := range callsOf("Fn::Transform", value) {
		calls = append(calls, asList(call)...)
	}
	return calls
}

// callsOf lists the argument of each call of a function in a value.
func callsOf(function string, value any) []any {
	var calls []any
	if list, ok := value.([]any); ok {
		for _, item := range list {
			calls = append(calls, callsOf(function, item)...)
		}
	}
	for key, member := range asObject(value) {
		if key == function {
			calls = append(calls, member)
		}
		calls = append(calls, callsOf(function, member)...)
	}
	return calls
}

// Scope gives what the template's functions can refer to, less its resources. The values are by parameter.
func (t *Template) Scope(values map[string]any) *intrinsic.Scope {
	return &intrinsic.Scope{Parameters: values, Conditions: t.section("Conditions"), Mappings: t.section("Mappings")}
}

func (t *Template) errorAt(path []string, format string, args ...any) error {
	key, _ := locate(t.root, path...)
	return errorAt(key, format, args...)
}

var (
	logicalID = regexp.MustCompile(`^[A-Za-z0-9]+$`)
	sections  = []string{
		"AWSTemplateFormatVersion", "Description", "Metadata", "Parameters", "Rules", "Mappings", "Conditions",
		"Transform", "Resources", "Outputs", "Hooks",
	}
)

// check finds what CloudFormation would refuse whatever the values, so that the designer learns of it and not a
// requester.
func (t *Template) check() error {
	if len(t.Text) > MaxBytes {
		return lineError{1, fmt.Sprintf("it has %d bytes, and CloudFormation takes 1 MB at most", len(t.Text))}
	}
	// AWS reads the YAML before any macro runs, so a macro can't have a tag of its own.
	if err := checkTags(t.root); err != nil {
		return err
	}
	for _, name := range []string{"Parameters", "Rules", "Mappings", "Conditions", "Resources", "Outputs"} {
		if t.body[name] != nil && t.section(name) == nil {
			return t.errorAt([]string{name}, "%s must be an object, with an entry for each name", name)
		}
	}
	for _, parameter := range t.Parameters {
		if err := parameter.check(); err != nil {
			return t.errorAt([]string{"Parameters", parameter.Name}, "the parameter %s %s", parameter.Name, err)
		}
	}
	if t.HasMacros {
		return nil // a macro may give a meaning to anything
	}
	for _, name := range slices.Sorted(maps.Keys(t.body)) {
		if !slices.Contains(sections, name) {
			return t.errorAt([]string{name}, "a template has no section %s%s", name, fault.Suggest(name, sections))
		}
	}
	if len(t.Resources) == 0 {
		return t.errorAt([]string{"Resources"}, "a template needs at least one entry in Resources")
	}
	for _, name := range slices.Sorted(maps.Keys(t.Resources)) {
		if err := t.checkResource(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Outputs)) {
		at := []string{"Outputs", name}
		if t.Outputs[name].Value == nil {
			return t.errorAt(at, "the output %s needs a Value", name)
		}
		if err := t.checkReferences(at, t.Outputs[name].Value); err != nil {
			return err
		}
	}
	return nil
}

func (t *Template) checkResource(name string) error {
	resource, at := t.Resources[name], []string{"Resources", name}
	switch {
	case !logicalID.MatchString(name):
		return t.errorAt(at, "the name %s may have only letters and digits", name)
	case !strings.Contains(resource.Type, "::"):
		return t.errorAt(at, "the resource %s needs a Type, such as AWS::SQS::Queue", name)
	case resource.Condition != "" && t.section("Conditions")[resource.Condition] == nil:
		return t.errorAt(append(at, "Condition"), "there is no condition %s", resource.Condition)
	}
	for _, other := range resource.DependsOn {
		if _, ok := t.Resources[other]; !ok {
			return t.errorAt(append(at, "DependsOn"), "%s depends on %s, which is no resource", name, other)
		}
	}
	properties := asObject(resource.Properties)
	for _, property := range slices.Sorted(maps.Keys(properties)) {
		if err := t.checkReferences(append(at, "Properties", property), properties[property]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Template) checkReferences(at []string, value any) error {
	for _, reference := range t.Scope(nil).References(value) {
		name := reference.Name
		_, isResource := t.Resources[name]
		if !isResource && t.section("Parameters")[name] == nil && !strings.HasPrefix(name, "AWS::") {
			names := slices.AppendSeq(slices.Sorted(maps.Keys(t.Resources)), maps.Keys(t.section("Parameters")))
			return t.errorAt(at, "there is no parameter or resource %s%s", name, fault.Suggest(name, names))
		}
	}
	return nil
}
