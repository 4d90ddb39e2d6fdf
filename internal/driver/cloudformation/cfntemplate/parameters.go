package cfntemplate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/numeral"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// Parameter is an entry of Parameters, with what AWS::CloudFormation::Interface says of it.
type Parameter struct {
	Name, Type string
	// Default is nil if it has none.
	Default *string
	NoEcho  bool

	label, group string
	fields       map[string]any
}

func (t *Template) readParameters() {
	declared := t.section("Parameters")
	form := asObject(t.section("Metadata")["AWS::CloudFormation::Interface"])
	listed := map[string]bool{}
	add := func(name, group string) {
		entry, exists := declared[name]
		if !exists || listed[name] {
			return
		}
		listed[name] = true
		fields := asObject(entry)
		p := &Parameter{
			Name: name, Type: jsonval.Text(fields["Type"]), fields: fields, group: group,
			NoEcho: strings.EqualFold(jsonval.Text(fields["NoEcho"]), "true"),
			label:  labelOf(asObject(form["ParameterLabels"])[name]),
		}
		if fields["Default"] != nil {
			p.Default = new(AsText(fields["Default"]))
		}
		t.Parameters = append(t.Parameters, p)
	}
	for _, group := range asList(form["ParameterGroups"]) {
		for _, name := range asList(asObject(group)["Parameters"]) {
			add(jsonval.Text(name), labelOf(asObject(group)["Label"]))
		}
	}
	_, written := locate(t.root, "Parameters")
	for i := 0; i < len(written.Content); i += 2 {
		add(written.Content[i].Value, "")
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) { // those that came by an alias
		add(name, "")
	}
}

// labelOf reads {default: TEXT}, and the bare text that authors also write.
func labelOf(label any) string {
	if text, ok := label.(string); ok {
		return text
	}
	return jsonval.Text(asObject(label)["default"])
}

// AsText writes a value as CloudFormation takes a parameter: a list has commas between its items.
func AsText(value any) string {
	var items []string
	for _, item := range asList(seal.Reveal(value)) {
		items = append(items, jsonval.Text(item))
	}
	return strings.Join(items, ",")
}

const storedValue = "AWS::SSM::Parameter::Value<"

// IsStored reports whether its value is the name of an entry in Parameter Store, which AWS replaces with that entry.
func (p *Parameter) IsStored() bool { return strings.HasPrefix(p.Type, storedValue) }

// itemType gives the type of a list's items, or the type itself if it is no list.
func itemType(parameterType string) (item string, isList bool) {
	if parameterType == "CommaDelimitedList" {
		return "String", true
	}
	if inner, ok := strings.CutPrefix(parameterType, "List<"); ok {
		return strings.TrimSuffix(inner, ">"), true
	}
	return parameterType, false
}

// Ref gives what a Ref to the parameter does, for its text or, if it IsStored, for the stored text.
func (p *Parameter) Ref(text string) any {
	parameterType := p.Type
	if p.IsStored() {
		parameterType = strings.TrimSuffix(strings.TrimPrefix(p.Type, storedValue), ">")
	}
	if _, isList := itemType(parameterType); !isList {
		return text
	}
	var items []any
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

var plainTypes = []string{"String", "Number", "List<Number>", "CommaDelimitedList"}

// check gives an error whose text follows the parameter's name.
func (p *Parameter) check() error {
	item, _ := itemType(p.Type)
	switch {
	case !logicalID.MatchString(p.Name):
		return errors.New("may have only letters and digits in its name")
	case p.Type == "":
		return errors.New("needs a Type, such as String")
	case item != "String" && item != "Number" && !strings.HasPrefix(item, "AWS::"):
		return fmt.Errorf("has the type %s, which CloudFormation lacks%s", p.Type, fault.Suggest(p.Type, plainTypes))
	case asObject(p.fields["Default"]) != nil:
		return errors.New("has a function or an object as its Default, which must be plain text")
	}
	for _, bound := range []string{"MinLength", "MaxLength", "MinValue", "MaxValue"} {
		if p.fields[bound] != nil && p.number(bound) == nil {
			return fmt.Errorf("has a %s that is no number", bound)
		}
	}
	return nil
}

func (p *Parameter) number(field string) *float64 {
	number, err := strconv.ParseFloat(jsonval.Text(p.fields[field]), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return nil
	}
	return &number
}

func (p *Parameter) length(field string) *int {
	if number := p.number(field); number != nil {
		return new(int(min(*number, math.MaxInt32)))
	}
	return nil
}

// item gives a text as the value that a form has for it, or for one item of a list.
func (p *Parameter) item(text string) any {
	if item, _ := itemType(p.Type); item == "Number" {
		if number := numeral.Normal(text); number != nil {
			return number
		}
	}
	return text
}

// formValue gives a text as the whole value that a form has for it.
func (p *Parameter) formValue(text string) any {
	if _, isList := itemType(p.Type); !isList {
		return p.item(text)
	}
	items := []any{}
	if text != "" {
		for item := range strings.SplitSeq(text, ",") {
			items = append(items, p.item(strings.TrimSpace(item)))
		}
	}
	return items
}

// Text gives a form's value as the text to send. A number is spelled as in AllowedValues, which AWS compares as text.
func (p *Parameter) Text(value any) string {
	spelled := slices.Clone(asList(seal.Reveal(value)))
	for i, item := range spelled {
		for _, allowed := range asList(p.fields["AllowedValues"]) {
			if jsonval.Text(p.item(jsonval.Text(allowed))) == jsonval.Text(item) {
				spelled[i] = allowed
			}
		}
	}
	return AsText(spelled)
}

// pools has the ResourcePool that offers the choices for each of AWS's own types.
var pools = map[string]driver.Pool{
	"AWS::EC2::AvailabilityZone::Name":   {Name: "AvailabilityZonePool"},
	"AWS::EC2::Image::Id":                {Name: "ImagePool"},
	"AWS::EC2::Instance::Id":             {Name: "InstancePool"},
	"AWS::EC2::KeyPair::KeyName":         {Name: "CloudKeyPairPool"},
	"AWS::EC2::SecurityGroup::GroupName": {Name: "SecurityGroupPool", Column: "name"},
	"AWS::EC2::SecurityGroup::Id":        {Name: "SecurityGroupPool"},
	"AWS::EC2::Subnet::Id":               {Name: "SubnetPool"},
	"AWS::EC2::Volume::Id":               {Name: "VolumePool"},
	"AWS::EC2::VPC::Id":                  {Name: "NetworkPool"},
	"AWS::Route53::HostedZone::Id":       {Name: "DNSZonePool"},
}

// Schema gives the template's form and rules.
func (t *Template) Schema() *driver.Schema {
	var networks []string
	for _, p := range t.Parameters {
		if p.Type == "AWS::EC2::VPC::Id" {
			networks = append(networks, p.Name)
		}
	}
	variables := make([]*driver.Variable, len(t.Parameters))
	for i, p := range t.Parameters {
		variables[i] = p.variable()
		// Where a template takes one network, its subnets and groups are meant to be in that one.
		pool := variables[i].Pool
		if pool != nil && len(networks) == 1 && (pool.Name == "SubnetPool" || pool.Name == "SecurityGroupPool") {
			pool.Filter = map[string]string{"Network": networks[0]}
		}
	}
	schema := driver.NewSchema(variables, map[string]string{"aws": "aws"}, t)
	schema.NeedsBucket, schema.Outputs = t.WhyBucket(), slices.Sorted(maps.Keys(asObject(t.body["Outputs"])))
	return schema
}

func (p *Parameter) variable() *driver.Variable {
	v := &driver.Variable{
		Name: p.Name, Description: strings.TrimSpace(jsonval.Text(p.fields["Description"])),
		Label: p.label, Group: p.group, Type: &driver.Type{Kind: driver.String}, Bounds: p.bounds(),
		Sensitive: p.NoEcho, HasDefault: p.Default != nil, NullIsDefault: p.Default != nil, CheckWhole: checkSendable,
	}
	item, isList := itemType(p.Type)
	if item == "Number" {
		v.Type.Kind = driver.Number
	}
	if isList {
		// An output is always text, so that is how one stack hands a list to another.
		v.Type, v.Separator = &driver.Type{Kind: driver.List, Element: v.Type}, ","
	}
	if p.Default != nil {
		v.Default = p.formValue(*p.Default)
	}
	if pool, ok := pools[item]; ok && p.fields["AllowedValues"] == nil && !p.NoEcho {
		v.Pool = &pool
	}
	if p.IsStored() {
		v.Description = cmp.Or(v.Description, "The name of an entry in Parameter Store.")
	}
	return v
}

func (p *Parameter) bounds() driver.Bounds {
	var bounds driver.Bounds
	item, isList := itemType(p.Type)
	if item == "Number" {
		return driver.Bounds{Minimum: p.number("MinValue"), Maximum: p.number("MaxValue")}
	}
	if !isList {
		bounds.MinLength, bounds.MaxLength = p.length("MinLength"), p.length("MaxLength")
	}
	if pattern := jsonval.Text(p.fields["AllowedPattern"]); pattern != "" && compilePattern(pattern) != nil {
		bounds.Pattern = "^(?:" + pattern + ")$"
	}
	return bounds
}

// checkSendable refuses what can't travel as one parameter's text.
func checkSendable(value any) error {
	const maxValueBytes = 4096
	items, _ := value.([]any)
	for _, item := range items {
		if item == nil {
			return errors.New("no item of this list may be null")
		}
		if strings.Contains(jsonval.Text(item), ",") {
			return errors.New("no item of this list may have a comma, since CloudFormation splits the list at each")
		}
	}
	if len(AsText(value)) > maxValueBytes {
		return fmt.Errorf("CloudFormation takes %d bytes at most for a parameter", maxValueBytes)
	}
	return nil
}
