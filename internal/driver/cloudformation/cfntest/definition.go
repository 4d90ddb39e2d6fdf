package cfntest

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
)

// definition is a template, after its macros, with the values of its parameters.
type definition struct {
	*cfntemplate.Template
	values map[string]string
}

// storedValue is what Parameter Store has under any name.
func storedValue(name string) string { return "stored" + strings.ReplaceAll(name, "/", "-") }

// readRequest takes the definition from a call that creates or updates a stack, directly or with a change set.
func (a *AWS) readRequest(arguments url.Values, direct bool) (definition, error) {
	text := []byte(arguments.Get("TemplateBody"))
	if len(text) > cfntemplate.MaxBodyBytes {
		return definition{}, invalid("'templateBody' must have length less than or equal to 51200")
	}
	values := map[string]string{}
	for i := 1; arguments.Has(fmt.Sprintf("Parameters.member.%d.ParameterKey", i)); i++ {
		at := fmt.Sprintf("Parameters.member.%d.Parameter", i)
		values[arguments.Get(at+"Key")] = arguments.Get(at + "Value")
	}
	d, hadMacros, err := a.define(text, arguments.Get("TemplateURL"), values)
	if err != nil {
		return d, err
	}
	capabilities := listed(arguments, "Capabilities")
	if hadMacros && direct && !slices.Contains(capabilities, "CAPABILITY_AUTO_EXPAND") {
		return d, refusal{"InsufficientCapabilitiesException", "Requires capabilities : [CAPABILITY_AUTO_EXPAND]"}
	}
	for _, r := range d.Resources {
		if strings.HasPrefix(r.Type, "AWS::IAM::") && !slices.Contains(capabilities, "CAPABILITY_NAMED_IAM") {
			return d, refusal{"InsufficientCapabilitiesException", "Requires capabilities : [CAPABILITY_NAMED_IAM]"}
		}
	}
	return d, nil
}

func (a *AWS) define(text []byte, location string, values map[string]string) (d definition, hadMacros bool, err error) {
	if location != "" {
		if text = a.objects[strings.TrimPrefix(location, "https://s3."+Region+".amazonaws.com/")]; text == nil {
			return d, false, invalid("TemplateURL must be a supported URL.")
		}
	}
	if d.Template, err = cfntemplate.Parse("template", text); err != nil {
		return d, false, invalid("Template format error: %s", err)
	}
	if hadMacros = d.HasMacros; hadMacros {
		// This is all that it knows of the Serverless transform.
		processed := strings.ReplaceAll(string(text), "AWS::Serverless::Function", "AWS::Lambda::Function")
		if d.Template, err = cfntemplate.Parse("template", []byte(processed)); err != nil {
			return d, false, invalid("Transform failed: %s", err)
		}
	}
	d.values = values
	for name := range values {
		if d.Parameter(name) == nil {
			return d, false, invalid("Parameters: [%s] do not exist in the template", name)
		}
	}
	for _, p := range d.Parameters {
		if _, given := values[p.Name]; !given && p.Default == nil {
			return d, false, invalid("Parameters: [%s] must have values", p.Name)
		} else if !given {
			values[p.Name] = *p.Default
		}
	}
	return d, hadMacros, nil
}

// nested gives the definition that a nested stack's properties name.
func (a *AWS) nested(properties object) (definition, error) {
	values := map[string]string{}
	passed, _ := properties["Parameters"].(object)
	for name, value := range passed {
		values[name] = jsonval.Text(value)
	}
	d, _, err := a.define(nil, jsonval.Text(properties["TemplateURL"]), values)
	return d, err
}

// scope lets the definition refer to a stack's resources, less those that are to be made anew.
func (a *AWS) scope(d definition, s *stack, renewed map[string]bool) *intrinsic.Scope {
	values := object{
		"AWS::Region": Region, "AWS::AccountId": Account, "AWS::Partition": "aws", "AWS::StackName": s.name,
	}
	for name, text := range d.values {
		if d.Parameter(name).IsStored() {
			text = storedValue(text)
		}
		values[name] = d.Parameter(name).Ref(text)
	}
	scope := d.Scope(values)
	scope.Export = func(name string) any {
		for _, export := range a.exports() {
			if export["Name"] == name {
				return export["Value"]
			}
		}
		return nil
	}
	scope.Resource = func(logicalID, attribute string) any {
		switch r := s.resources[logicalID]; {
		case r == nil || renewed[logicalID]:
			return nil
		case attribute == "":
			return r.id
		case r.child != nil:
			return r.child.outputs[strings.TrimPrefix(attribute, "Outputs.")]
		default:
			return r.id + "." + attribute
		}
	}
	return scope
}

// order lists the resources whose conditions hold, each after those that it needs.
func (d definition) order(scope *intrinsic.Scope) []string {
	var ordered []string
	visited := map[string]bool{}
	var visit func(logicalID string)
	visit = func(logicalID string) {
		r, isResource := d.Resources[logicalID]
		if holds, _ := scope.Condition(r.Condition); visited[logicalID] || !isResource || r.Condition != "" && !holds {
			return
		}
		visited[logicalID] = true
		for _, other := range r.DependsOn {
			visit(other)
		}
		for _, reference := range scope.References(r.Properties) {
			visit(reference.Name)
		}
		ordered = append(ordered, logicalID)
	}
	for _, logicalID := range slices.Sorted(maps.Keys(d.Resources)) {
		visit(logicalID)
	}
	return ordered
}

func (d definition) properties(scope *intrinsic.Scope, logicalID string) object {
	values, _ := scope.Evaluate(d.Resources[logicalID].Properties).(object)
	return values
}

// differing lists the properties that differ, and says whether one of them needs a new resource.
func differing(before, after object) (names []string, replaces bool) {
	all := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		if jsonval.Text(before[name]) != jsonval.Text(after[name]) {
			names, replaces = append(names, name), replaces || isFixed(name)
		}
	}
	return names, replaces
}

// isFixed reports whether a property can't change in place.
func isFixed(property string) bool {
	return property == "QueueName" || property == "BucketName" || property == "CidrBlock" || property == "VpcId"
}
