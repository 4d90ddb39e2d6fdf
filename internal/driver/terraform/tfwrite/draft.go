// Package tfwrite writes a template for resources that exist. The engines can generate one, but that has every null and
// zero, arguments that conflict, and secrets, and mostly does not plan. So a Draft is made from the imported state and
// the providers' schemas. It is then mended by what each plan says of it, until a plan changes nothing.
package tfwrite

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// Draft is a template in the making, with the state that goes with it.
type Draft struct {
	resources []*resource
	state     *State
	targets   targets
	// lines has what stands on each line of the MainFile, as it was last written.
	lines []line
}

type resource struct {
	address, typeName string
	// attributes are those in the state.
	attributes map[string]any
	schema     *tfjson.SchemaBlock
	fields     []*field
	// ignored says, by path, why the template leaves an argument as it is.
	ignored map[string]string
}

// field is an argument or a kind of nested block, in a resource or in one such block.
type field struct {
	name string
	// path is as ignore_changes takes it. Within a set it is that of the set, whose items have no address.
	path  string
	value any
	// schema is nil for a block. Items then has the fields of each.
	schema  *tfjson.SchemaAttribute
	nesting tfjson.SchemaNestingMode
	items   [][]*field

	// isNeeded is set for one that is written even if it is empty, and isLiteral for one that has to be written
	// exactly as the state has it. isLeftOut overrules both.
	isNeeded, isLiteral, isLeftOut bool
	// isOptional is set for one that is written only if it turns out to be needed.
	isOptional bool
	// standIn is an expression that takes the place of a value which the template can't have.
	standIn string
	// hasDefault is set once the state has been given the provider's default for it.
	hasDefault bool
}

// NewDraft takes a state that has the adoption's resources, and the schema of each type. Known are secrets.
func NewDraft(
	adoption driver.Adoption, state *State, schemas map[string]*tfjson.Schema, known []string,
) (*Draft, error) {
	d := &Draft{state: state}
	for i, address := range Addresses(adoption.Resources) {
		stray := adoption.Resources[i]
		schema := schemas[stray.Type]
		if schema == nil || schema.Block == nil {
			return nil, fmt.Errorf("no provider has a schema for %s", stray.Type)
		}
		r := &resource{
			address: address, typeName: stray.Type, attributes: state.attributes(address), ignored: map[string]string{},
			schema: schema.Block,
		}
		r.fields = fieldsOf(schema.Block, r.attributes, "", false)
		for _, f := range r.fields {
			isLocation := slices.Contains(adoption.Arguments, driver.ProviderArgument{Name: f.name, IsLocation: true})
			if f.isComputed() && (f.name == "id" || isLocation && f.value == adoption.Location) {
				f.isLeftOut = true
			}
		}
		d.resources = append(d.resources, r)
	}
	d.withholdSecrets(known)
	d.targets = findTargets(d.resources)
	return d, nil
}

// fieldsOf gives what can be written of a block, with the arguments first. At is the block's own path.
func fieldsOf(schema *tfjson.SchemaBlock, values map[string]any, at string, isInSet bool) []*field {
	pathOf := func(name string) string {
		if isInSet {
			return at
		}
		return strings.TrimPrefix(at+"."+name, ".")
	}
	var arguments, blocks []*field
	for _, name := range slices.Sorted(maps.Keys(schema.Attributes)) {
		attribute := schema.Attributes[name]
		if !attribute.Required && !attribute.Optional {
			continue
		}
		f := &field{name: name, path: pathOf(name), value: settable(values[name], attribute.AttributeNestedType)}
		// tags_all repeats the tags, and what is deprecated has mostly become a resource of its own.
		f.isOptional = attribute.Computed && (attribute.Deprecated || strings.HasSuffix(name, "_all"))
		if block := asBlock(attribute, schema); block != nil && !isEmpty(f.value) {
			blocks = append(blocks, f.withItems(block, isInSet))
			// The schema does not say which of these are required. A number, such as port 0, mostly is.
			walk(slices.Concat(f.items...), func(inner *field) { _, inner.isNeeded = inner.value.(json.Number) })
		} else {
			f.schema, f.isNeeded = attribute, attribute.Required
			arguments = append(arguments, f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(schema.NestedBlocks)) {
		block := schema.NestedBlocks[name]
		f := &field{
			name: name, path: pathOf(name), value: values[name],
			isNeeded: block.MinItems > 0, isOptional: block.Block.Deprecated,
		}
		blocks = append(blocks, f.withItems(block, isInSet))
	}
	return append(arguments, blocks...)
}

func (f *field) withItems(block *tfjson.SchemaBlockType, isInSet bool) *field {
	f.nesting = block.NestingMode
	isInSet = isInSet || f.nesting == tfjson.SchemaNestingModeSet
	for i, item := range itemsOf(f.value) {
		at := f.path
		if !isInSet && f.nesting == tfjson.SchemaNestingModeList {
			at += fmt.Sprintf("[%d]", i)
		}
		f.items = append(f.items, fieldsOf(block.Block, item, at, isInSet))
	}
	return f
}

// itemsOf takes the value of a kind of block, which is one object or a list of them.
func itemsOf(value any) (items []map[string]any) {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	for _, item := range list {
		object, _ := item.(map[string]any)
		items = append(items, object)
	}
	return items
}

// asBlock gives the schema under which a list of objects can be written as blocks, such as a security group's rules.
// As an argument, each object would need all of its keys. The engines allow this only for a type of the older kind.
func asBlock(attribute *tfjson.SchemaAttribute, within *tfjson.SchemaBlock) *tfjson.SchemaBlockType {
	t := attribute.AttributeType
	if t == cty.NilType || !t.IsListType() && !t.IsSetType() || !t.ElementType().IsObjectType() || attribute.Sensitive {
		return nil
	}
	for _, other := range within.Attributes {
		if other.AttributeNestedType != nil {
			return nil
		}
	}
	block := &tfjson.SchemaBlockType{
		NestingMode: tfjson.SchemaNestingModeList,
		Block:       &tfjson.SchemaBlock{Attributes: map[string]*tfjson.SchemaAttribute{}},
	}
	if t.IsSetType() {
		block.NestingMode = tfjson.SchemaNestingModeSet
	}
	for name, inner := range t.ElementType().AttributeTypes() {
		block.Block.Attributes[name] = &tfjson.SchemaAttribute{AttributeType: inner, Optional: true}
	}
	return block
}

// settable takes out of an argument that has attributes of its own those that are null, or only computed.
func settable(value any, nested *tfjson.SchemaNestedAttributeType) any {
	if nested == nil {
		return value
	}
	single := &tfjson.SchemaNestedAttributeType{Attributes: nested.Attributes}
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = settable(item, single)
		}
		return items
	case map[string]any:
		kept := map[string]any{}
		for key, item := range v {
			if nested.NestingMode == tfjson.SchemaNestingModeMap {
				kept[key] = settable(item, single)
			} else if a := nested.Attributes[key]; a != nil && item != nil && (a.Required || a.Optional) {
				kept[key] = settable(item, a.AttributeNestedType)
			}
		}
		return kept
	}
	return value
}

func (f *field) isBlock() bool    { return f.schema == nil }
func (f *field) isComputed() bool { return !f.isBlock() && f.schema.Computed }
func (f *field) isRequired() bool { return !f.isBlock() && f.schema.Required }

// isLacking reports whether the provider demands it, and has not read it.
func (f *field) isLacking() bool { return f.isRequired() && f.value == nil }

// isWritten reports whether the template has it, if it has the block that it is in.
func (f *field) isWritten() bool {
	switch {
	case f.standIn != "":
		return true
	case f.isLeftOut || f.value == nil || f.isBlock() && len(f.items) == 0:
		return false
	}
	return f.isNeeded || f.saysSomething()
}

// saysSomething reports whether it is worth writing of itself.
func (f *field) saysSomething() bool {
	if f.isLeftOut || f.isOptional {
		return false
	} else if !f.isBlock() {
		return !isEmpty(f.value) || f.isLiteral
	}
	return slices.ContainsFunc(slices.Concat(f.items...), (*field).saysSomething)
}

// walk visits fields, and all that are within them.
func walk(fields []*field, visit func(*field)) {
	for _, f := range fields {
		visit(f)
		walk(slices.Concat(f.items...), visit)
	}
}

// isEmpty reports whether a value is null, or the zero of its type.
func isEmpty(value any) bool {
	switch v := value.(type) {
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	case string:
		return v == ""
	}
	return value == nil || value == false || jsonval.Text(value) == "0"
}

// The reasons for which a template ignores changes to an argument.
const (
	maybeSecret = "it may hold a secret, which stays out of this file"
	notRead     = "the cloud doesn't give it back"
	notTaken    = "the provider refuses the value that it has"
)

// ignore reports whether that is news.
func (r *resource) ignore(path, reason string) bool {
	if r.ignored[path] != "" {
		return false
	}
	r.ignored[path] = reason
	return true
}

// Notes says what the template leaves as it is, for the log.
func (d *Draft) Notes() (notes []string) {
	for _, r := range d.resources {
		for _, path := range slices.Sorted(maps.Keys(r.ignored)) {
			notes = append(notes, fmt.Sprintf("%s ignores changes to %s: %s.", r.address, path, r.ignored[path]))
		}
	}
	return notes
}
