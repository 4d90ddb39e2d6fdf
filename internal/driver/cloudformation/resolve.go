package cloudformation

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// surroundings are what a stack and all that it nests share.
type surroundings struct {
	place place
	// details gives those of a resource that exists, and export the value of an Fn::ImportValue. Both may give nil.
	details func(address string, m member) map[string]any
	export  func(name string) any
}

// resolver works out the properties and outputs of one stack, each resource when it is first needed.
type resolver struct {
	surroundings
	stack  *stack
	prefix string
	scope  *intrinsic.Scope
	// isSecret holds the parameters that are, whether their values are known or not.
	isSecret  map[string]bool
	resources map[string]*resource
	children  map[string]*resolver
}

// newResolver takes, for a nested stack, the Parameters that its parent passes.
func newResolver(around surroundings, s *stack, prefix string, passed any) *resolver {
	r := &resolver{
		surroundings: around, stack: s, prefix: prefix,
		isSecret: map[string]bool{}, resources: map[string]*resource{}, children: map[string]*resolver{},
	}
	partition, domain := around.place.partition()
	values := map[string]any{}
	for name, text := range map[string]string{
		"AWS::AccountId": around.place.account, "AWS::Partition": partition, "AWS::Region": around.place.region,
		"AWS::StackId": s.id, "AWS::StackName": s.name, "AWS::URLSuffix": domain,
	} {
		if text != "" {
			values[name] = text
		}
	}
	for _, parameter := range s.template.Parameters {
		values[parameter.Name] = r.parameter(parameter, passed)
	}
	r.scope = s.template.Scope(values)
	r.scope.Resource, r.scope.Export = r.getAttribute, around.export
	return r
}

func (r *resolver) parameter(p *cfntemplate.Parameter, passed any) any {
	given, isGiven := jsonval.Child(passed, p.Name)
	r.isSecret[p.Name] = p.NoEcho || seal.HasSecret(given)
	text, known := r.stack.parameters[p.Name]
	switch {
	case p.IsStored():
		text, known = r.stack.stored[p.Name]
	case known:
	case isGiven:
		text, known = cfntemplate.AsText(given), intrinsic.IsKnown(given)
	case p.Default != nil && r.prefix != "" && passed != (driver.Pending{}):
		text, known = *p.Default, true
	}
	switch {
	case !known:
		return driver.Pending{}
	case r.isSecret[p.Name]:
		return jsonval.Map(p.Ref(text), func(leaf any) any { return seal.Hide(leaf) })
	}
	return p.Ref(text)
}

// resource is nil for one that the stack doesn't have.
func (r *resolver) resource(logicalID string) *resource {
	m, exists := r.stack.members[logicalID]
	if !exists || r.resources[logicalID] != nil {
		return r.resources[logicalID]
	}
	// It is entered before its properties are worked out, which ends a circle of references.
	made := &resource{
		Address: r.prefix + logicalID, Type: m.resourceType, ID: m.id, Unfinished: m.isUnfinished(),
		Retained: m.status == types.ResourceStatusDeleteSkipped, Details: r.details(r.prefix+logicalID, m),
	}
	r.resources[logicalID] = made
	written, inTemplate := r.stack.template.Resources[logicalID]
	if !inTemplate {
		return made
	}
	values, _ := r.scope.Evaluate(written.Properties).(map[string]any)
	made.Properties = properties{}
	maps.Copy(made.Properties, values)
	made.KeptOnDelete = strings.HasPrefix(jsonval.Text(r.scope.Evaluate(written.DeletionPolicy)), "Retain")
	made.KeptOnReplace = r.scope.Evaluate(written.UpdateReplacePolicy) == "Retain"
	needs := slices.Clone(written.DependsOn)
	for _, reference := range r.scope.References(written.Properties) {
		needs = append(needs, reference.Name)
	}
	slices.Sort(needs)
	for _, other := range slices.Compact(needs) {
		if _, exists := r.stack.members[other]; exists && other != logicalID {
			made.DependsOn = append(made.DependsOn, r.prefix+other)
		}
	}
	return made
}

// child is nil for a resource that is no nested stack, or one whose template is not known.
func (r *resolver) child(logicalID string) *resolver {
	if nested := r.stack.nested[logicalID]; nested != nil && r.children[logicalID] == nil {
		passed := r.resource(logicalID).Properties["Parameters"]
		r.children[logicalID] = newResolver(r.surroundings, nested, r.prefix+logicalID+"/", passed)
	}
	return r.children[logicalID]
}

func (r *resolver) getAttribute(logicalID, attribute string) any {
	if name, ok := strings.CutPrefix(attribute, "Outputs."); ok && r.child(logicalID) != nil {
		return r.child(logicalID).output(name)
	}
	if found := r.resource(logicalID); found != nil {
		return found.getAttribute(attribute, r.place)
	}
	return nil
}

// output gives a seal.Handle for one that is made of a secret, and nil for one that the stack doesn't have.
func (r *resolver) output(name string) any {
	written, inTemplate := r.stack.template.Outputs[name]
	text, exists := r.stack.outputs[name]
	if !exists {
		holds, decided := r.scope.Condition(written.Condition)
		if isPlanned := r.stack.outputs == nil; !isPlanned || !inTemplate || decided && !holds {
			return nil
		}
		value := r.scope.Evaluate(written.Value)
		if !intrinsic.IsKnown(value) {
			return driver.Pending{}
		}
		text = jsonval.Text(seal.Reveal(value))
	}
	for _, reference := range r.scope.References(written.Value) {
		if r.isSecret[reference.Name] || seal.HasSecret(r.getAttribute(reference.Name, reference.Attribute)) {
			return seal.Hide(text)
		}
	}
	return text
}

// outputs gives them all, by name.
func (r *resolver) outputs() map[string]any {
	all := map[string]any{}
	for _, name := range append(sortedKeys(r.stack.template.Outputs), sortedKeys(r.stack.outputs)...) {
		if value := r.output(name); value != nil {
			all[name] = value
		}
	}
	return all
}

// all lists the resources of the stack and of those that it nests, in the order of their addresses.
func (r *resolver) all() []resource {
	var all []resource
	for _, logicalID := range sortedKeys(r.stack.members) {
		own := *r.resource(logicalID)
		all = append(all, own)
		if child := r.child(logicalID); child != nil {
			for _, nested := range child.all() {
				nested.Retained = nested.Retained || own.Retained
				all = append(all, nested)
			}
		}
	}
	return all
}

// secrets lists the known values of the parameters that are secret, and their pieces, in nested stacks too.
func (r *resolver) secrets() []any {
	var all []any
	for _, name := range sortedKeys(r.isSecret) {
		if value := r.scope.Parameters[name]; r.isSecret[name] && intrinsic.IsKnown(value) {
			all = append(all, seal.Reveal(value))
			all = append(all, r.stack.template.Pieces(name, seal.Reveal(value))...)
		}
	}
	for _, logicalID := range sortedKeys(r.stack.nested) {
		all = append(all, r.child(logicalID).secrets()...)
	}
	return all
}

// withoutPending leaves out what is not known, as a state has no place for it.
func withoutPending(value any) any {
	switch v := value.(type) {
	case driver.Pending:
		return nil
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = withoutPending(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			if known := withoutPending(member); known != nil {
				object[key] = known
			}
		}
		return object
	}
	return value
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
